// Hides what a timeline has not reached yet, and shows the server in that space.
import { setText } from "../bind.js";
import { addTo } from "../figure/measure.js";
import { Server } from "./server.js";

/** @typedef {{at: number, elapsed: number, isFinished: boolean, frameOf: (side: string) => any}} Moment */

export class Curtain {
  #unready = null;

  /** @param {import("../figure/stage.js").Stage} stage @param {string} side */
  constructor(stage, side) {
    Object.assign(this, { stage, side });
    this.layer = addTo(stage.overlay, "ahead");
    this.cloth = addTo(this.layer, "curtain");
    this.waiting = addTo(this.cloth, "", "span");
    this.server = new Server(addTo(this.layer, "server"), stage, side);
    this.remark = addTo(stage.overlay, "made-up");
    this.layer.hidden = true;
  }

  /** Most pictures are never played, so this one is made ready only when it is. @param {any} picture */
  load(picture) {
    this.#unready = picture;
  }

  #prepare() {
    const { cast, playback } = this.#unready;
    this.#unready = null;
    this.server.load(cast);
    this.layer.classList.toggle("with-cast", Boolean(cast));
    const y = this.stage.picture.fleet?.router ?? (playback.queue[0] + playback.queue[1]) / 2;
    this.waiting.style.top = `${100 * this.stage.down(y)}%`;
  }

  /** @param {Moment} moment */
  show({ at, elapsed, isFinished, frameOf }) {
    if (!isFinished && this.#unready && this.stage.frame) this.#prepare();
    const { cast } = this.server;
    this.layer.hidden = isFinished;
    this.stage.overlay.classList.toggle("midway", !isFinished);
    setText(this.remark, cast && !isFinished && this.side === "a" ? "The words are made up." : "");
    if (isFinished) return;
    const { queue } = frameOf(this.side);
    setText(this.waiting, queue && !cast ? `waiting: ${queue}` : "");
    this.cloth.style.transform = `translateX(${this.stage.across(at) * 100}%)`;
    const [finish] = this.stage.picture.sources.finish?.x ?? [];
    this.layer.classList.toggle("all-done", at >= finish);
    this.server.show(at, elapsed);
  }
}
