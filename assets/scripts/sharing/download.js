// Files that Python writes, and charts as SVG.
import { on } from "../bind.js";
import { slideSvg } from "./slide.js";

/** @param {Blob} blob @param {string} name */
export function saveFile(blob, name) {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(blob),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** @param {import("../app.js").App} app */
export function wireDownloads(app) {
  on(app.root, "click", "[data-save-chart]", async ({ dataset: { saveChart: name } }) =>
    saveFile(await slideSvg(app, name), `${name}.svg`),
  );
  on(app.root, "click", "[data-download]", async (button) => {
    const { download: what, file, changes = "{}" } = button.dataset;
    button.ariaBusy = "true";
    try {
      await app.settled(); // The file is of what was last asked for.
      const asked = { what, changes: JSON.parse(changes), link: location.href };
      saveFile(new Blob([(await app.client.ask("download", asked)).text]), file);
    } catch (error) {
      button.closest("dialog")?.close();
      app.refuse([error.message]);
    }
    button.ariaBusy = "false";
  });
}
