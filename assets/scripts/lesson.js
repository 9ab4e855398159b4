// A scene's prediction, an exercise's check, and turning from one scene to the next.
import { on } from "./bind.js";
import { prefersStillness } from "./player.js";

const LONGEST_REPLAY_S = 10; // A longer run is revealed finished.

/** @param {import("./app.js").App} app */
export function wireLesson(app) {
  const { root } = app;
  on(root, "click", "[data-reveal]", (button) => reveal(app, button.dataset.reveal));
  on(root, "click", "[data-check]", async () => {
    await app.settled();
    root.querySelector(".verdict")?.removeAttribute("hidden");
  });
  on(root, "input", ".lesson .controls", () =>
    root.querySelector(".verdict")?.setAttribute("hidden", ""),
  );
}

/** @param {import("./app.js").App} app @param {string} guess */
function reveal({ root, player, picture }, guess) {
  root.querySelector(".lesson").classList.remove("held-back");
  root.querySelector("[data-guess]").textContent = guess;
  root.querySelector(".story .result").focus({ preventScroll: true });
  if (picture.playback?.seconds < LONGEST_REPLAY_S && !prefersStillness()) player.toggle();
}

let turning = Promise.resolve();

/** A clicker has two buttons: forward first reveals what is held back, and back finds it revealed.
 * Quick presses take turns, so that none is lost.
 * @param {import("./app.js").App} app @param {number} by */
export function turnScene(app, by) {
  turning = turning.then(async () => {
    await app.settled();
    if (by > 0 && app.root.querySelector(".held-back")) return reveal(app, "");
    const links = app.root.querySelectorAll(`[data-turn="${by}"]`);
    [...links].find((link) => !link.closest("[hidden]"))?.click();
    await app.settled();
    if (by < 0) app.root.querySelector(".lesson")?.classList.remove("held-back");
  });
}
