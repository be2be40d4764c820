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
  // A download that fails does not draw the page again by itself, so its cause would not be shown.
  const failure = new MutationObserver(([{ target }]) => {
    if (target.querySelector("[data-testid=stDownloadButtonError]")) watch.redraw();
  });
  addEventListener("click", ({ target }) => {
    const button = target.closest?.("[data-testid=stDownloadButton]");
    if (button) failure.observe(button, { childList: true });
  }, { capture: true });
}
