// When the connection drops, says so, and reloads once the server answers: the URL has the state.
import { addressOf } from "./address.js";

/** @typedef {import("./client.js").Backend & {admitted: Promise<any>, lost: Promise<any>}} Connection */

const SILENCE_MS = 6000;
const RETRY_MS = 1500;
const HIDDEN_TICK_MS = 90000; // A hidden tab's timers may run only once a minute.
const MOST_TRIES = 2;
const REFUSED =
  "The server is running, but will not talk to this page. It accepts only the addresses that it " +
  "was started with, and a proxy must let websockets through. Its log may say more.";

/** @param {import("../app.js").App} app @param {Connection} connection */
export function wireReconnection(app, { admitted, lost }) {
  const { client } = app;
  // A static file, since asking for the page itself would make Panel start a session.
  const { probe } = document.body.dataset;
  let isAdmitted = false;
  let closed = false;
  let unanswered = false; // A ping is under way.
  let recovering = false;
  let leaving = false;

  const isLost = () => closed || unanswered;
  // At random, so that a class does not come back in one instant.
  const pause = () =>
    new Promise((resolve) => setTimeout(resolve, RETRY_MS * (0.5 + Math.random())));

  async function serverAnswers() {
    const options = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(SILENCE_MS) };
    return (await fetch(probe, options).catch(() => null))?.ok;
  }

  async function recover() {
    if (recovering || leaving) return;
    recovering = true;
    // A page from a long sleep has an expired token, which a reload cures. A refusal it does not.
    const isRefused = closed && !isAdmitted && history.state?.tries >= MOST_TRIES;
    if (isRefused && (await serverAnswers())) return giveUp();
    app.say(
      "The connection to the server is lost. This page will reconnect by itself, with the same settings.",
    );
    app.root.classList.add("offline");
    do await pause();
    while (isLost() && !(await serverAnswers()));
    if (unanswered && !closed) await pause(); // The ping's answer may be just behind.
    if (isLost()) return reload();
    // The server was only slow, or paused. Reloading would give it more to do.
    app.say("");
    app.root.classList.remove("offline");
    recovering = false;
  }

  function reload() {
    const tries = isAdmitted ? 0 : (history.state?.tries ?? 0) + 1;
    const address = app.state ? addressOf(Object.fromEntries(client.query)) : location.href;
    history.replaceState({ ...history.state, pending: client.pending, tries }, "", address);
    location.reload();
  }

  function giveUp() {
    app.main.hidden = true;
    app.refuse([REFUSED]);
  }

  /** After a sleep, a dead socket can look open. */
  async function check() {
    if (isLost() || recovering || !isAdmitted) return;
    unanswered = true;
    const timer = setTimeout(recover, SILENCE_MS);
    await client.ask("ping");
    clearTimeout(timer);
    unanswered = false;
  }

  let lastTick = Date.now();
  let busySeconds = 0;
  app.addEventListener("state", () => (busySeconds = 0));
  setInterval(() => {
    busySeconds = app.main.ariaBusy === "true" ? busySeconds + 1 : 0;
    const hasSlept = Date.now() - lastTick > (document.hidden ? HIDDEN_TICK_MS : SILENCE_MS);
    if (hasSlept || busySeconds >= 3) check();
    lastTick = Date.now();
  }, 1000);
  addEventListener("online", check);
  addEventListener("pagehide", () => (leaving = true));
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  admitted.then(() => (isAdmitted = true));
  lost.then(() => {
    closed = true;
    recover();
  });
}
