// The entry point of an exported file. Its backend is batchlab's own core, run by Pyodide.
import { App, reportHeight } from "./app.js";

const LOOKS = ["theme", "embed", "controls"];
const RUNTIME_PATIENCE_MS = 90000;

const textOf = (id) => document.getElementById(id).textContent;
const gzipped = new Blob([
  Uint8Array.from(atob(textOf("batchlab-saved")), (byte) => byte.charCodeAt(0)),
]);
const saved = await new Response(
  gzipped.stream().pipeThrough(new DecompressionStream("gzip")),
).json();
const savedRoot = document.querySelector(".batchlab");
let python = null;
let latest = saved.replies[saved.opening.state.values.axis];
let newestId = 0;

async function startPython() {
  const indexURL = new URL(saved.runtime, location.href).href;
  const { loadPyodide } = await import(`${indexURL}pyodide.mjs`);
  const pyodide = await loadPyodide({ indexURL });
  for (const [path, source] of Object.entries(JSON.parse(textOf("batchlab-core")))) {
    pyodide.FS.mkdirTree(`/home/pyodide/${path.replace(/\/[^/]+$/, "")}`);
    pyodide.FS.writeFile(`/home/pyodide/${path}`, source);
  }
  return pyodide.pyimport("batchlab.core.page.standalone").Standalone(saved.packed);
}

async function loadedPython() {
  if (!python) {
    exported.say("Loading Python to make the controls live. This happens once…");
    const late = new Promise((_, reject) => setTimeout(reject, RUNTIME_PATIENCE_MS));
    python = Promise.race([startPython(), late]).finally(() => exported.say(""));
  }
  return python;
}

/** The looks and the axis are answered from what the file holds, until Python is needed.
 * @param {{query: [string, string][], changes: import("./client.js").Changes, id: number}} message */
async function answerFor({ query, changes, id }) {
  const looksOnly = Object.keys(changes).every((name) => LOOKS.includes(name) || name === "axis");
  const ready = saved.replies[changes.axis ?? latest.state.values.axis];
  if (looksOnly && ready && !latest.computed) {
    const looks = Object.entries({ ...Object.fromEntries(query), ...changes }).filter(([name]) =>
      LOOKS.includes(name),
    );
    return {
      ...ready,
      state: { ...ready.state, query: { ...ready.state.query, ...Object.fromEntries(looks) } },
    };
  }
  const core = await loadedPython().catch(() => null);
  if (!core) {
    python = null;
    return {
      error: `The controls need Python, which could not be loaded from ${saved.runtime} (is the network down?). The figure still plays as it was saved.`,
    };
  }
  if (id !== newestId) return {};
  return {
    ...JSON.parse(core.answer(JSON.stringify({ query, changes }))),
    trace: latest.trace,
    computed: true,
  };
}

const localBackend = {
  async send(message) {
    newestId = message.id;
    const reply = await answerFor(message);
    if (reply.state) latest = reply;
    localBackend.onmessage({ ...reply, kind: "show", id: message.id });
  },
};

const exported = new App(savedRoot, localBackend, document);
reportHeight(savedRoot);
exported.begin({ ...latest, layout: saved.opening.layout });
const asked = [...new URLSearchParams(location.search)].filter(
  ([name]) => LOOKS.includes(name) || name in latest.state.values,
);
if (asked.length) exported.client.change(Object.fromEntries(asked));
