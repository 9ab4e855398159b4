// The entry point of the page's Panel component. It hands its messages to connection/session.js.

/** @param {{model: any}} component */
export function render({ model }) {
  dispatchEvent(new CustomEvent("batchlab-rendered", { detail: model }));
}
