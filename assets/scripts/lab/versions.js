// The list of kept versions, from which any can be read and brought back.
import { keptWork } from "./notebook.js";

const WHEN = { dateStyle: "medium", timeStyle: "short" };

/** @param {HTMLDialogElement} dialog @param {Record<string, string>} titles Of the challenges
 * @param {(code: string) => void} restore */
export function showVersions(dialog, titles, restore) {
  const rows = keptWork().versions.map(({ code, challenge, why, at, points }) => {
    const row = dialog.querySelector("template").content.cloneNode(true);
    const about = [why, titles[challenge], at && new Date(at).toLocaleString([], WHEN)];
    row.querySelector("summary").textContent = about.filter(Boolean).join(" · ");
    row.querySelector("summary").style.fontWeight = points ? "600" : "";
    row.querySelector("pre").textContent = code;
    row.querySelector("button").onclick = () => {
      dialog.close();
      restore(code);
    };
    return row;
  });
  dialog.querySelector("ol").replaceChildren(...rows);
  dialog.showModal();
}
