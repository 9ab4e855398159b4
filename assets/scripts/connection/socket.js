// The backend under `batchlab serve`: a websocket. app/server/handlers.py is the other end.
import { inflatingFor } from "./inflating.js";

/** @returns {import("./reconnect.js").Connection} */
export function openSocket() {
  const socket = new WebSocket(new URL("ws", location.href.replace(/^http/, "ws")));
  const bokeh = document.querySelector("[data-bokeh]");
  const admitted = new Promise((resolve) => (socket.onopen = resolve));
  const lost = new Promise((resolve) => {
    socket.onclose = resolve;
    bokeh.addEventListener("error", resolve);
    if (bokeh.dataset.failed) resolve();
  });
  const send = async (message) => {
    await admitted;
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  };
  const backend = { send, admitted, lost };
  const receive = inflatingFor(backend);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => receive(data);
  return backend;
}
