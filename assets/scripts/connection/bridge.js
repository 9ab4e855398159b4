// A backend over a Panel component's messages. app/panel_app/bridge.py is the other end.
import { inflatingFor } from "./inflating.js";

/** @param {Promise<any>} model The component's @returns {import("./client.js").Backend} */
export function bridgeTo(model) {
  const backend = { send: async (message) => (await model).send_msg(JSON.stringify(message)) };
  const receive = inflatingFor(backend);
  const bytesOf = (base64) => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
  model.then(({ on }) => on("msg:custom", (text) => receive(bytesOf(text))));
  return backend;
}
