// Has the page drawn anew when its connection comes back. The server may by then have restarted or dropped the
// session, and with it every fragment and download that the page on screen refers to.
export default function ({ setTriggerValue }) {
  const watch = (window.clofaiConnection ??= {});
  watch.redraw = () => setTriggerValue("back", Date.now());
  if (watch.observer) return;
  const app = document.querySelector("[data-test-connection-state]");
  watch.observer = new MutationObserver(() => {
    if (app.dataset.testConnectionState === "CONNECTED") watch.redraw();
  });
  watch.observer.observe(app, { attributeFilter: ["data-test-connection-state"] });
}
