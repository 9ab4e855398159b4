// The entry point of an exported file. Its backend is batchlab's own core, run by Pyodide.
import { App, reportHeight } from "../app.js";
import { namesIn } from "../connection/client.js";
import { slidePng, slideSvg } from "../sharing/slide.js";

const MOST_PICTURE_S = 120;

const textOf = (id) => document.getElementById(id).textContent;
const gzipped = new Blob([
  Uint8Array.from(atob(textOf("batchlab-saved")), (byte) => byte.charCodeAt(0)),
]);
const saved = await new Response(
  gzipped.stream().pipeThrough(new DecompressionStream("gzip")),
).json();
const OFF_OR_ON = ["0", "1"];
// The parameters that need no new picture, with their values.
const LOOKS = {
  theme: ["light", "dark"],
  embed: OFF_OR_ON,
  details: OFF_OR_ON,
  play: OFF_OR_ON,
  controls: null,
  ...saved.lists,
};
const savedRoot = document.querySelector(".batchlab");
let latest = saved.replies[0]; // Null once Python has made a picture.
let newestId = 0;

/** The saved reply that some changes lead to, if the file holds it.
 * @param {any} reply @param {import("../connection/client.js").Changes} changes */
function savedAfter(reply, changes) {
  const { overview } = JSON.parse(saved.pictures[reply.picture]).charts ?? {};
  let moved = Object.entries(changes).filter(([name]) => !(name in LOOKS));
  if (JSON.stringify(changes) === JSON.stringify(overview?.whole_run))
    moved = [["window", "whole"]];
  if (changes.axis) moved = moved.filter(([name]) => !["start", "end"].includes(name));
  const wanted = { ...reply.switches, ...Object.fromEntries(moved) };
  return saved.replies.find(({ switches }) =>
    Object.keys({ ...switches, ...wanted }).every((name) => switches[name] === wanted[name]),
  );
}

/** @param {any} reply @param {Record<string, string>} asked */
function withLooks(reply, asked) {
  const state = { ...reply.state, query: { ...reply.state.query }, alerts: [] };
  for (const [name, values] of Object.entries(LOOKS).filter(([each]) => each in asked)) {
    const given = (name in saved.lists && namesIn(asked[name])) || [asked[name]];
    if (asked[name] === null) delete state.query[name];
    else if (!values || given.every((each) => values.includes(each)))
      state.query[name] = asked[name];
    else state.alerts.push(`${name} is '${asked[name]}', but must be ${values.join(" or ")}.`);
  }
  return { ...reply, state, picture: saved.pictures[reply.picture] };
}

/** The looks and the switches are answered from what the file holds, until Python is needed.
 * @param {any} message */
async function answerFor(message) {
  const { kind, query, changes, aside, id } = message;
  if (kind === "python") return saved.python;
  // The Lab's own Python may have moved on to another challenge.
  const { challenge } = exported.state.values;
  if (latest?.switches.challenge) latest = savedAfter(latest, { challenge });
  const ready =
    kind === "show" && changes.reduce((reply, each) => reply && savedAfter(reply, each), latest);
  if (ready) {
    latest = ready;
    return withLooks(ready, Object.assign(Object.fromEntries(query), ...changes));
  }
  const isWanted = () => kind !== "show" || id === newestId;
  try {
    const reply = await exported.python.ask(message, { seconds: MOST_PICTURE_S, isWanted });
    if (reply?.state) latest = null;
    return { ...reply, trace: aside ? undefined : saved.replies[0].trace };
  } catch (error) {
    return {
      error: `The controls need Python, which ${error.message}. The figure still plays as it was saved.`,
    };
  }
}

const localBackend = {
  async send(message) {
    const { kind, id } = message;
    if (kind === "show") newestId = id;
    const reply = await answerFor(message);
    if (reply.error) exported.client.aside &&= !exported.picture.trace; // The trace is still shown.
    localBackend.onmessage({ ...reply, kind, id });
  },
};

const exported = new App(savedRoot, localBackend, document);
reportHeight(savedRoot);
exported.python.addEventListener("loading", ({ detail: isLoading }) =>
  exported.say(
    isLoading && exported.view !== "lab"
      ? "Loading Python to make the controls live. This happens once…"
      : "",
  ),
);
const asked = [...new URLSearchParams(location.search)].filter(
  ([name]) => name in LOOKS || name in latest.state.values,
);
const { play = latest.state.query.play ?? null } = Object.fromEntries(asked);
exported.begin({ ...withLooks(latest, { play }), layout: saved.layout });
// For `batchlab export`, which makes its images from this page.
globalThis.batchlabImages = { svg: () => slideSvg(exported), png: () => slidePng(exported) };
if (asked.length) exported.client.change(Object.fromEntries(asked));
