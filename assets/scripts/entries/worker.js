// The entry point of the web worker that holds Python. Its first message says what to load.

const MOST_PRINTED = 20000; // Characters, for each message.

const decoder = new TextDecoder();
let core = null;
let printed = 0;

/** @param {Uint8Array} bytes */
function passOn(bytes) {
  if (printed <= MOST_PRINTED) {
    const text = decoder.decode(bytes, { stream: true }).slice(0, MOST_PRINTED + 1 - printed);
    printed += text.length;
    postMessage({
      print: printed > MOST_PRINTED ? `${text}\n… and more, which is left out.` : text,
    });
  }
  return bytes.length;
}

/** @param {{indexURL: string, sources: Record<string, string>, packed: string}} setup */
async function start({ indexURL, sources, packed }) {
  const { loadPyodide } = await import(`${indexURL}pyodide.mjs`);
  // A set of strings then has the same order as in the sandbox of `batchlab grade`.
  const pyodide = await loadPyodide({ indexURL, stdin: () => null, env: { PYTHONHASHSEED: "0" } });
  pyodide.setStdout({ write: passOn });
  pyodide.setStderr({ write: passOn });
  for (const [path, source] of Object.entries(sources)) {
    pyodide.FS.mkdirTree(`/home/pyodide/${path.replace(/\/[^/]+$/, "")}`);
    pyodide.FS.writeFile(`/home/pyodide/${path}`, source);
  }
  core = pyodide.pyimport("batchlab.core.presentation.standalone").Standalone(packed);
  return "{}";
}

addEventListener("message", async ({ data }) => {
  printed = 0;
  try {
    postMessage({ answer: core ? core.answer_now(data) : await start(data) });
  } catch (error) {
    postMessage({ failure: String(error).trim().split("\n").at(-1) });
  }
});
