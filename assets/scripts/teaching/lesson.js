// A scene's prediction, an exercise's check, and turning from one scene to the next.
import { on } from "../bind.js";
import { recall, remember } from "../connection/memory.js";
import { prefersStillness } from "../playback/player.js";

const LONGEST_REPLAY_S = 15; // A longer run is revealed finished.
const KEPT = ["view", "scene", "theme", "embed", "controls", "show", "rows", "details"];

/** A scene's result stays revealed in this tab. @param {string} scene
 * @param {string | null} guess What the student said, or null to hold it back again */
export const markRevealed = (scene, guess) => remember(`revealed.${scene}`, guess);

/** The settings that an exercise was left with in this tab. @param {string | undefined} scene
 * @returns {Record<string, string> | null} */
export const answerGiven = (scene) => recall(`answer.${scene}`);

/** @param {import("../app.js").App} app */
export function wireLesson(app) {
  const { root } = app;
  let isRefused = false; // Whether the last thing typed was.
  const markChecked = (answer) => {
    remember(`checked.${sceneOf(app)}`, answer);
    showProgress(app);
  };
  on(root, "click", ".held-back [data-reveal]", (button) => reveal(app, button.dataset.reveal));
  on(root, "click", "[data-hold-back]", () => {
    markRevealed(sceneOf(app), null);
    showProgress(app);
    root.querySelector("[data-reveal]").focus();
  });
  on(root, "click", "[data-restore]", () => {
    const set = Object.keys(app.state.query).filter((name) => !KEPT.includes(name));
    app.choose(Object.fromEntries(set.map((name) => [name, null])));
    root.querySelector(".story h1").focus({ preventScroll: true });
  });
  on(root, "click", "[data-check]", async () => {
    await app.settled();
    // After a refusal, the box holds an earlier value, which is not what the student meant to give.
    if (isRefused) return root.querySelector(".lesson .controls input[type=text]")?.focus();
    app.refuse([]);
    markChecked(answerOf(app));
  });
  on(root, "input", ".lesson .controls", () => {
    isRefused = false;
    markChecked(null);
  });
  root.addEventListener(
    "toggle",
    ({ target }) => target.matches(".reason") && showProgress(app),
    true,
  );
  app.addEventListener("state", () => {
    const { query, alerts } = app.state;
    isRefused = alerts.length > 0;
    root.querySelector(".altered")?.toggleAttribute("hidden", !app.state.is_altered);
    if (root.querySelector("[data-check]") && app.canNavigate) {
      const names = [...root.querySelectorAll(".lesson .controls [name]")].map(({ name }) => name);
      names.push("b"); // It holds what a control sets for the lower side only.
      const given = Object.entries(query).filter(([name]) => names.includes(name));
      remember(`answer.${sceneOf(app)}`, Object.fromEntries(given));
    }
    showProgress(app);
  });
}

/** @param {import("../app.js").App} app */
const sceneOf = (app) => app.root.querySelector(".lesson")?.dataset.scene;

/** @param {import("../app.js").App} app */
const answerOf = (app) => JSON.stringify(app.state.values);

/** @param {import("../app.js").App} app */
function showProgress(app) {
  const find = (selector) => app.root.querySelector(selector);
  const guess = recall(`revealed.${sceneOf(app)}`);
  if (find(".prediction")) {
    const wasHeldBack = find(".held-back");
    find(".lesson").classList.toggle("held-back", guess === null);
    for (const choice of app.root.querySelectorAll(".prediction .choice")) {
      const isChosen = choice.dataset.reveal === guess;
      const marks = [isChosen && "your choice", choice.matches("[data-right]") && "right"];
      choice.ariaDisabled = String(guess !== null);
      choice.ariaPressed = guess === null ? null : String(isChosen);
      choice.lastElementChild.textContent = guess === null ? "" : marks.filter(Boolean).join(": ");
    }
    for (const stage of app.stages.values()) stage.refit(); // A lone timeline has its own axis.
    const { stopsAt } = find(".prediction").dataset;
    if (stopsAt && guess === null) app.player?.seek(Number(stopsAt));
    else if (stopsAt && wasHeldBack) app.player?.seek(Infinity);
  }
  if (find(".verdict")) showVerdict(app, find(".verdict"));
  for (const link of app.root.querySelectorAll(".scenes [data-exercise]")) {
    const isDone = link.classList.toggle("done", Boolean(recall(`done.${link.dataset.exercise}`)));
    link.ariaLabel = link.ariaLabel.replace(/( \(done\))?$/, isDone ? " (done)" : "");
  }
}

/** An exercise that asks for a reason is done once a right one has been opened.
 * @param {import("../app.js").App} app @param {HTMLElement} verdict */
function showVerdict(app, verdict) {
  const reasons = [...verdict.querySelectorAll(".reason")];
  verdict.hidden = recall(`checked.${sceneOf(app)}`) !== answerOf(app);
  if (verdict.hidden) for (const reason of reasons) reason.open = false;
  const isExplained = !reasons.length || verdict.querySelector("[open] > .right:not([hidden])");
  if (!verdict.hidden && app.picture.verdict?.outcome.right && isExplained)
    remember(`done.${sceneOf(app)}`, true);
}

/** @param {import("../app.js").App} app @param {string} guess */
function reveal(app, guess) {
  markRevealed(sceneOf(app), guess);
  showProgress(app);
  app.root.querySelector(".story > .result").focus({ preventScroll: true });
  if (app.picture.playback?.seconds < LONGEST_REPLAY_S && !prefersStillness()) app.player.toggle();
}

let turning = Promise.resolve();

/** A clicker has two buttons: forward first reveals what is held back, and back finds it revealed.
 * Quick presses take turns, so that none is lost.
 * @param {import("../app.js").App} app @param {number} by */
export function turnScene(app, by) {
  turning = turning.then(async () => {
    await app.settled();
    if (by > 0 && app.root.querySelector(".held-back")) return reveal(app, "");
    const links = app.root.querySelectorAll(`[data-turn="${by}"]`);
    [...links].find((link) => !link.closest("[hidden]"))?.click();
    await app.settled();
    if (by > 0 || !app.root.querySelector(".held-back")) return;
    markRevealed(sceneOf(app), "");
    showProgress(app);
  });
}
