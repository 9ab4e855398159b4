// One figure in the page: it fits a picture to its host and the theme, and knows what lies where.
import { dotSize, thatFit, ticksThatFit, timesThatFit } from "./fitting.js";
import { widthIn } from "./measure.js";
import { Plot } from "./plot.js";

/** @typedef {{box: number[], tip?: string, request?: number, go?: Record<string, string>}} Spot */

/** @param {any} lane A `LanePlot` of core/presentation/messages.py @param {number} row
 * @returns {Partial<Spot>} */
function stepSpot({ steps, side }, row) {
  const at = (field) => steps[field][row];
  const text = (number) => number.toLocaleString("en", { maximumFractionDigits: 1 });
  const bound = ["memory", "compute", "overhead"][at("bound")];
  const replica = steps.replica && String(at("replica"));
  const lines = [
    `Step ${text(at("step"))}${replica ? ` of replica ${replica}` : ""}`,
    `Tokens: ${text(at("tokens"))}, in ${at("ms").toFixed(1)} ms, ${bound}-bound`,
    `KV blocks: ${text(at("held"))} held, ${text(at("filled"))} filled`,
  ];
  const go = {
    view: "inspect",
    policy: side,
    ...(replica && { replica }),
    step: String(at("step")),
  };
  return { tip: lines.join("\n"), go };
}

/** @param {any} grid A `Grid` of core/presentation/messages.py @returns {Spot[]} */
const cellSpots = ({ columns, rows, name, texts }) =>
  columns.flatMap((column, across) =>
    rows.map((row, up) => ({
      box: [column.at, column.at + 1, row.at, row.at + 1],
      tip: `${name} ${texts[across][up]}\n${column.name}, ${row.name}`,
      go: { ...row.go, ...column.go },
      chosen: column.chosen && row.chosen,
    })),
  );

/** Fires "placed" once its `frame` is known, and whenever that or the picture has changed. */
export class Stage extends EventTarget {
  /** @type {Plot | null} */ #plot = null;
  #sizes = ""; // What the plot was last given of them.
  #resizes = new ResizeObserver(() => this.refit());
  #measured = null; // Reading styles makes the browser lay the page out, so it is done seldom.
  /** Covers the plot's frame, for the playhead and the pointer. */
  overlay = Object.assign(document.createElement("div"), { className: "overlay" });
  picture = null;
  frame = null; // The overlay's place and size in the host, in pixels.
  heldAxis = null; // While something is dragged along it, the x axis must not change.

  /** @param {HTMLElement} host @param {string} figure Bokeh's JSON for it */
  constructor(host, figure) {
    super();
    this.host = host;
    this.figure = figure;
    host.append(this.overlay);
  }

  /** The figure is embedded when it first has something to show. @param {any} picture */
  show(picture) {
    this.picture = picture?.x ? picture : null;
    if (picture?.grid && !picture.spots.length) picture.spots = cellSpots(picture.grid);
    if (this.picture && this.heldAxis) this.picture = { ...picture, x: this.heldAxis };
    this.host.classList.toggle("blank", !this.picture);
    if (this.picture) this.ready ??= this.#embed();
    this.draw();
  }

  async #embed() {
    this.#plot = await Plot.in(this.host, this.figure);
    this.#plot.onPaint = (frame) => this.#placeOverlay(frame);
    this.#resizes.observe(this.host);
    this.applyTheme();
    this.draw();
    this.#plot.repaint();
  }

  applyTheme() {
    const style = getComputedStyle(this.overlay);
    this.#plot?.setRoles((role) => style.getPropertyValue(`--${role}`).trim() || undefined);
  }

  /** The y axis's range. A timeline is cut off below the strips that the page shows. */
  get #heights() {
    const { floors, y } = this.picture;
    const strips = this.host.closest("[data-strips]")?.dataset.strips;
    return [floors?.[strips] ?? y.range[0], y.range[1]];
  }

  /** After a change of the host's size or styles. */
  refit() {
    this.#measured = null;
    this.draw();
  }

  #measure() {
    const style = getComputedStyle(this.overlay);
    return {
      size: parseFloat(style.fontSize),
      least: parseFloat(style.getPropertyValue("--least-type")),
      font: style.fontFamily,
      width: this.host.clientWidth,
      height: this.host.clientHeight,
      hasAxis: !style.getPropertyValue("--no-x-axis"),
      headroom: Number(style.getPropertyValue("--headroom")),
    };
  }

  /** What the host's size and styles ask of the figure. */
  #layout() {
    this.#measured ??= this.#measure();
    const { size, font, width, hasAxis, headroom } = this.#measured;
    const isNarrow = width < 520;
    const hasStrips = this.#heights[0] < this.picture.floors?.none;
    const has = { peaks: hasStrips && !isNarrow, x: hasAxis };
    // On a phone, a replica's job goes under its name.
    const wrapped = (name) => (isNarrow ? name.replace(": ", "\n") : name);
    const [name] = wrapped(this.picture.longest_name ?? "").split("\n");
    const forNames = widthIn(name, `${size}px ${font}`) + size;
    return {
      size,
      has,
      wrapped,
      "left-border": Math.round(Math.max(forNames, (isNarrow && !hasStrips ? 4.2 : 5.8) * size)),
      "right-border": has.peaks ? Math.round(6.3 * size) : 6,
      "top-border": 2 + Math.round(headroom * size),
    };
  }

  /** Pixels for each unit, as they will be once it is painted. @returns {import("./fitting.js").Scale} */
  get scale() {
    const { size, has, ...border } = this.#layout();
    const [[x0, x1], [y0, y1]] = [this.picture.x.range, this.#heights];
    const width = this.#measured.width - border["left-border"] - border["right-border"];
    const height = this.#measured.height - border["top-border"] - (has.x ? 1.7 * size : 0);
    const { least, font } = this.#measured;
    return { perX: width / (x1 - x0), perY: height / (y1 - y0), size, least, font };
  }

  draw() {
    if (!this.#plot || !this.picture) return;
    const { picture, scale } = this;
    const { size, has, wrapped, ...borders } = this.#layout();
    const marks = {
      token: dotSize(picture, scale),
      dot: 0.58 * size,
      mark: 0.75 * size,
      ring: 1.1 * size,
    };
    const sizes = { ...borders, ...marks, font: scale.font, size: `${size}px` };
    if (this.#sizes !== JSON.stringify(sizes)) this.#plot.setRoles((role) => sizes[role]);
    this.#sizes = JSON.stringify(sizes);
    const axes = { ...picture, y: { ...picture.y, range: this.#heights } };
    const isTimeline = Boolean(picture.peaks);
    if (isTimeline) {
      axes.x = { ...picture.x, ticks: timesThatFit(picture.x.ticks, scale) };
      for (const name of ["y", "peaks"]) {
        const ticks = picture[name].ticks.map(([at, text]) => [at, wrapped(text)]);
        axes[name] = { ...axes[name], ticks: ticksThatFit(ticks, scale) };
      }
    }
    for (const name of ["x", "y", "peaks"].filter((axis) => picture[axis]))
      this.#plot.setAxis(name, axes[name], has[name]);
    const isCutOff = (columns) => columns?.top?.every((top) => top <= this.#heights[0]);
    this.#plot.setSources((name) =>
      isCutOff(picture.sources[name]) ? undefined : thatFit(name, picture, scale),
    );
    if (this.frame) this.dispatchEvent(new Event("placed"));
  }

  /** @param {{left: number, top: number, width: number, height: number}} frame */
  #placeOverlay({ left, top, width, height }) {
    this.host.dataset.paints = Number(this.host.dataset.paints ?? 0) + 1;
    const place = `left: ${left}px; top: ${top}px; width: ${width}px; height: ${height}px;`;
    if (this.overlay.style.cssText === place) return;
    this.frame = { left, top, width, height, right: this.host.clientWidth - left - width };
    this.overlay.style.cssText = place;
    if (this.picture) this.dispatchEvent(new Event("placed"));
  }

  /** How far across the frame a place on the x axis is, from 0 to 1. @param {number} x */
  across(x) {
    const [low, high] = this.picture.x.range;
    return (x - low) / (high - low);
  }

  /** The pointer's place in the picture's own units. @param {MouseEvent} event */
  locate(event) {
    const frame = this.overlay.getBoundingClientRect();
    const [[x0, x1], [y0, y1]] = [this.picture.x.range, this.#heights];
    const [perX, perY] = [(x1 - x0) / frame.width, (y1 - y0) / frame.height];
    const [x, y] = [
      x0 + (event.clientX - frame.left) * perX,
      y1 - (event.clientY - frame.top) * perY,
    ];
    return { x, y, perX, perY };
  }

  /** The mark or the boxes under the pointer, or else the nearest dot.
   * @param {MouseEvent} event @param {number} reached Where what is shown ends @returns {Spot[]} */
  spotsAt(event, reached) {
    if (!this.picture) return [];
    const { x, y, perX, perY } = this.locate(event);
    const { steps, fleet } = this.picture;
    const spots = this.picture.spots.filter(({ box }) => box[0] <= reached);
    const distance = ({ box }) => Math.hypot((box[0] - x) / perX, (box[2] - y) / perY);
    const dots = spots.filter((spot) => spot.box[0] === spot.box[1] && distance(spot) < 24);
    const [dot] = dots.sort((a, b) => distance(a) - distance(b));
    if (dot && distance(dot) < 0.75 * this.#measured?.size) return [dot];
    const under = spots.filter(({ box: [l, r, b, t] }) => l <= x && x < r && b <= y && y <= t);
    const replica = fleet?.bands.findIndex(([bottom, top]) => bottom <= y && y <= top);
    const row = steps?.left.findIndex(
      (left, index) => left <= x && x < steps.right[index] && steps.replica?.[index] === replica,
    );
    if (row >= 0) under.push(stepSpot(this.picture, row));
    return under.length || !dot ? under : [dot];
  }

  /** How far down the frame a place on the y axis is, from 0 to 1. @param {number} y */
  down(y) {
    const [low, high] = this.#heights;
    return (high - y) / (high - low);
  }

  /** A box of the picture, in pixels from the frame's corner. @param {number[]} box */
  pixelsOf([left, right, bottom, top]) {
    const { width, height } = this.frame;
    const [x, y] = [this.across(left) * width, this.down(top) * height];
    return { x, y, width: this.across(right) * width - x, height: this.down(bottom) * height - y };
  }

  /** Where a spot's middle is on the screen. @param {Spot} spot */
  placeOf({ box: [left, right, bottom, top] }) {
    const { x, y, width, height } = this.overlay.getBoundingClientRect();
    return [
      x + this.across((left + right) / 2) * width,
      y + this.down((bottom + top) / 2) * height,
    ];
  }

  /** Outlines some of the spots. @param {(spot: Spot) => boolean} isLit */
  light(isLit) {
    const lit = this.picture?.spots.filter(isLit);
    const [left, right, bottom, top] = [0, 1, 2, 3].map((edge) => lit?.map(({ box }) => box[edge]));
    this.#plot?.setSource("lit", lit?.length ? { left, right, bottom, top } : undefined);
  }

  /** For a stage with the SVG backend. @returns {Promise<SVGElement>} */
  async toSvg() {
    await this.ready;
    return this.#plot.toSvg();
  }

  async remove() {
    await this.ready;
    this.#resizes.disconnect();
    this.#plot?.release();
    this.#plot = null;
  }
}
