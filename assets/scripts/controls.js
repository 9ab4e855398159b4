// Reads and sets the native inputs. It passes text on as typed: Python checks every value.
import { on, setText } from "./bind.js";

const MAIN_CONTROLS = "slots,seed,chunk";

/** @param {HTMLInputElement} slider @returns {number[] | undefined} */
const stopsOf = (slider) => slider.dataset.stops && JSON.parse(slider.dataset.stops);

/** @param {import("./app.js").App} app */
export function wireControls(app) {
  const { root, client } = app;
  on(root, "submit", "form.controls", (_, event) => event.preventDefault());
  on(root, "input", "input[type=range][name]", (slider) => {
    const value = String(stopsOf(slider)?.[slider.value - slider.min] ?? slider.value);
    client.change({ [slider.name]: value });
  });
  on(root, "input", "input[type=text][name]", (field) => (field.dataset.editing = "yes"));
  on(root, "change", "select[name], input[name]:not([type=range])", (field) => {
    delete field.dataset.editing;
    client.change({ [field.name]: field.value.trim() || null });
  });
  on(root, "focusout", "[data-editing]", (field) => delete field.dataset.editing);
  on(root, "click", "[data-more]", (button) => {
    const panel = root.querySelector(".more-options");
    panel.hidden = !panel.hidden;
    button.ariaExpanded = String(!panel.hidden);
  });
  on(root, "click", "[data-step]", (button) => stepBy(app, Number(button.dataset.step)));
  on(root, "click", "[data-reset]", () => {
    const names = [...root.querySelectorAll(".controls [name]")].map((field) => field.name);
    client.change(Object.fromEntries([...names, "start", "end"].map((name) => [name, null])));
  });
  on(root, "change", "input[type=file]", (input) => upload(app, input));
  on(root, "click", "[data-forget]", () => upload(app, null));
}

/** Inspect's step, one way or the other. @param {import("./app.js").App} app @param {number} by */
export function stepBy(app, by) {
  const slider = app.root.querySelector("input[name=step]");
  slider.stepUp(by);
  app.client.change({ step: slider.value });
}

/** @param {import("./app.js").App} app @param {HTMLInputElement | null} input */
async function upload(app, input) {
  const file = input?.files[0];
  if (input && !file) return;
  try {
    const mostMb = Number(input?.dataset.mostMb);
    if (file?.size > mostMb * 1e6) {
      throw new Error(
        `${file.name} is over the page's limit of ${mostMb} MB. Gzip it, cut it, or run: batchlab compare --trace FILE`,
      );
    }
    app.say(file ? `Reading and running ${file.name}…` : "");
    await app.client.ask("upload", file ? { name: file.name, data: await base64Of(file) } : {});
    app.client.change({ trace: null });
  } catch (error) {
    app.refuse([error.message]);
  }
  app.say("");
  if (input) input.value = "";
}

/** @param {File} file @returns {Promise<string>} */
function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(";base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

/** @param {import("./app.js").App} app */
export function showControls({ root, state, picture, client, view }) {
  const values = { ...state.values, step: picture.step?.index };
  for (const field of root.querySelectorAll(".view :is(input, select)[name]")) {
    const { name } = field;
    field.disabled = name in state.disabled;
    if (name === "step") field.max = picture.step?.last ?? 0;
    // Leave alone what the user has moved on from since this picture was asked for.
    if (field.dataset.editing || (name in client.changes && field.type !== "text")) continue;
    if (field.type === "radio") field.checked = field.value === values[name];
    else if (field.type === "range") setSlider(field, values[name], state.shown[name]);
    else field.value = field.type === "text" ? state.shown[name] : values[name];
  }
  const chosen =
    state.query.controls ?? (state.query.embed && view === "compare" ? MAIN_CONTROLS : "");
  const form = root.querySelector("form.controls");
  form?.classList.toggle("chosen", Boolean(chosen));
  for (const control of root.querySelectorAll("[data-control]")) {
    const name = control.dataset.control;
    const why = control.querySelector(".why");
    if (why) setText(why, name in state.disabled ? `Unused: ${state.disabled[name]}` : "");
    control.hidden = Boolean(chosen) && form.contains(control) && !chosen.split(",").includes(name);
  }
}

/** @param {HTMLInputElement} slider @param {number} value @param {string} shown */
function setSlider(slider, value, shown) {
  const stops = stopsOf(slider);
  if (!stops) {
    slider.value = value;
    return;
  }
  const distances = stops.map((stop) => Math.abs(stop - value));
  slider.value = Number(slider.min) + distances.indexOf(Math.min(...distances));
  slider.ariaValueText = shown;
}
