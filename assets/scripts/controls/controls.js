// Reads and sets the native inputs. It passes text on as typed: Python checks every value.
import { on, setText } from "../bind.js";
import { namesIn } from "../connection/client.js";

const MAIN_CONTROLS = ["slots", "seed", "chunk"];

/** @param {HTMLInputElement} slider @returns {number[] | undefined} */
const stopsOf = (slider) => slider.dataset.stops && JSON.parse(slider.dataset.stops);

/** A last stop of 0, such as "at once", stands for no limit. @param {number[]} stops */
const sizesOf = (stops) => stops.map((stop, index) => (index && !stop ? Infinity : stop));

/** @param {import("../app.js").App} app */
export function wireControls(app) {
  const { root, client } = app;
  on(root, "submit", "form.controls", (_, event) => event.preventDefault());
  on(root, "input", "input[type=range][name]", (slider) =>
    slide(app, slider, stopsOf(slider)?.[slider.value - slider.min] ?? slider.value),
  );
  on(root, "keydown", "input[data-stops]", (slider, event) => {
    const by = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    const value = Number(slider.dataset.value);
    if (!by || event.altKey || event.metaKey || stopsOf(slider).includes(value)) return;
    event.preventDefault();
    slide(app, slider, neighbour(stopsOf(slider), value, by));
  });
  on(root, "input", "input[type=text][name]", (field) => (field.dataset.editing = "yes"));
  on(root, "change", "input[name]:not([type=range])", (field) => {
    delete field.dataset.editing;
    const shown = field.name === "axis" && app.picture.charts.overview?.on_the_other_axis;
    client.change({ [field.name]: field.value.trim() || null, ...shown });
  });
  on(root, "focusout", "[data-editing]", (field) => delete field.dataset.editing);
  on(root, "click", "[data-more]", (button) => {
    const panel = root.querySelector(".more-options");
    panel.hidden = !panel.hidden;
    button.ariaExpanded = String(!panel.hidden);
  });
  on(root, "click", "[data-step]", (button) => stepBy(app, Number(button.dataset.step)));
  on(root, "click", "[data-offer]", ({ textContent }) => {
    client.aside = true;
    app.choose(app.picture.offer.choices.find(({ label }) => label === textContent).go);
  });
  on(root, "click", "[data-take-back]", ({ dataset }) => {
    client.change(app.state.departures.find(({ key }) => key === dataset.takeBack).go);
    root.querySelector("[data-more]").focus(); // This button is about to go.
  });
  on(root, "click", "[data-reset]", () => {
    const names = [...root.querySelectorAll(".controls [name]")].map((field) => field.name);
    client.aside = true;
    const others = ["a", "b", "listed", "start", "end", "measured", "ttft_target", "tpot_target"];
    app.choose(Object.fromEntries([...names, ...others].map((name) => [name, null])));
  });
}

/** @param {import("../app.js").App} app @param {HTMLInputElement} slider @param {number} value */
function slide(app, slider, value) {
  slider.dataset.value = value;
  const mayBeStill = !app.player?.isPlaying && app.main.dataset.strips !== "all";
  app.client.change({ [slider.name]: String(value) }, mayBeStill);
}

/** Where an arrow key leads from a typed value that is not one of the slider's stops.
 * @param {number[]} stops @param {number} value @param {number} by */
function neighbour(stops, value, by) {
  if (stops[1] - stops[0] === 1 && stops.at(-1) - stops[0] === stops.length - 1) return value + by;
  const sizes = sizesOf(stops);
  const index = by > 0 ? sizes.findIndex((s) => s > value) : sizes.findLastIndex((s) => s < value);
  return stops[index] ?? value;
}

/** Inspect's step, one way or the other. @param {import("../app.js").App} app @param {number} by */
export function stepBy(app, by) {
  const slider = app.root.querySelector("input[name=step]");
  slider.stepUp(by);
  app.client.change({ step: slider.value });
}

/** @param {import("../app.js").App} app */
export function showControls(app) {
  const { root, state, picture, client, upload } = app;
  upload.offer(root.querySelector("[data-own-trace]"));
  app.menus.offerOwnChoices();
  const values = { ...state.values, step: picture.step?.index, replica: picture.replica };
  const { changes } = client;
  for (const field of root.querySelectorAll(".view :is(input, select)[name]")) {
    const { name } = field;
    field.disabled = name in state.disabled;
    if (name === "axis") field.title = field.disabled ? `Unused: ${state.disabled.axis}` : "";
    if (name === "step") field.max = picture.step?.last ?? 0;
    // Leave alone what the user has moved on from since this picture was asked for.
    if (field.dataset.editing || (name in changes && field.type !== "text")) continue;
    field.dataset.value = values[name];
    if (field.type === "radio") field.checked = field.value === values[name];
    else if (field.type === "range") setSlider(field, values[name], state.shown[name]);
    else field.value = field.type === "text" ? state.shown[name] : values[name];
  }
  for (const control of root.querySelectorAll("[data-control]:has(.why)")) {
    const name = control.dataset.control;
    const isLowerOnly = control.classList.toggle("lower-only", state.lower_only.includes(name));
    const unused = state.disabled[name] && `Unused: ${state.disabled[name]}`;
    setText(
      control.querySelector(".why"),
      unused || (isLowerOnly ? "Changes only the lower run" : ""),
    );
  }
  // An exported Explore cannot run again, and gives no reason for each of its frozen controls.
  for (const button of root.querySelectorAll("[data-take-back]"))
    button.disabled = state.disabled.preset === "";
  const form = root.querySelector("form.controls");
  if (form) showChosen(app, form);
}

/** Keeps to the controls that the link asks for. @param {import("../app.js").App} app @param {HTMLElement} form */
function showChosen(app, form) {
  const { controls, embed } = app.state.query;
  const all = [...app.root.querySelectorAll(":is(form.controls, .lead) [data-control]")];
  const names = all.map((control) => control.dataset.control);
  const asked = namesIn(controls) ?? [];
  const missing = asked.filter((name) => name !== "none" && !names.includes(name));
  if (missing.length) {
    const here = `this figure has no such control. It has ${names.join(", ")}.`;
    app.refuse([...app.state.alerts, `controls names '${missing[0]}', but ${here}`]);
  }
  let chosen = asked.filter((name) => !missing.includes(name));
  if (!chosen.length && embed === "1" && app.view === "compare") chosen = MAIN_CONTROLS;
  form.classList.toggle("chosen", chosen.length > 0);
  for (const control of all) {
    control.hidden = chosen.length > 0 && !chosen.includes(control.dataset.control);
  }
}

/** @param {HTMLInputElement} slider @param {number} value @param {string} shown */
function setSlider(slider, value, shown) {
  const stops = stopsOf(slider);
  if (!stops) {
    slider.value = value;
    return;
  }
  const distances = sizesOf(stops).map((size, at) =>
    stops[at] === value ? 0 : Math.abs(size - value),
  );
  slider.value = Number(slider.min) + distances.indexOf(Math.min(...distances));
  slider.ariaValueText = shown;
}
