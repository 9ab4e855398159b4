// Handles on the timelines: dragging a bar's end changes an answer, and dragging an arrival moves it.
import { on } from "../bind.js";

const [ARRIVAL, ANSWER] = [1, 3]; // Their columns in the table.

/** @param {any} lane A `LanePlot` of core/presentation/messages.py */
function handlesOf({ spots, sources: { arrivals } }) {
  const ends = spots
    .filter((spot) => "answer_end" in spot)
    .map(({ request, answer_end: x, box }) => ({
      request,
      column: ANSWER,
      x,
      y: (box[2] + box[3]) / 2,
    }));
  const starts = (arrivals?.request ?? []).map((request, row) => {
    const [x, y, colour] = [arrivals.x[row], arrivals.y[row], arrivals.colour[row]];
    return { request, column: ARRIVAL, x, y, colour };
  });
  return [...ends, ...starts];
}

/** A handle stays the same element, so that a finger can keep hold of it.
 * @param {import("../app.js").App} app @param {boolean} areShown */
export function showHandles({ player, picture }, areShown) {
  for (const { stage } of player?.lanes ?? []) {
    const unused = new Set(stage.overlay.querySelectorAll(".handle"));
    for (const { request, column, x, y, colour } of areShown ? handlesOf(stage.picture) : []) {
      const handle =
        stage.overlay.querySelector(`[data-request="${request}"][data-field="${column}"]`) ??
        stage.overlay.appendChild(document.createElement("div"));
      const what = column === ARRIVAL ? "arrival" : "answer";
      handle.className = `handle of-${what}`;
      handle.title = `Drag to change the ${what} of ${picture.editable[request][0]}`;
      Object.assign(handle.dataset, { request, field: column, colour });
      Object.assign(handle.style, {
        left: `${100 * stage.across(x)}%`,
        top: `${100 * stage.down(y)}%`,
      });
      unused.delete(handle);
    }
    for (const handle of unused) handle.remove();
  }
}

/** @param {import("../app.js").App} app @param {import("./editor.js").Editor} editor */
export function wireHandles(app, editor) {
  on(app.root, "pointerdown", ".handle", (handle, start) => {
    const stages = app.player.lanes.map(({ stage }) => stage);
    const stage = stages.find((each) => each.overlay.contains(handle));
    const [row, column] = [Number(handle.dataset.request), Number(handle.dataset.field)];
    const from = Number(editor.rows[row][column][1]);
    const stepsPerPixel = stage.locate(start).perX / stage.picture.step_length;
    let moved = 0;
    let hasEdited = false;
    for (const each of stages) each.heldAxis = each.picture.x;
    handle.setPointerCapture(start.pointerId);
    handle.onpointermove = ({ clientX }) => {
      const steps = Math.round((clientX - start.clientX) * stepsPerPixel);
      if (steps === moved) return;
      editor.edit(() => editor.set(row, column, from + steps), hasEdited);
      [moved, hasEdited] = [steps, true];
    };
    const stop = new AbortController();
    const letGo = () => {
      stop.abort();
      handle.onpointermove = null;
      for (const each of stages) {
        each.heldAxis = null;
        each.show(app.picture.charts[each.host.dataset.chart]);
      }
      showHandles(app, editor.isOpen);
      // In a notebook, keys reach the figure only while the focus is inside it.
      app.root.querySelector(".editor")?.focus({ preventScroll: true });
    };
    for (const type of ["pointerup", "pointercancel"])
      addEventListener(type, letGo, { signal: stop.signal });
  });
}
