// Makes each thing that the user does one step of the browser's history. On a change of page, Streamlit pushes the new
// path and the new query apart and in either order, so Back could otherwise land on the old path with the new query.
export default function () {
  if (window.clofaiHistory) return;
  window.clofaiHistory = true;
  let acted = false;
  for (const kind of ["pointerdown", "click", "keydown", "input", "change", "drop"]) {
    addEventListener(kind, () => { acted = true; }, { passive: true, capture: true });
  }
  const push = history.pushState;
  history.pushState = (...entry) => {
    (acted ? push : history.replaceState).apply(history, entry);
    acted = false;
  };
}
