// The server as it is at the playhead: a chip for each request, and the words in each slot.
import { setText } from "../bind.js";
import { addTo, widthIn } from "../figure/measure.js";
import { isQueued, isSeated, rolesAt } from "./script.js";

const GLIDE_MS = 70; // In this time a chip covers about two thirds of the way to its place.
const LEAST_WORDS_EM = 15; // With less room ahead of the playhead, the words go behind it.
const [ROUTER_EM, SEEN_COMING_EM] = [4.2, 5]; // Its width, and how far ahead it shows who is next.
const [MOST_WORDS_EM, MOST_BEHIND_EM] = [34, 13];

/** What a slot says in place of words, longest first. @param {import("./script.js").Role} [role] */
const remarksOn = (role) =>
  ({
    idle: ["idle"],
    prefill: [`reading “${role?.actor.question}”`, "reading its prompt", "reading"],
    recomputing: ["back again: reading it all once more", "reading again"],
    stalled: ["waiting for its turn", "stalled"],
    padding: [
      "finished, but holds its slot until the batch is done",
      "finished: padding",
      "padding",
    ],
  })[role?.state ?? "idle"];

export class Server {
  #chips = [];
  #seats = [];

  /** @param {HTMLElement} layer @param {import("../figure/stage.js").Stage} stage @param {string} side */
  constructor(layer, stage, side) {
    Object.assign(this, { layer, stage, side });
  }

  /** Makes and sizes the elements, for a new picture or a new frame.
   * @param {any} cast */
  load(cast) {
    const { layer, stage } = this;
    const rowAt = (band) => stage.pixelsOf([0, 0, ...band]);
    const middle = ({ y, height }) => y + height / 2;
    const rows = cast?.scripts[this.side].rows.map(rowAt) ?? [];
    this.cast = cast;
    layer.replaceChildren();
    if (!cast) return;
    const { size, least } = stage.scale;
    const isCramped = layer.classList.toggle("cramped", rows[0].height < least - 3);
    this.em = Math.min(1.2 * size, Math.max(least, 0.95 * rows[0].height));
    this.chipSize = Math.min(1.7 * this.em, Math.max(isCramped ? 6 : this.em, rows[0].height));
    this.queueYs = cast.scripts[this.side].queues.map(rowAt).map(middle);
    const { fleet } = stage.picture;
    this.router = fleet && Object.assign(addTo(layer, "router"), { textContent: "router" });
    this.routerY =
      fleet && Math.min(rowAt([0, fleet.router]).y, stage.frame.height - this.chipSize / 2);
    layer.style.cssText = `font-size:${this.em}px;--chip:${this.chipSize}px`;
    this.font = `${this.em}px ${stage.scale.font}`;
    this.#seats = rows.map((row) => {
      const element = addTo(layer, "seat");
      const [earlier, newest, right, wrong] = ["span", "b", "ins", "del"].map((tag) =>
        addTo(element, "", tag),
      );
      return { element, earlier, newest, right, wrong, y: middle(row) };
    });
    this.#chips = cast.actors.map(({ name, colour }, request) => {
      const element = Object.assign(addTo(layer, "chip"), { textContent: name });
      const wanted = widthIn(isCramped ? "" : name, `bold ${this.font}`) + 0.6 * this.em;
      const width = Math.min(6 * this.em, Math.max(this.chipSize, wanted));
      Object.assign(element.dataset, { colour, actor: request });
      element.style.width = `${width}px`;
      return { element, width, now: null };
    });
  }

  /** @param {number} at @param {number} elapsed Since the last frame; Infinity puts all in place. */
  show(at, elapsed) {
    if (!this.cast) return;
    const { width } = this.stage.frame;
    const head = this.stage.across(at) * width;
    const gap = 0.4 * this.em;
    const roles = rolesAt(this.cast, this.side, at);
    const chipOf = (role) => this.#chips[roles.indexOf(role)];
    const seatedX = (chip) => Math.min(head + gap, width - chip.width);

    const places = new Map();
    let tail = 0;
    for (const [replica, y] of this.queueYs.entries()) {
      const queue = roles.filter((role) => isQueued(role) && role.replica === replica);
      const length = queue.reduce((sum, role) => sum + chipOf(role).width + gap / 2, 0);
      const squeeze = Math.min(1, (width - this.chipSize / 2) / length);
      tail = Math.max(0, Math.min(head + gap, width - length));
      for (const role of queue.sort((a, b) => a.place - b.place)) {
        places.set(role, { x: tail, y, opacity: 1 });
        tail += (chipOf(role).width + gap / 2) * squeeze;
      }
    }
    if (this.router) this.#travel(roles, places, at, chipOf);
    for (const role of roles) {
      const [chip, y] = [chipOf(role), this.#seats[role.place]?.y];
      const coming = { x: tail + 5 * this.em, y: this.queueYs[0], opacity: 0 };
      const seated = { x: seatedX(chip), y, opacity: 1 };
      const done = { x: head - 3 * this.em, y, opacity: 0 };
      const place = places.get(role) ?? { coming, done }[role.state] ?? seated;
      glide(chip, { ...place, x: place.x - head }, head, elapsed);
      chip.element.dataset.state = role.state;
    }

    const isBehind = width - head < Math.min(LEAST_WORDS_EM * this.em, 0.48 * width);
    const most = isBehind ? MOST_BEHIND_EM : MOST_WORDS_EM;
    this.layer.classList.toggle("behind", isBehind);
    for (const [slot, seat] of this.#seats.entries()) {
      const role = roles.find((each) => isSeated(each) && each.place === slot);
      const chip = role ? chipOf(role) : { width: 0 };
      const x = isBehind ? Math.min(head, seatedX(chip)) - gap : head + chip.width + 1.5 * gap;
      seat.element.dataset.actor = role ? roles.indexOf(role) : "";
      this.#write(seat, role, Math.min(most * this.em, (isBehind ? x : width - x) - this.em));
      seat.element.style.translate = `calc(${x}px - ${isBehind ? 100 : 0}%) calc(${seat.y}px - 50%)`;
    }
  }

  /** Places those that are on their way: to the router, or from one replica to another.
   * @param {import("./script.js").Role[]} roles @param {Map<any, object>} places
   * @param {number} at @param {(role: any) => {width: number}} chipOf */
  #travel(roles, places, at, chipOf) {
    const { stage, em, routerY } = this;
    const xOf = (time) => stage.across(time) * stage.frame.width;
    const head = xOf(at);
    this.router.style.translate = `calc(${Math.max(head, ROUTER_EM * em)}px - 100%) calc(${routerY}px - 50%)`;
    let tail = Math.max(head, ROUTER_EM * em) + 0.4 * em;
    const coming = roles.filter(({ state, next }) => state === "coming" && next);
    for (const role of coming.sort((a, b) => a.next.at - b.next.at)) {
      const ahead = xOf(role.next.at) - head;
      const x = Math.max(tail, head + ahead);
      places.set(role, { x, y: routerY, opacity: ahead < SEEN_COMING_EM * em ? 0.6 : 0 });
      tail = x + chipOf(role).width + 0.2 * em;
    }
    for (const role of roles.filter(({ state }) => state === "crossing")) {
      const [from, to] = [this.#seats[role.place].y, this.queueYs[role.next.replica]];
      const share = (at - role.since) / (role.next.at - role.since);
      places.set(role, {
        x: head - chipOf(role).width / 2,
        y: from + share * (to - from),
        opacity: 1,
      });
    }
  }

  /** The newest words that fit, or else a remark.
   * @param {any} seat @param {import("./script.js").Role | undefined} role @param {number} room */
  #write({ element, earlier, newest, right, wrong }, role, room) {
    const guessed = [role?.guess?.right, role?.guess?.wrong].map((text) =>
      text ? ` ${text}` : "",
    );
    setText(right, guessed[0]);
    setText(wrong, guessed[1].trim());
    element.classList.toggle("judged", Boolean(role?.guess?.isJudged));
    const fits = (text) =>
      widthIn(text + guessed.join(""), `${role?.state === "padding" ? "bold " : ""}${this.font}`) <=
      room;
    const remarks = remarksOn(role);
    element.dataset.state = role?.state ?? "idle";
    setText(newest, remarks ? "" : role.words.at(-1));
    if (remarks) return setText(earlier, remarks.find(fits) ?? "");
    let first = Math.max(0, role.words.length - 20);
    const cut = () => [...(first ? ["…"] : []), ...role.words.slice(first, -1), ""].join(" ");
    while (first < role.words.length - 1 && !fits(cut() + role.words.at(-1))) first += 1;
    setText(earlier, cut());
  }
}

/** A chip's x counts from the playhead, so that it keeps up with that.
 * @param {any} chip @param {{x: number, y: number, opacity: number}} to
 * @param {number} head @param {number} elapsed */
function glide(chip, to, head, elapsed) {
  const share = 1 - Math.exp(-elapsed / GLIDE_MS);
  chip.now ??= to;
  const [x, y, opacity] = Object.keys(to).map(
    (key) => chip.now[key] + (to[key] - chip.now[key]) * share,
  );
  chip.now = { x, y, opacity };
  chip.element.hidden = opacity < 0.03;
  Object.assign(chip.element.style, { translate: `${head + x}px calc(${y}px - 50%)`, opacity });
}
