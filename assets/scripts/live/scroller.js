// Draws the projector's timeline. Bars come with their age, and slide on until the next ones come.

const AXIS_EM = 1.5;
const LONGEST_COAST_S = 1; // With no news for so long, the picture stands still.

/** Gives a function that takes the projector's view. @param {HTMLCanvasElement} canvas */
export function scroller(canvas) {
  const pen = canvas.getContext("2d");
  let view = null;
  let cameAt = 0;
  let look = null;

  /** What changes only with the theme or the size. */
  function measure() {
    const style = getComputedStyle(canvas);
    const colours = new Map();
    const colour = (/** @type {string} */ role) =>
      colours.get(role) ?? colours.set(role, style.getPropertyValue(`--${role}`)).get(role);
    const [width, height, em] = [
      canvas.clientWidth,
      canvas.clientHeight,
      parseFloat(style.fontSize),
    ];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    const tile = Object.assign(document.createElement("canvas"), { width: 12, height: 12 });
    const hatch = Object.assign(tile.getContext("2d"), {
      lineWidth: 2,
      fillStyle: colour("padding"),
    });
    hatch.fillRect(0, 0, 12, 12);
    hatch.strokeStyle = colour("hatch");
    hatch.stroke(new Path2D("M-3 3l6-6M0 12L12 0M9 15l6-6"));
    look = {
      colour,
      width,
      height,
      em,
      font: style.fontFamily,
      hatch: pen.createPattern(tile, "repeat"),
    };
  }

  /** @param {number} now */
  function draw(now) {
    const { colour, width, height, em, font, hatch } = look;
    const later = Math.min(LONGEST_COAST_S, Math.max(0, now - cameAt) / 1000);
    const left = view.slots.length ? 3.2 * em : 0;
    const perSecond = (width - left) / view.span_s;
    const xOf = (/** @type {number} */ age) => Math.max(left, width - age * perSecond);
    const row = (height - AXIS_EM * em) / view.rows;
    const thick = row * (view.slots.length ? 0.88 : 0.8);
    const letters = Math.min(1.1 * em, thick * 0.8);
    const paint = (fill, x, slot, end) => {
      pen.fillStyle = fill;
      pen.fillRect(x, slot * row + (row - thick) / 2, end - x, thick);
    };
    const write = (role, text, x, y, align) =>
      Object.assign(pen, { fillStyle: colour(role), textAlign: align }).fillText(text, x, y);
    pen.clearRect(0, 0, width, height);
    pen.font = `${Math.min(em, row * 0.9)}px ${font}`;
    for (let slot = 0; slot < view.rows; slot++) {
      paint(colour("idle"), left, slot, width);
      if (left) write("muted", `slot ${slot}`, 0, (slot + 0.5) * row, "left");
    }
    pen.font = `${em}px ${font}`;
    const axis = height - (AXIS_EM * em) / 2;
    write("muted", `${Number(view.span_s.toPrecision(2))} s ago`, left, axis, "left");
    write("ink", "now", width, axis, "right");
    pen.font = `700 ${letters}px ${font}`;
    hatch.setTransform(new DOMMatrix().translate((-now / 1000) * perSecond));
    for (const [slot, start, end, activity, index, name] of view.bars) {
      const [from, to] = [xOf(start + later), end === null ? width : xOf(end + later)];
      const own = colour(`${activity === "prefill" ? "deep" : "request"}-${index}`);
      pen.globalAlpha = activity === "stalled" ? 0.3 : 1;
      paint(activity === "padding" ? hatch : own, from, slot, to);
      const mayBeNamed = activity === "generating" && letters >= 11 && to - from > letters;
      if (mayBeNamed && pen.measureText(name).width + 0.6 * letters < to - from)
        write("on-request", name, from + 0.3 * letters, (slot + 0.5) * row, "left");
    }
    pen.globalAlpha = 1;
    const switched = xOf((view.switch_age_s ?? Infinity) + later);
    if (switched > left) {
      pen.fillStyle = colour("lower");
      pen.fillRect(switched - 1.5, 0, 3, height - AXIS_EM * em);
      pen.font = `700 ${em}px ${font}`;
      if (switched > left + 7 * em && switched < width - 4.5 * em)
        write("lower", "switch", switched, axis, "center");
    }
  }

  requestAnimationFrame(function frame(now) {
    if (view && look) draw(now);
    requestAnimationFrame(frame);
  });
  new ResizeObserver(measure).observe(canvas);
  new MutationObserver(measure).observe(canvas.closest(".batchlab"), {
    attributeFilter: ["data-theme"],
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", measure);
  return (/** @type {any} */ latest) => {
    [view, cameAt] = [latest, performance.now()];
  };
}
