// The entry point of `Visualiser`. It keeps to its own element, and never touches the address bar.
import { App } from "../app.js";
import { bridgeTo } from "../connection/bridge.js";

/** @param {{model: any, el: HTMLElement}} component */
export function render({ model, el }) {
  let app;
  const open = () => {
    const { frame, reply } = JSON.parse(model.opening);
    if (!app) {
      el.innerHTML = frame;
      app = new App(el.firstElementChild, bridgeTo(Promise.resolve(model)), el);
    }
    app.begin(reply);
  };
  model.on("after_render", open);
  model.on("opening", open);
  model.on("remove", () => app?.remove());
}
