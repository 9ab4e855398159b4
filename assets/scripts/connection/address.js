// Keeps the address bar and the page in step. A new view, scene or question is a new entry in the history.
import { on } from "../bind.js";
import { resendConfigs } from "../controls/own_server.js";
import { markRevealed } from "../teaching/lesson.js";
import { recall, remember } from "./memory.js";

const PER_VIEW = ["view", "scene", "policy", "step", "sampler", "question", "show", "play"];
// Scenes and challenges bring their own options, so these views do not share the others'.
const OWN_MEMORY = { lesson: "scene", lab: "lab" };
const WRITE_EVERY_MS = 350; // Safari refuses more than 100 writes in 30 seconds.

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
  let unwritten = null; // The query that the present entry of the history should have.
  let upload = null; // The file that this tab has put away for a reload.

  /** The history names the upload, so that a reload finds it and a new link in this tab does not. */
  function entry() {
    const file = client.aside ? null : app.upload.file;
    if (file && file !== upload) remember("upload", file);
    upload = file;
    return file && { upload: { name: file.name, size: file.data.length } };
  }

  function write() {
    if (!unwritten) return;
    const address = addressOf(unwritten);
    clearTimeout(lateWrite);
    const isSame = JSON.stringify(entry()) === JSON.stringify(history.state);
    if (isSame && address === location.pathname + location.search + location.hash) return;
    writes = writes.filter((time) => time > performance.now() - 30000);
    if (writes.length > 80 && writes.at(-1) > performance.now() - WRITE_EVERY_MS) {
      lateWrite = setTimeout(write, WRITE_EVERY_MS);
      return;
    }
    writes.push(performance.now());
    try {
      history.replaceState(entry(), "", address);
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
  app.addEventListener("detour", () => (place = "")); // Back returns to the user's own settings.
  app.addEventListener("state", () => {
    const { query } = app.state;
    const now = `${client.layout}/${query.question}`;
    if (now !== place && !fromHistory) {
      write();
      history.pushState(entry(), "", addressOf(query));
    }
    unwritten = query;
    if (app.picture?.is_still) writeOncePainted();
    else write();
    [place, fromHistory] = [now, false];
    if (!app.canNavigate) return; // A frame shares the tab's memory, and must not spoil it.
    if (app.view in OWN_MEMORY) remember(OWN_MEMORY[app.view], without(query, ["theme"]));
    else remember("options", without(query, [...PER_VIEW, "theme"]));
    for (const link of root.querySelectorAll("[data-view]")) {
      const { view } = link.dataset;
      const kept = { ...recall(OWN_MEMORY[view] ?? "options"), ...chosenTheme() };
      link.href = addressOf(view === "compare" ? kept : { ...kept, view });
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

  on(root, "click", "a[href]", async (link, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (!app.canNavigate) return open(link.href); // A frame has no navigation to come back by.
    if (client.pending.length) await app.settled(); // What was just typed goes along.
    revealIfAsked(link);
    const own = link.matches("[data-with-options]") && without(app.state.query, ["view", "scene"]);
    client.open(Object.entries({ ...queryAt(link), ...own, ...chosenTheme() }));
  });
  addEventListener("popstate", () => {
    [fromHistory, unwritten] = [true, null];
    client.open(Object.entries({ ...queryAt(location), ...chosenTheme() }));
  });
  revealIfAsked(location);
  resume(app, history.state ?? {});
}

/** Opens the address, with what a reload left behind: an upload, and changes not yet answered.
 * @param {import("../app.js").App} app @param {{upload?: {name: string, size: number}, pending?: object[]}} left */
async function resume(app, { upload, pending }) {
  await resendConfigs(app);
  const file = recall("upload");
  const isKept = upload && file?.name === upload.name && file.data.length === upload.size;
  const isLost = upload && !(isKept && (await app.upload.send(file)));
  app.client.open(new URLSearchParams(location.search), pending);
  if (!isLost) return;
  await app.settled();
  app.refuse([
    `This tab could not keep ${upload.name}, so these are not its requests. Upload it again under More.`,
  ]);
}
