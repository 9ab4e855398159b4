// The served page's backend: its session's websocket. app/components/channel.py is the other end.

/** @param {ArrayBuffer} data @returns {Promise<any>} */
const inflated = (data) =>
  new Response(new Response(data).body.pipeThrough(new DecompressionStream("deflate"))).json();

/** @returns {import("./client.js").Backend & {socket: WebSocket, isAdmitted: boolean}} */
export function openSocket() {
  const page = `${location.origin}${location.pathname}`.replace(/^http/, "ws").replace(/\/$/, "");
  const token = document.querySelector("meta[name=token]").content;
  const socket = new WebSocket(`${page}/ws`, ["bokeh", token]);
  socket.binaryType = "arraybuffer";
  // Bokeh says in text that it has admitted the socket. All that follows is binary.
  const admitted = new Promise((resolve) =>
    socket.addEventListener("message", resolve, { once: true }),
  ).then(() => (backend.isAdmitted = true));
  const send = async (message) => {
    await admitted;
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  };
  const backend = { socket, send, isAdmitted: false };
  let inTurn = Promise.resolve();
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") return;
    inTurn = inTurn.then(() => inflated(data).then(backend.onmessage)).catch(reportError);
  };
  return backend;
}
