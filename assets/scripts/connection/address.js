// Keeps the address bar and the page in step. A new view, scene or question is a new entry in the
// history, and so is a choice that displaces settings.
import { on } from "../bind.js";
import { base64Of } from "../controls/files.js";
import { resendConfigs } from "../controls/own_server.js";
import { answerGiven, markRevealed } from "../teaching/lesson.js";
import { recall, remember } from "./memory.js";

const PER_VIEW = [
  "view",
  "scene",
  "policy",
  "replica",
  "step",
  "sampler",
  "question",
  "show",
  "play",
];
// Scenes and challenges bring their own options, so these views do not share the others'.
const OWN_MEMORY = { lesson: "scene", lab: "lab" };
const WRITE_EVERY_MS = 350; // Safari refuses more than 100 writes in 30 seconds.

/** @typedef {{upload?: {name: string, size: number}, aside?: boolean, left?: object, pending?: object[]}} Entry
 * What an entry of the history has besides its address: a reload finds it, and a new link does not. */

/** @param {Record<string, string>} query */
export function addressOf(query) {
  const search = new URLSearchParams(query)
    .toString()
    .replaceAll("%2C", ",")
    .replaceAll("%3A", ":");
  return location.pathname + (search && `?${search}`);
}

/** @param {Record<string, string>} query @param {string[]} names */
export const without = (query, names) =>
  Object.fromEntries(Object.entries(query).filter(([name]) => !names.includes(name)));

/** @param {Location | HTMLAnchorElement} address */
const queryAt = ({ search }) => Object.fromEntries(new URLSearchParams(search));

/** @param {{name: string, data: string}} file */
const nameOf = ({ name, data }) => ({ name, size: data.length });

/** @param {{name: string, data: string} | null} file @param {Entry["upload"]} upload */
const isNamed = (file, upload) =>
  Boolean(file) && JSON.stringify(nameOf(file)) === JSON.stringify(upload);

/** @param {{state: Entry}[]} both */
const isSameTraffic = (...both) =>
  new Set(both.map(({ state }) => JSON.stringify([state.upload, state.aside]))).size === 1;

/** A link that ends in #result opens its scene revealed. @param {Location | HTMLAnchorElement} address */
function revealIfAsked(address) {
  const { scene } = queryAt(address);
  if (address.hash === "#result") markRevealed(scene, recall(`revealed.${scene}`) ?? "");
}

/** @param {import("../app.js").App} app */
export function wireAddress(app) {
  const { root, client } = app;
  let fromHistory = true;
  let writes = [];
  let lateWrite;
  let unwritten = null; // The address and the `Entry` that the history's present one should have.
  let upload = null; // The file that this tab has put away for a reload.

  /** @returns {Entry} */
  function entry() {
    const { file } = app.upload;
    if (file && file !== upload) remember("upload", file);
    upload = file;
    const left = structuredClone(app.menus.left);
    return { upload: file && nameOf(file), aside: Boolean(file) && client.aside, left };
  }

  function write() {
    if (!unwritten) return;
    const { address, state } = unwritten;
    clearTimeout(lateWrite);
    const isSame = JSON.stringify(state) === JSON.stringify(history.state);
    if (isSame && address === location.pathname + location.search + location.hash) return;
    writes = writes.filter((time) => time > performance.now() - 30000);
    if (writes.length > 80 && writes.at(-1) > performance.now() - WRITE_EVERY_MS) {
      lateWrite = setTimeout(write, WRITE_EVERY_MS);
      return;
    }
    writes.push(performance.now());
    try {
      history.replaceState(state, "", address);
    } catch {
      lateWrite = setTimeout(write, 1000);
    }
  }

  /** A write makes the browser lay the page out and save its state, which would hold up a slider's picture. */
  function writeOncePainted() {
    requestAnimationFrame(() => {
      clearTimeout(lateWrite);
      lateWrite = setTimeout(write);
    });
  }

  const chosenTheme = () => (root.dataset.theme ? { theme: root.dataset.theme } : {});

  let place = "";
  let isChoice = false;
  app.addEventListener("choice", () => (isChoice = app.canNavigate));
  app.addEventListener("state", () => {
    const { query } = app.state;
    const now = `${client.layout}/${query.question}`;
    const written = { address: addressOf(query), state: entry() };
    // The reply to an earlier change may come first, and a refused choice changes nothing.
    const isChosen = isChoice && !client.pending.length;
    const isOther = written.address !== unwritten?.address || !isSameTraffic(written, unwritten);
    if (!fromHistory && (now !== place || (isChosen && isOther))) {
      write();
      history.pushState(written.state, "", written.address);
    }
    if (isChosen) isChoice = false;
    if (!isChoice || now !== place) unwritten = written;
    if (app.picture?.is_still) writeOncePainted();
    else write();
    [place, fromHistory] = [now, false];
    if (!app.canNavigate) return; // A frame shares the tab's memory, and must not spoil it.
    if (app.view in OWN_MEMORY) remember(OWN_MEMORY[app.view], without(query, ["theme"]));
    else remember("options", without(query, [...PER_VIEW, "theme"]));
    for (const link of root.querySelectorAll("[data-view]")) {
      const { view } = link.dataset;
      const kept = { ...recall(OWN_MEMORY[view] ?? "options"), ...chosenTheme() };
      // Where there is Live, that is the view of a bare address.
      const isFirst = view === "compare" && !root.querySelector("[data-live]");
      link.href = addressOf(isFirst ? kept : { ...kept, view });
      link.ariaCurrent = view === app.view ? "page" : null;
    }
  });

  let first = true;
  app.addEventListener("layout", () => {
    const heading = app.main.querySelector(":not([hidden]) > h1");
    const name =
      app.view === "lesson"
        ? heading.textContent
        : root.querySelector(`[data-view=${app.view}]`).textContent;
    document.title = `${name} · batchlab`;
    if (!first && heading) {
      heading.tabIndex = -1;
      heading.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    first = false;
  });

  on(root, "click", "a[href]:not([data-live])", async (link, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (!app.canNavigate) return open(link.href); // A frame has no navigation to come back by.
    if (client.pending.length) await app.settled(); // What was just typed goes along.
    revealIfAsked(link);
    const own = link.matches("[data-with-options]") && without(app.state.query, ["view", "scene"]);
    const asked = queryAt(link);
    client.open(
      Object.entries({ ...answerGiven(asked.scene), ...asked, ...own, ...chosenTheme() }),
    );
  });
  addEventListener("popstate", () => {
    [fromHistory, isChoice, unwritten] = [true, false, null];
    for (const dialog of root.querySelectorAll("dialog")) dialog.close();
    const query = Object.entries({ ...queryAt(location), ...chosenTheme() });
    reopen(app, query, { ...history.state, pending: [] });
  });
  revealIfAsked(location);
  resume(app, history.state ?? {});
}

/** A round of Live that is too large for a link comes as a trace, as if it had been uploaded. */
async function roundInAddress() {
  const [, path, number] = location.hash.match(/^#(rounds\/(\d+)\.csv)$/) ?? [];
  if (!path) return null;
  const data = await base64Of(await (await fetch(path)).blob());
  return {
    name: `round-${number}.csv`,
    data,
    more: [],
    query: [...new URLSearchParams(location.search)],
  };
}

/** Opens the address, with what a reload left behind: an upload, what the menus can go back to, and
 * changes not yet answered. @param {import("../app.js").App} app @param {Entry} entry */
async function resume(app, entry) {
  app.menus.left = entry.left ?? {};
  await resendConfigs(app);
  const round = await roundInAddress();
  const file = round ?? recall("upload");
  if (round) entry.upload = nameOf(round);
  if (isNamed(file, entry.upload)) await app.upload.send(file);
  reopen(app, new URLSearchParams(location.search), entry);
}

/** @param {import("../app.js").App} app @param {Iterable<[string, string]>} query @param {Entry} entry */
async function reopen(app, query, { upload, aside, pending }) {
  const isHeld = isNamed(app.upload.file, upload);
  app.client.aside = Boolean(app.upload.file) && (aside || !isHeld);
  app.client.open(query, pending);
  if (!upload || isHeld) return;
  await app.settled();
  const lost = `This tab could not keep ${upload.name}${aside ? "" : ", so these are not its requests"}.`;
  app.refuse([`${lost} Upload it again under More.`]);
}
