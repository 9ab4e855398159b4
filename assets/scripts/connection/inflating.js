// A server deflates its replies, whatever carries them, since a class shares one Wi-Fi.

/** @param {BufferSource} data @returns {Promise<any>} */
const inflated = (data) =>
  new Response(new Response(data).body.pipeThrough(new DecompressionStream("deflate"))).json();

/** A function that takes each reply's bytes, and passes the replies on in that order.
 * @param {import("./client.js").Backend} backend @returns {(data: BufferSource) => void} */
export function inflatingFor(backend) {
  let inTurn = Promise.resolve();
  return (data) => {
    inTurn = inTurn.then(() => inflated(data).then(backend.onmessage)).catch(reportError);
  };
}
