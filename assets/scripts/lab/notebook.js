// What the Lab keeps in this browser: the code for each challenge, and versions to go back to.
import { recall, remember } from "../connection/memory.js";
import { textInFile } from "../controls/files.js";

const LAB_KEY = "batchlab.lab";
const MOST_FILE_BYTES = 200000;
const MOST_SET_ASIDE = 40; // Versions, besides those that earned a best mark.

/** @typedef {{code: string, challenge?: string, why: string, at?: number, points?: number, score?: number}} Version */
/** `code` is what was typed last. Format 1 had only that and `best`, which are scores and not points.
 * @typedef {{format: 2, code?: string, best: Record<string, number>, drafts: Record<string, string>, versions: Version[]}} Kept */

const written = {}; // By challenge, the draft that this page last stored.
let unsaved = null; // Where storage is off or full, work lasts until a reload.

function read() {
  try {
    return unsaved ?? JSON.parse(localStorage.getItem(LAB_KEY)) ?? {};
  } catch {
    return {};
  }
}

/** Says whether the browser took it. @param {Kept} work */
function write(work) {
  try {
    localStorage.setItem(LAB_KEY, JSON.stringify(work));
    unsaved = null;
  } catch {
    unsaved = work;
  }
  return !unsaved;
}

/** @returns {Kept} */
export function keptWork() {
  const { code: stored, best, drafts, versions } = read();
  const code = typeof stored === "string" ? stored : undefined;
  const ofFormat1 = code ? [{ code, why: "As it was first found" }] : [];
  return {
    format: 2,
    code,
    best: { ...best },
    drafts: { ...drafts },
    versions: Array.isArray(versions) ? versions : ofFormat1,
  };
}

/** A tab has its own drafts, through a reload too. A new tab starts from the latest.
 * @param {string} challenge @returns {string | undefined} */
export const draftOf = (challenge) => recall("drafts")?.[challenge] ?? keptWork().drafts[challenge];

/** Says whether the browser took it. @param {string} challenge @param {string} code */
export function keepDraft(challenge, code) {
  const stored = keptWork().drafts[challenge];
  if (stored !== written[challenge] && stored !== code)
    keepVersion({ code: stored, challenge, why: "From another tab or visit" });
  written[challenge] = code;
  remember("drafts", { ...recall("drafts"), [challenge]: code });
  const work = keptWork();
  return write({ ...work, code, drafts: { ...work.drafts, [challenge]: code } });
}

/** The newest comes first. One with points is never dropped. @param {Version} version */
export function keepVersion(version) {
  if (!version.code?.trim()) return;
  const work = keptWork();
  const others = work.versions.filter(({ code, points }) => points || code !== version.code);
  let setAside = 0;
  const versions = [{ ...version, at: Date.now() }, ...others].filter(
    ({ points }) => points || ++setAside <= MOST_SET_ASIDE,
  );
  write({ ...work, versions });
}

/** @param {string} challenge @returns {Version | undefined} */
export const bestOn = (challenge) =>
  keptWork().versions.find((each) => each.points && each.challenge === challenge);

/** @param {string} challenge @param {string} code @param {{points: number, score: number}} mark */
export function keepIfBest(challenge, code, { points, score }) {
  const best = bestOn(challenge) ?? { points: 0, score: 0 };
  if ((points - best.points || score - best.score) > 0)
    keepVersion({ code, challenge, why: `${points} of 100`, points, score });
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
