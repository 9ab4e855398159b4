// For an engineer's own server: a model's config.json, and a real run with its fit.
import { on } from "../bind.js";
import { recall, remember } from "../connection/memory.js";
import { addTo } from "../figure/measure.js";
import { base64Of, textInFile } from "./files.js";

const MOST_CONFIG_BYTES = 1e6;

/** A reload is a new visit, so the configs that its link names are sent again.
 * @param {import("../app.js").App} app */
export async function resendConfigs({ client }) {
  const link = [...new URLSearchParams(location.search).values()].join();
  for (const [name, data] of Object.entries(recall("configs") ?? {}))
    if (link.includes(name)) await client.ask("model", { name, data }).catch(() => {});
}

/** People will also choose one where a trace is asked for. @param {File} file */
export const isConfig = async (file) =>
  file.size <= MOST_CONFIG_BYTES &&
  /"(num_hidden_layers|n_layer)"\s*:/.test(await textInFile(file));

/** @param {import("../app.js").App} app @param {File} file */
export async function useConfig(app, file) {
  try {
    if (file.size > MOST_CONFIG_BYTES)
      throw new Error(`${file.name} is over the limit of 1 MB for a config.`);
    const data = await base64Of(file);
    const { name } = await app.client.ask("model", { name: file.name, data });
    remember("configs", { ...recall("configs"), [name]: data });
    app.client.change({ model: name });
  } catch (error) {
    app.refuse([error.message]);
  }
}

/** @param {import("../app.js").App} app */
export function wireOwnServer(app) {
  const { root, client } = app;
  on(root, "click", "[data-config]", () => {
    const input = Object.assign(document.createElement("input"), { type: "file", accept: ".json" });
    input.onchange = () => useConfig(app, input.files[0]);
    input.click();
  });
  on(root, "click", "[data-measured]", () => client.change({ measured: "1", view: null }));
  on(root, "click", "[data-what-if]", () => client.change(app.picture.what_if));
  on(root, "click", "[data-fit]", (button) => button.ariaBusy === "true" || fit(app, button));
  app.addEventListener("picture", () => root.querySelector(".fitted")?.replaceChildren());
}

/** @param {import("../app.js").App} app @param {HTMLElement} button */
async function fit(app, button) {
  const report = app.root.querySelector(".fitted");
  const tell = (classes, text) => (addTo(report, classes, "p").textContent = text);
  await app.settled();
  const { picture } = app;
  button.ariaBusy = "true";
  report.replaceChildren();
  tell("notice", "Fitting, which takes some seconds…");
  try {
    const { go, told, warnings } = await app.client.ask("fit");
    // A fit is of the settings that it began with, and must not undo a change made since.
    if (picture === app.picture && !app.client.pending.length) {
      app.client.change(go);
      await app.settled();
      report.replaceChildren();
      tell("notice", told);
      // What was assumed is now set, and so no longer listed above.
      for (const note of picture.replayed)
        if (!app.picture.replayed.includes(note)) tell("small", note);
      for (const warning of warnings) tell("notice warning", warning);
    }
  } catch (error) {
    report.replaceChildren();
    app.refuse([error.message]);
  }
  button.ariaBusy = "false";
}
