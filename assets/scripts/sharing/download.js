// Files that Python writes, and slides.
import { on } from "../bind.js";
import { slidePng, slideSvg } from "./slide.js";
import { subjectsOf } from "./subjects.js";

/** @param {Blob} blob @param {string} name */
function saveFile(blob, name) {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(blob),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** @param {import("../app.js").App} app @param {import("./subjects.js").Subject} subject
 * @param {"svg" | "png"} kind */
export async function saveSlide(app, subject, kind) {
  saveFile(await { svg: slideSvg, png: slidePng }[kind](app, subject), `${subject.file}.${kind}`);
}

/** @param {import("../app.js").App} app */
export function wireDownloads(app) {
  on(app.root, "click", "[data-save-chart]", ({ dataset: { saveChart: name } }) => {
    const alone = subjectsOf(app).findLast(({ charts }) => charts[0] === app.stages.get(name));
    saveSlide(app, alone, "svg");
  });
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
