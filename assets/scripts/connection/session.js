// The backend under `panel serve app`: the component in the page's Bokeh session.
import { bridgeTo } from "./bridge.js";

/** @param {object} item Bokeh's render item @returns {import("./reconnect.js").Connection} */
export function openSession(item) {
  const admitted = new Promise((resolve) =>
    addEventListener("batchlab-rendered", ({ detail: model }) => resolve(model)),
  );
  // Panel's own script would make this call, but keep to itself that it gave no views.
  const embedded = async () => (await Bokeh.embed.embed_items({}, [item]))[0].roots[0];
  const lost = new Promise((resolve) =>
    embedded().then(({ model }) => model.document.on_event("connection_lost", resolve), resolve),
  );
  return Object.assign(bridgeTo(admitted), { admitted, lost });
}
