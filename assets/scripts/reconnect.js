// When the connection drops, says so, and reloads once the server answers: the URL has the state.
import { addressOf } from "./address.js";

const SILENCE_MS = 6000;
const RETRY_MS = 1500;

/** @param {import("./app.js").App} app @param {any} bokehDocument */
export function wireReconnection(app, bokehDocument) {
  const { client } = app;
  // A static file, since asking for the page itself would make the server build one.
  const probe = document.querySelector("script[src*='bokeh.min.js']")?.src ?? location.href;
  let lost = false;
  let leaving = false;
  let checking = false;

  async function recover() {
    if (lost || leaving) return;
    lost = true;
    const upload = app.picture.trace ? " Your upload will have to be sent again." : "";
    app.say(`The connection to the server is lost. This page will reconnect by itself, with the same settings.${upload}`);
    app.root.classList.add("offline");
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS * (0.5 + Math.random())));
      const options = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(SILENCE_MS) };
      if ((await fetch(probe, options).catch(() => null))?.ok) break;
    }
    const wanted = Object.entries({ ...Object.fromEntries(client.query), ...client.changes });
    if (app.state) history.replaceState(null, "", addressOf(Object.fromEntries(wanted.filter(([, v]) => v !== null))));
    location.reload();
  }

  /** After a sleep, a dead socket can look open. */
  async function check() {
    if (checking) return;
    checking = true;
    const timer = setTimeout(recover, SILENCE_MS);
    await client.ask("ping");
    clearTimeout(timer);
    checking = false;
  }

  let lastTick = Date.now();
  let unanswered = 0;
  app.addEventListener("state", () => (unanswered = 0));
  setInterval(() => {
    unanswered = app.main.ariaBusy === "true" ? unanswered + 1 : 0;
    if (Date.now() - lastTick > 90000 || unanswered >= 3) check();
    lastTick = Date.now();
  }, 1000);
  addEventListener("online", check);
  addEventListener("pagehide", () => (leaving = true));
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  bokehDocument.on_event("connection_lost", recover);
}
