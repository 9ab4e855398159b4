// What the Lab keeps in this browser: the code, and the best score on each challenge.
import { textInFile } from "../controls/files.js";

const LAB_KEY = "batchlab.lab";
const MOST_FILE_BYTES = 200000;

/** @typedef {{format: 1, code?: string, best: Record<string, number>}} Kept */

/** @type {Kept} Where storage is off, it lasts until a reload. */
let keptHere = { format: 1, best: {} };
let isUnsaved = false;

/** @returns {Kept} */
export function keptWork() {
  try {
    const { code, best } = JSON.parse(localStorage.getItem(LAB_KEY));
    const stored = {
      format: 1,
      code: typeof code === "string" ? code : undefined,
      best: { ...best },
    };
    return isUnsaved ? keptHere : stored;
  } catch {
    return keptHere;
  }
}

/** Says whether the browser took it. @param {Partial<Kept>} changes */
export function keepWork(changes) {
  keptHere = { ...keptWork(), ...changes };
  try {
    localStorage.setItem(LAB_KEY, JSON.stringify(keptHere));
    isUnsaved = false;
  } catch {
    isUnsaved = true;
  }
  return !isUnsaved;
}

/** @param {() => void} handle */
export const onWorkInAnotherTab = (handle) =>
  addEventListener("storage", ({ key }) => key === LAB_KEY && handle());

/** A Python file's text, however an editor saved it. @param {File} file */
export async function codeIn(file) {
  if (file.size > MOST_FILE_BYTES)
    throw new Error(`${file.name} is over the editor's limit of 200 kB.`);
  const text = await textInFile(file);
  if (text.includes("\0") || /^(\{\\rtf|%PDF)/.test(text))
    throw new Error(`${file.name} is not plain text; save it as a Python file.`);
  return text.replace(/\r\n?/g, "\n");
}
