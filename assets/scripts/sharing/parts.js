// Share's boxes for the parts of an embedded figure, and its preview.
import { on } from "../bind.js";
import { namesIn } from "../connection/client.js";

const OF_THE_TIMELINES = ["player", "strips", "key"]; // These say nothing without them.

export class Parts {
  /** What the author has changed. @type {import("../connection/client.js").Changes} */
  changes = {};

  /** @param {HTMLDetailsElement} element @param {() => void} onChange */
  constructor(element, onChange) {
    this.element = element;
    element.addEventListener("toggle", onChange);
    on(element, "change", "input", (box) => {
      const boxOf = (part) => element.querySelector(`[data-shows=${part}]`);
      if (box.checked && OF_THE_TIMELINES.includes(box.dataset.shows))
        boxOf("timelines").checked = true;
      if (!boxOf("timelines").checked)
        for (const part of OF_THE_TIMELINES) boxOf(part).checked = false;
      const shown = this.#boxes("shows").filter((each) => each.checked);
      if (!shown.length)
        box.checked = true; // A figure needs something to show.
      else if (box.dataset.shows)
        this.changes.show = shown.map((each) => each.dataset.shows).join();
      else if (box.dataset.with === "play") this.changes.play = box.checked ? "1" : null;
      else this.changes.controls = box.checked ? this.ownControls : "none";
      onChange();
    });
  }

  /** @param {string} kind @returns {HTMLInputElement[]} */
  #boxes(kind) {
    return [...this.element.querySelectorAll(`[data-${kind}]`)];
  }

  /** Starts from what the page shows. @param {import("../connection/client.js").Changes} query */
  reset({ show, details, controls = null, play }) {
    this.changes = {};
    this.ownControls = controls === "none" ? null : controls;
    for (const box of this.#boxes("shows")) {
      const part = box.dataset.shows;
      box.checked = namesIn(show)?.includes(part) ?? (part !== "strips" || details === "1");
    }
    const [sliders, plays] = this.#boxes("with");
    [sliders.checked, plays.checked] = [controls !== "none", play === "1"];
  }

  /** A preview is a visitor of its own, so it is there only while it can be seen. @param {string | null} address */
  preview(address) {
    const frame = this.element.querySelector("[data-preview]");
    const { history, document: page } = frame.contentWindow ?? {};
    if (!address || !this.element.open)
      frame.replaceWith(Object.assign(frame.cloneNode(), { src: "about:blank" }));
    else if (page.querySelector(".player") && this.played === this.changes.play) {
      history.replaceState(null, "", address);
      frame.contentWindow.dispatchEvent(new Event("popstate"));
    } else frame.contentWindow.location.replace(address);
    this.played = this.changes.play;
  }
}
