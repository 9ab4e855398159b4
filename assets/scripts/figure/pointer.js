// What the pointer or the focus is on explains itself: a name, a request, a step, a cell.
import { on } from "../bind.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** @param {import("../app.js").App} app */
export function wirePointer(app) {
  const { root } = app;
  const tip = root.querySelector(".tip");
  const stageOf = (overlay) => [...app.stages.values()].find((stage) => stage.overlay === overlay);
  const explainsSteps = () => ["inspect", "lab"].includes(app.view); // Without leaving the view.
  let touching = false;

  /** @param {string | undefined} text @param {number} x @param {number} y @param {object} [go] */
  function show(text, x, y, go) {
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    // A screen reader has its words already, but must be able to reach a button in it.
    tip.ariaHidden = String(!(go && touching));
    tip.classList.toggle("titled", text.includes("\n"));
    if (go) {
      // A tap has no hover before it, so it tells the story and only offers to go further.
      const hint = document.createElement(touching ? "button" : "small");
      const what = go.step
        ? `inspect step ${go.step}${go.replica ? ` of replica ${go.replica}` : ""}`
        : "open this run";
      hint.textContent = `${touching ? "Tap" : "Click"} to ${what}`;
      hint.onclick = () => follow(go);
      tip.append(hint);
    }
    const area = root.getBoundingClientRect();
    const left = Math.min(x - area.left + 12, area.width - tip.offsetWidth - 6);
    const fitsBelow = y + 18 + tip.offsetHeight < Math.min(innerHeight, area.bottom);
    const top = y - area.top + (fitsBelow ? 18 : -tip.offsetHeight - 22);
    tip.style.cssText = `left:${Math.max(6, left)}px;top:${Math.max(0, top)}px`;
  }

  /** @param {number | undefined} request */
  function light(request = app.lab.worstRequest) {
    const isLit = (spot) => request != null && spot.request === request;
    for (const stage of app.stages.values()) stage.light(isLit);
  }

  function hide() {
    tip.hidden = true;
    light(undefined);
  }

  /** @param {Record<string, string>} go */
  function follow(go) {
    hide();
    const { view: _, ...here } = go;
    app.client.change({ inspect: { step: go.step }, lab: here }[app.view] ?? go);
  }

  /** In playback, chips and words stand in front of the timeline, and a curtain hides its rest.
   * @param {import("./stage.js").Stage} stage @param {MouseEvent} event */
  function spotsInSight(stage, event) {
    const { actor } = event.target.closest("[data-actor]")?.dataset ?? {};
    if (event.target.closest(".ahead")) return actor ? [{ request: Number(actor) }] : [];
    const reached = stage.overlay.matches(".midway") ? app.player.at : Infinity;
    return stage.spotsAt(event, reached);
  }

  /** @param {HTMLElement} overlay @param {MouseEvent} event */
  function point(overlay, event) {
    if (event.target.matches(".handle")) return hide();
    const stage = stageOf(overlay);
    const spots = stage ? spotsInSight(stage, event) : [];
    const request = spots.find((spot) => spot.request != null)?.request;
    const leading = (app.canNavigate || explainsSteps()) && spots.find((spot) => spot.go);
    const go = leading ? { ...stage.picture.go, ...leading.go } : undefined;
    light(request);
    overlay.classList.toggle("clickable", Boolean(go));
    show(
      app.picture.stories?.[request] ?? spots.find((s) => s.tip)?.tip,
      event.clientX,
      event.clientY,
      go,
    );
    return go;
  }

  let cell; // The cell or the point that the keyboard is on.

  /** @param {HTMLElement} figure @param {number[]} by Columns and rows */
  function moveCell(figure, [across, up]) {
    const stage = app.stages.get(figure.dataset.chart);
    const spots = stage.picture?.spots ?? [];
    const at = (x, y) =>
      cell && spots.find(({ box }) => box[0] === cell.box[0] + x && box[2] === cell.box[2] + y);
    const isGrid = spots[0]?.box[0] !== spots[0]?.box[1];
    const next = isGrid
      ? at(across, up)
      : spots.includes(cell) && spots[spots.indexOf(cell) + across + up];
    cell = next || (at(0, 0) ?? spots.find((spot) => spot.chosen) ?? spots[0]);
    if (!cell) return;
    stage.light((spot) => spot === cell);
    show(cell.tip, ...stage.placeOf(cell));
    figure.parentNode.querySelector("[data-cell-spoken]").textContent = cell.tip;
  }

  on(root, "focusin", "[data-cells]:focus-visible", (figure) => moveCell(figure, [0, 0]));
  on(root, "focusout", "[data-cells]", hide);
  on(root, "keydown", "[data-cells]", (figure, event) => {
    const by = ARROWS[event.key];
    if (by) moveCell(figure, by);
    else if (["Enter", " "].includes(event.key) && cell && app.canNavigate)
      follow({ ...app.stages.get(figure.dataset.chart).picture.go, ...cell.go });
    else return;
    event.preventDefault();
  });
  app.addEventListener("picture", hide); // It would tell of the picture before.

  /** @param {HTMLElement} element */
  function explain(element) {
    const { left, bottom } = element.getBoundingClientRect();
    show(element.dataset.tip, left - 12, bottom - 12);
  }

  root.addEventListener("pointerdown", (event) => {
    touching = event.pointerType !== "mouse";
    if (!tip.contains(event.target)) hide();
  });
  // The focus stays on the figure, whose losing it would hide the tip before its button is pressed.
  tip.addEventListener("mousedown", (event) => event.preventDefault());
  root.addEventListener("pointerout", (event) => event.pointerType === "mouse" && hide());
  on(root, "focusout", "[data-tip]", () => (tip.hidden = true));
  root.ownerDocument.addEventListener("keydown", (event) => event.key === "Escape" && hide());
  on(root, "pointermove", ".overlay", async (overlay, event) => {
    touching = event.pointerType !== "mouse";
    if (app.picture.is_still) await app.completed();
    if (!touching && overlay.matches(":hover")) point(overlay, event);
  });
  on(root, "click", ".overlay", async (overlay, event) => {
    if (app.picture.is_still) await app.completed();
    const go = point(overlay, event);
    if (go && (!touching || explainsSteps())) follow(go);
  });
  for (const type of ["pointerover", "focusin"]) on(root, type, "[data-tip]", explain);
  on(root, "click", "[data-tip]:not(a)", explain);
}
