// Keys go to the focused control first. Otherwise Space plays, the arrows step, Ctrl+Z undoes an
// edit, and Page Up and Page Down, which clickers send, turn the lesson's scene. A key does only
// what a button in sight would.
import { isInSight } from "../bind.js";
import { stepBy } from "./controls.js";
import { turnScene } from "../teaching/lesson.js";

/** @param {import("../app.js").App} app @param {EventTarget} scope */
export function wireKeys(app, scope) {
  // A slider that was moved by hand keeps the focus, but the clicker must still mean "go on".
  let focusByHand = false;
  scope.addEventListener("pointerdown", () => (focusByHand = true));
  scope.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (key === "Tab") focusByHand = false;
    if (event.defaultPrevented || target.closest("dialog")) return;
    const has = (button) => isInSight(app.main.querySelector(button));
    const isShortcut = event.ctrlKey || event.metaKey;
    const isUndo = isShortcut && key.toLowerCase() === "z" && !event.shiftKey;
    if (event.altKey || (isShortcut && !isUndo)) return;
    const takesKeys = target.matches("input, select, textarea, .scroller");
    const takesSpace = "button, summary, select, textarea, input:not([type=range], [type=radio])";
    const turn =
      app.canNavigate && ["lesson", "quiz"].includes(app.view) && { PageUp: -1, PageDown: 1 }[key];
    const by = !takesKeys && { ArrowLeft: -1, ArrowRight: 1 }[key];
    const plays = key === " " && !target.matches(takesSpace);
    if (isUndo && has("[data-undo]") && !target.dataset.editing) app.editor.undo();
    else if (turn && (!takesKeys || focusByHand)) turnScene(app, turn);
    else if (plays && (has("[data-play]") || app.player?.isPlaying)) app.player.toggle();
    else if (by && has("[data-nudge]")) app.player.nudge(by);
    else if (by && has("[data-step]")) stepBy(app, by);
    else return;
    event.preventDefault();
  });
}
