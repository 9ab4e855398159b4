// Playback's clock and controls. It only moves things over a finished picture, so nothing is
// repainted or asked for.
import { isInSight, setText } from "../bind.js";
import { Curtain } from "./curtain.js";
import { followersIn } from "./followers.js";

const WAIT_FOR_WHOLE_MS = 250; // Then a still picture plays as it is, and its requests join in later.
const SHARE_IN_VIEW = 0.7; // Of the player, or of the screen if that is smaller.
const EVERY_TWENTIETH = Array.from({ length: 21 }, (_, index) => index / 20);

const prefersStillness = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

/** The time at a place on the axis. @param {number[][]} clock @param {number} at */
function timeAt(clock, at) {
  const next = Math.max(
    1,
    clock.findIndex(([place]) => place >= at),
  );
  const [[from, earlier], [to, later]] = clock.slice(next - 1);
  return earlier + ((at - from) * (later - earlier)) / (to - from);
}

export class Player {
  #picture;
  #closeUp = null; // Every step near the playhead, where the playback has only some.
  #app;
  #followers;
  #nudging = Promise.resolve();
  #frame = null;
  #watcher = null; // It starts a replay that waits to be seen.
  #switched = null; // Where the last change of unit took the playhead, so that it can go back.
  at = 0;

  /** @param {HTMLElement} element @param {import("../app.js").App} app */
  constructor(element, app) {
    const { stages } = app;
    this.element = element;
    this.#app = app;
    this.#followers = followersIn(element);
    const find = (selector) => element.querySelector(selector);
    const parts = ["play", "scrub", "clock", "speed", "spoken"].map((name) =>
      find(`[data-${name}]`),
    );
    [this.button, this.scrub, this.clock, this.speed, this.spoken] = parts;
    const sides = ["a", "b"].filter((side) => stages.has(side));
    this.lanes = sides.map((side) => new Curtain(stages.get(side), side));
    for (const lane of this.lanes) lane.stage.addEventListener("placed", () => this.#refit(lane));
    this.button.onclick = () => this.toggle();
    this.scrub.oninput = () => this.seek(this.scrub.valueAsNumber);
    this.scrub.onkeydown = (event) => {
      const by = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
      if (!by) return;
      event.preventDefault();
      this.nudge(by);
    };
    for (const button of element.querySelectorAll("[data-nudge]")) {
      button.onclick = () => this.nudge(Number(button.dataset.nudge));
    }
  }

  get #playback() {
    return this.#picture.playback;
  }

  /** A new picture opens finished, unless it arrives in mid-play or only has another unit.
   * @param {any} picture @param {boolean} isCompletion Whether it is the whole of the still one */
  load(picture, isCompletion) {
    const { start, end, unit, opens_at } = picture.playback;
    const isSwitched = this.#picture && unit !== this.#playback.unit && !this.isFinished;
    const at = isSwitched ? this.#placeIn(picture.playback) : this.at;
    this.#switched = isSwitched ? { from: this.at, to: at } : null;
    this.#picture = picture;
    this.#closeUp = null;
    Object.assign(this.scrub, { min: start, max: end });
    for (const lane of this.lanes) lane.load(picture);
    this.#move(this.#frame || isSwitched || isCompletion ? at : (opens_at ?? end));
  }

  /** The playhead's place on the other axis. One time is a different step on each side, so it goes
   * by the lower side for as long as that is on show and has steps to come. @param {any} other */
  #placeIn(other) {
    if (this.#switched?.to === this.at) return this.#switched.from;
    const stepsOf = (side) => this.moment.frameOf(side).steps;
    const isRunning = stepsOf("b") < this.#playback.frames.b.steps.at(-1);
    const side = isRunning && isInSight(this.element.querySelector(".lane.b")) ? "b" : "a";
    const { at, steps } = other.frames[side];
    return at[steps.findIndex((count) => count >= stepsOf(side))] ?? other.end;
  }

  /** The scrubber lies along the time axis. @param {Curtain} lane */
  #refit(lane) {
    const { frame, picture } = lane.stage;
    if (!frame.width || picture.spots !== this.#picture?.charts[lane.side].spots) return;
    const { x, width } = lane.stage.pixelsOf([this.#playback.start, this.#playback.end, 0, 0]);
    const { style } = this.scrub.parentNode;
    style.setProperty("--axis-left", `${Math.round(frame.left + x)}px`);
    style.setProperty("--axis-right", `${Math.round(frame.right + frame.width - x - width)}px`);
    lane.load(this.#picture);
    lane.show(this.moment);
  }

  /** On a phone the picture may lie below the text, and would be over before anyone got there.
   * Whoever plays or seeks meanwhile has taken over. */
  playOnceSeen() {
    this.#watcher?.disconnect();
    if (prefersStillness()) return;
    const onScroll = async (entries) => {
      const { intersectionRect: seen, boundingClientRect: whole } = entries.at(-1);
      const most = Math.min(whole.height, innerHeight, screen.availHeight);
      if (seen.height <= SHARE_IN_VIEW * most) return;
      this.#watcher.disconnect();
      await Promise.all(this.lanes.map(({ stage }) => stage.ready));
      const isHeldBack = this.element.closest(".held-back");
      if (this.element.isConnected && !this.isPlaying && !isHeldBack) this.toggle();
    };
    this.#watcher = new IntersectionObserver(onScroll, { threshold: EVERY_TWENTIETH });
    this.#watcher.observe(this.element);
  }

  async toggle() {
    this.#watcher?.disconnect();
    const patience = new Promise((resolve) => setTimeout(resolve, WAIT_FOR_WHOLE_MS));
    if (!this.#frame) await Promise.race([this.#app.completed(), patience]);
    if (this.#frame) return this.pause();
    if (this.isFinished || this.at === this.#playback.opens_at) this.#move(this.#playback.start);
    this.#name("Pause");
    let last = performance.now();
    const advance = (now) => {
      const { start, end, seconds } = this.#playback;
      const passed = Math.min(250, Math.max(0, now - last)) / 1000; // A hidden tab must not skip.
      this.#move(this.at + ((end - start) / seconds) * passed * this.speed.value, 1000 * passed);
      last = now;
      if (this.at >= end) this.pause();
      else this.#frame = requestAnimationFrame(advance);
    };
    this.#frame = requestAnimationFrame(advance);
  }

  pause() {
    this.#watcher?.disconnect();
    if (!this.#frame) return;
    cancelAnimationFrame(this.#frame);
    const { at } = this.moment;
    this.#frame = null;
    this.#name("Play");
    this.#move(at); // Whatever is on its way arrives, so that the picture is exact.
  }

  get isPlaying() {
    return Boolean(this.#frame);
  }

  /** @param {string} action */
  #name(action) {
    this.button.ariaLabel = this.button.lastElementChild.textContent = action;
  }

  /** @param {number} at */
  seek(at) {
    this.pause();
    this.#move(at);
  }

  get isFinished() {
    return this.at >= this.#playback.end;
  }

  /** To the next step's edge, or the last. Quick presses take turns. @param {number} by */
  nudge(by) {
    this.pause();
    this.#nudging = this.#nudging.then(() => this.#step(by));
  }

  /** @param {number} by */
  async #step(by) {
    await this.#app.completed();
    const playback = this.#playback;
    const next = ({ stops }) =>
      by > 0 ? stops.find((at) => at > this.at) : stops.findLast((at) => at < this.at);
    if (next(playback) === undefined) return;
    if (!this.#finest.every_step || next(this.#finest) === undefined) {
      const closeUp = await this.#app.stepsNear(this.at);
      if (playback !== this.#playback) return;
      this.#closeUp = closeUp;
    }
    this.seek(next(this.#finest) ?? this.at);
    const told = this.element.querySelectorAll(".lane-head :is(h2, dl), .threads > li");
    const heads = [...told].map((part) => part.textContent);
    setText(this.spoken, [this.clock.textContent, ...heads].join(". "));
  }

  get #finest() {
    const closeUp = this.#closeUp;
    return closeUp?.start <= this.at && this.at <= closeUp.end ? closeUp : this.#playback;
  }

  /** With reduced motion, playback jumps from step to step. @returns {import("./curtain.js").Moment} */
  get moment() {
    const { frames, stops } = this.#finest;
    const jumps = this.#frame && prefersStillness();
    const at = jumps ? stops.findLast((stop) => stop <= this.at) : this.at;
    const isKnown = this.isFinished || !this.#picture.is_still; // That has only its ends' frames.
    const frameOf = (side) => {
      const row = frames[side].at.findLastIndex((from) => from <= at);
      return Object.fromEntries(
        Object.entries(frames[side]).map(([name, all]) => [name, isKnown ? all[row] : ""]),
      );
    };
    return { at, elapsed: Infinity, isFinished: this.isFinished, frameOf };
  }

  /** @param {number} to @param {number} elapsed The milliseconds since the frame before */
  #move(to, elapsed = Infinity) {
    const { start, end } = this.#playback;
    this.at = to >= end - 1e-6 ? end : Math.max(start, to);
    const moment = { ...this.moment, ...(prefersStillness() ? {} : { elapsed }) };
    setText(this.clock, this.#clockText(moment.at));
    this.scrub.value = moment.at;
    this.scrub.ariaValueText = this.clock.textContent;
    this.element.classList.toggle("midway", !moment.isFinished);
    for (const lane of this.lanes) lane.show(moment);
    for (const follow of this.#followers) follow(this.#picture, moment);
  }

  /** @param {number} at */
  #clockText(at) {
    const { clock, unit } = this.#playback;
    const whole = (value) => value.toLocaleString("en", { maximumFractionDigits: 0 });
    if (unit === "steps") return `step ${whole(Math.floor(at))}`;
    const ms = timeAt(this.#finest.clock, at);
    if (clock.at(-1)[1] - clock[0][1] < 20000) return `${whole(ms)} ms`;
    return `${(ms / 1000).toFixed(this.#finest === this.#closeUp ? 3 : 1)} s`;
  }
}
