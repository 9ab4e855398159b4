// Keeps a page of Live filled with what the server sends. app/live/sockets.py is the other end.
import { fill } from "../bind.js";

const SILENCE_MS = 5000; // The server sends every second. After a sleep, a dead socket looks open.
const RETRY_MS = 1000;

/** Gives a function that sends a command.
 * @param {HTMLElement} root @param {string} path @param {(view: any) => void} afterFilling */
export function connect(root, path, afterFilling = () => {}) {
  let socket;
  let timer;

  /** @param {boolean} isOffline */
  function showState(isOffline) {
    root.classList.toggle("offline", isOffline);
    root.querySelector("[data-offline]").hidden = !isOffline;
  }

  /** @param {number} ms */
  function reopenAfter(ms) {
    clearTimeout(timer);
    timer = setTimeout(reopen, ms);
  }

  function reopen() {
    if (socket) Object.assign(socket, { onclose: null, onmessage: null }).close();
    socket = new WebSocket(new URL(path, location.href.replace(/^http/, "ws")));
    reopenAfter(2 * SILENCE_MS);
    socket.onclose = () => {
      showState(true);
      reopenAfter(RETRY_MS * (0.5 + Math.random())); // So that a class does not come all at once.
    };
    socket.onmessage = ({ data }) => {
      const view = JSON.parse(data);
      reopenAfter(SILENCE_MS);
      showState(false);
      (root.closest("[aria-busy]") ?? root.querySelector("[aria-busy]")).ariaBusy = "false";
      fill(root, view);
      if (view.is_shut_out) socket.onclose = null;
      else afterFilling(view);
    };
  }

  reopen();
  document.addEventListener("visibilitychange", () => document.hidden || reopen());
  return (/** @type {string} */ command) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(command);
    else showState(true);
  };
}
