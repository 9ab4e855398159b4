// Keeps the address bar and the page in step. A new view or scene is a new entry in the history.
import { on } from "./bind.js";

const PER_VIEW = ["view", "scene", "policy", "step", "sampler"];
const WRITE_EVERY_MS = 350; // Safari refuses more than 100 writes in 30 seconds.

/** @param {Record<string, string>} query */
export function addressOf(query) {
  const search = new URLSearchParams(query).toString().replaceAll("%2C", ",");
  return location.pathname + (search && `?${search}`);
}

/** @param {Record<string, string>} query @param {string[]} names */
export const without = (query, names) =>
  Object.fromEntries(Object.entries(query).filter(([name]) => !names.includes(name)));

/** @param {import("./app.js").App} app */
export function wireAddress(app) {
  const { root, client } = app;
  const openAddress = () => client.open(new URLSearchParams(location.search));
  let ownOptions = {}; // What the user had set before the lesson, whose scenes bring their own.
  let fromHistory = true;
  let writes = [];
  let lateWrite;

  function write() {
    const address = addressOf(app.state.query);
    clearTimeout(lateWrite);
    if (address === location.pathname + location.search) return;
    writes = writes.filter((time) => time > performance.now() - 30000);
    if (writes.length > 80 && writes.at(-1) > performance.now() - WRITE_EVERY_MS) {
      lateWrite = setTimeout(write, WRITE_EVERY_MS);
      return;
    }
    writes.push(performance.now());
    try {
      history.replaceState(null, "", address);
    } catch {
      lateWrite = setTimeout(write, 1000);
    }
  }

  let layout = "";
  app.addEventListener("state", () => {
    const { query } = app.state;
    if (client.layout !== layout && !fromHistory) history.pushState(null, "", addressOf(query));
    else write();
    [layout, fromHistory] = [client.layout, false];
    if (app.view !== "lesson") ownOptions = without(query, PER_VIEW);
    for (const link of root.querySelectorAll("[data-view]")) {
      const { view } = link.dataset;
      const kept = view === "lesson" ? {} : ownOptions;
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
        : root.querySelector("[aria-current=page]").textContent;
    document.title = `${name} · batchlab`;
    if (!first && heading) {
      heading.tabIndex = -1;
      heading.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    first = false;
  });

  on(root, "click", "a[href]", (link, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (!app.canNavigate) return open(link.href); // A frame has no navigation to come back by.
    const current = app.state?.query ?? {};
    const query = Object.fromEntries(new URLSearchParams(link.search));
    if (link.matches("[data-with-options]"))
      Object.assign(query, without(current, ["view", "scene"]));
    client.open(Object.entries({ ...query, theme: current.theme }).filter(([, value]) => value));
  });
  addEventListener("popstate", () => {
    fromHistory = true;
    openAddress();
  });
  openAddress();
}
