// The entry point of the web worker that holds Python. Its first message says what to load.

const MOST_PRINTED = 20000; // Characters, for each message.
const MOST_SILENCE_MS = 8000; // Of a download.
const TICK_MS = 50;
const SIGINT = 2;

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

/** @param {unknown} error */
const fail = (error) => postMessage({ failure: String(error).trim().split("\n").at(-1) });

/** Pyodide would wait for ever for a download that is refused or stalls. A slow one may go on. */
function watchDownloads() {
  const plainFetch = fetch;
  globalThis.fetch = async (...asked) => {
    let timer;
    const write = () => {
      clearTimeout(timer);
      timer = setTimeout(fail, MOST_SILENCE_MS, "no answer");
    };
    write();
    const response = await plainFetch(...asked).catch(fail);
    if (!response?.ok) fail("refused");
    const sink = new WritableStream({ write, close: () => clearTimeout(timer) });
    response.clone().body.pipeTo(sink).catch(fail);
    return response;
  };
}

/** Python polls this for a signal. Shared memory needs headers that an export cannot set. */
const ticks = {
  next: 0,
  get 0() {
    if (Date.now() < this.next) return 0;
    this.next = Date.now() + TICK_MS;
    return SIGINT;
  },
  set 0(_) {},
};

/** @param {{indexURL: string, sources: Record<string, string>, packed: string}} setup */
async function start({ indexURL, sources, packed }) {
  const timer = setTimeout(fail, MOST_SILENCE_MS, "no answer");
  const { loadPyodide } = await import(`${indexURL}pyodide.mjs`);
  clearTimeout(timer);
  watchDownloads();
  // A set of strings then has the same order as in the sandbox of `batchlab grade`.
  const pyodide = await loadPyodide({ indexURL, stdin: () => null, env: { PYTHONHASHSEED: "0" } });
  pyodide.setStdout({ write: passOn });
  pyodide.setStderr({ write: passOn });
  for (const [path, source] of Object.entries(sources)) {
    pyodide.FS.mkdirTree(`/home/pyodide/${path.replace(/\/[^/]+$/, "")}`);
    pyodide.FS.writeFile(`/home/pyodide/${path}`, source);
  }
  const standalone = pyodide.pyimport("batchlab.core.presentation.standalone");
  core = standalone.Standalone(packed);
  standalone.watch_for_endless_loops();
  pyodide.setInterruptBuffer(ticks);
  return "{}";
}

addEventListener("message", async ({ data }) => {
  printed = 0;
  try {
    postMessage({ answer: core ? core.answer_now(data) : await start(data) });
  } catch (error) {
    fail(error);
  }
});
