// Puts Python's replies on the screen. The page, the notebook component and an export all use it.
import { on, setText } from "./bind.js";
import { Client } from "./connection/client.js";
import { showControls, wireControls } from "./controls/controls.js";
import { wireDownloads } from "./sharing/download.js";
import { wireKeys } from "./controls/keys.js";
import { wireLesson } from "./teaching/lesson.js";
import { Menus } from "./controls/menus.js";
import { Editor } from "./editing/editor.js";
import { Overview } from "./figure/overview.js";
import { Player } from "./playback/player.js";
import { wireBefore } from "./figure/before.js";
import { showLooks, wireLooks } from "./controls/looks.js";
import { wirePointer } from "./figure/pointer.js";
import { startQuiz } from "./teaching/quiz.js";
import { Stage } from "./figure/stage.js";
import { wireOwnServer } from "./controls/own_server.js";
import { Lab } from "./lab/lab.js";
import { Python } from "./connection/python.js";
import { Upload } from "./controls/upload.js";

const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** Fires "state" after each reply, "picture" if it brought a new one, "layout" when a new view or
 * scene has been set, and "choice" before a change that Back should undo. */
export class App extends EventTarget {
  /** @type {Map<string, Stage>} */ stages = new Map();
  picture = {};
  state = null;
  player = null;
  #overview = null;
  #waiting = [];
  #onScreen = {}; // The picture's text, and what it was made from.
  #inHand = null; // The slider that was last touched.

  /** @param {HTMLElement} root @param {import("./connection/client.js").Backend} backend @param {EventTarget} keyScope */
  constructor(root, backend, keyScope) {
    super();
    this.root = root;
    this.main = root.querySelector(".view");
    this.client = new Client(backend, {
      reply: (reply) => this.show(reply),
      more: (more) => this.place({ ...this.picture, ...more }),
      busy: (busy) => this.#setBusy(busy),
    });
    for (const wire of [
      wireControls,
      wireLooks,
      wireBefore,
      wirePointer,
      wireLesson,
      wireDownloads,
      wireOwnServer,
    ])
      wire(this);
    wireKeys(this, keyScope);
    this.upload = new Upload(this);
    this.menus = new Menus(this);
    this.editor = new Editor(this);
    this.python = new Python(() => this.client.ask("python"));
    this.lab = new Lab(this);
    root.addEventListener("pointerdown", ({ target }) => {
      this.#inHand = target.closest("input[type=range]");
    });
    for (const type of ["pointermove", "pointerdown", "focusin"])
      on(root, type, ".player", () => this.completed());
    on(root, "click", "[data-theme-switch]", () => {
      const theme =
        (root.dataset.theme || (darkScheme.matches ? "dark" : "light")) === "dark"
          ? "light"
          : "dark";
      this.setTheme(theme);
      this.client.change({ theme });
    });
    darkScheme.addEventListener("change", () => this.#recolour());
  }

  get view() {
    return this.state?.query.view ?? "compare";
  }

  /** Only the app itself has other views to go to. */
  get canNavigate() {
    return this.root.matches(".page:not(.embedded)");
  }

  /** Starts from a reply that came with the page. @param {any} reply */
  begin(reply) {
    const layout = reply.layout.key === this.client.layout ? undefined : reply.layout;
    const query = Object.entries(reply.state.query);
    Object.assign(this.client, { query, pending: [], layout: reply.layout.key, aside: false });
    this.show({ ...reply, layout });
    this.#setBusy(false);
  }

  /** A change that may displace other settings. @param {import("./connection/client.js").Changes} changes */
  choose(changes) {
    this.dispatchEvent(new Event("choice"));
    this.client.change(changes);
  }

  /** @param {any} reply */
  show(reply) {
    const topOfSlider = () => this.#inHand?.getBoundingClientRect().top;
    const top = topOfSlider();
    this.refuse(reply.error ? [reply.error] : reply.state.alerts);
    if (!reply.error) this.#adopt(reply);
    if (!this.state) return;
    showControls(this);
    this.#overview?.load(this.picture.charts?.overview);
    // On a phone, text above a slider may change its height. The slider must stay under the finger.
    if (this.#inHand?.isConnected && this.root.clientWidth < 640) scrollBy(0, topOfSlider() - top);
    this.dispatchEvent(new Event("state"));
    if (reply.layout) this.dispatchEvent(new Event("layout"));
  }

  /** @param {any} reply */
  #adopt({ state, layout, picture, trace }) {
    this.state = state;
    this.root.classList.toggle("embedded", state.query.embed === "1");
    if (!("theme" in this.client.changes)) this.setTheme(state.query.theme);
    if (layout) this.#setLayout(layout);
    // A new theme or a refused entry brings the same picture, and then the playhead stays too.
    const subject = JSON.stringify([state.values, trace]);
    const isSameSubject = subject === this.#onScreen.subject && !layout;
    if (isSameSubject && picture === this.#onScreen.picture) return this.place();
    const isCompletion = isSameSubject && this.picture.is_still;
    this.#onScreen = { subject, picture };
    this.place({ ...JSON.parse(picture), trace: trace && { ...trace, cut: state.cut } });
    this.player?.load(this.picture, isCompletion);
    if (!isCompletion) this.dispatchEvent(new Event("picture"));
  }

  /** @param {string | undefined} theme */
  setTheme(theme = "") {
    if (this.root.dataset.theme === theme) return;
    this.root.dataset.theme = theme;
    this.#recolour();
  }

  #recolour() {
    for (const stage of this.stages.values()) stage.applyTheme();
  }

  /** @param {string[]} sentences @param {boolean} offerColumns Whether a file's columns may cure it */
  refuse(sentences, offerColumns = false) {
    this.root.querySelector(".notices [data-columns]")?.toggleAttribute("hidden", !offerColumns);
    const alert = this.root.querySelector("[role=alert]");
    alert.hidden = !sentences.length;
    setText(alert, sentences.join("\n"));
  }

  /** @param {string} sentence */
  say(sentence) {
    setText(this.root.querySelector("[data-status]"), sentence);
  }

  /** Resolves once no picture is being waited for. */
  async settled() {
    while (this.main.ariaBusy === "true")
      await new Promise((resolve) => this.#waiting.push(resolve));
  }

  /** A slider's picture comes still. This adds what playback and the pointer need. */
  async completed() {
    await this.settled();
    if (this.picture.is_still && !this.client.pending.length) this.client.complete();
    await this.settled();
  }

  remove() {
    this.player?.pause();
    for (const stage of this.stages.values()) stage.remove();
    this.stages = new Map();
  }

  /** @param {boolean} busy */
  #setBusy(busy) {
    this.main.ariaBusy = String(busy);
    if (!busy) for (const resolve of this.#waiting.splice(0)) resolve();
  }

  /** @param {{html: string, figures: Record<string, string>}} layout */
  #setLayout({ html, figures }) {
    this.remove();
    this.main.innerHTML = html; // From our templates. Users' text only ever goes through `fill`.
    for (const host of this.main.querySelectorAll("[data-figure]")) {
      this.stages.set(host.dataset.chart, new Stage(host, figures[host.dataset.figure]));
    }
    const [player, overview, quiz] = [".player", ".overview", ".quiz"].map((part) =>
      this.main.querySelector(part),
    );
    this.player = player && new Player(player, this);
    this.#overview = overview && new Overview(overview, this.stages.get("overview"), this.client);
    if (quiz) startQuiz(quiz);
  }

  /** @param {number} at */
  async stepsNear(at) {
    await this.settled();
    try {
      return JSON.parse((await this.client.ask("steps", { at })).steps);
    } catch (error) {
      this.refuse([error.message]);
    }
  }

  /** With no new picture, the present one is placed as the query now asks. @param {any} picture */
  place(picture = this.picture) {
    this.picture = picture;
    showLooks(this);
    for (const [name, stage] of this.stages) stage.show(picture.charts?.[name]);
  }
}

/** Tells a page that frames this one how tall to make the frame. @param {HTMLElement} root */
export function reportHeight(root) {
  if (parent === window) return;
  root.classList.add("framed");
  new ResizeObserver(() =>
    parent.postMessage({ batchlabHeight: Math.ceil(root.getBoundingClientRect().height) }, "*"),
  ).observe(root);
}
