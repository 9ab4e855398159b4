// Keys go to the focused control first. Otherwise Space plays, the arrows step, and Page Up and
// Page Down, which clickers send, turn the lesson's scene.
import { stepBy } from "./controls.js";
import { turnScene } from "./lesson.js";

/** @param {import("./app.js").App} app @param {EventTarget} scope */
export function wireKeys(app, scope) {
  let touched = null;
  scope.addEventListener("pointerdown", (event) => (touched = event.target));
  scope.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.closest("dialog")) return;
    const takesKeys = target.matches("input, select, textarea, .scroller");
    const turn = { PageUp: -1, PageDown: 1 }[key];
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    // A slider that was moved by hand keeps the focus, but the lecturer's next click means "go on".
    if (turn && app.view === "lesson" && (!takesKeys || target === touched)) turnScene(app, turn);
    else if (
      key === " " &&
      app.player &&
      !target.matches("button, summary, select, input:not([type=range])")
    )
      app.player.toggle();
    else if (by && !takesKeys && app.player) app.player.nudge(by);
    else if (by && !takesKeys && app.picture.step) stepBy(app, by);
    else return;
    event.preventDefault();
  });
}
