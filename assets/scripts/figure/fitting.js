// Names, token dots and step lines are drawn only while a timeline has room for them.

/** @typedef {Record<string, any[]>} Columns */
/** @typedef {{perX: number, perY: number, size: number, least: number, font: string}} Scale
 * Pixels a unit, and the type, with the least size that may be used */

/** @param {string} source @param {any} picture @param {Scale} scale @returns {Columns | undefined} */
export function thatFit(source, picture, scale) {
  const columns = picture.sources[source];
  if (!columns) return undefined;
  if (source.endsWith("names")) return namesThatFit(columns, scale);
  if (source === "hits" || source === "misses") return tagsThatFit(columns, scale);
  if (source === "band_lines") return picture.step_length * scale.perX > 4 ? columns : undefined;
  if (source === "tokens" || source === "rejected")
    return hasRoomForDots(picture, scale) ? columns : undefined;
  if (source === "rejected_share") return hasRoomForDots(picture, scale) ? undefined : columns;
  if (source !== "step_lines") return columns;
  const stepWidth = ((columns.x.at(-1) - columns.x[0]) / columns.x.length) * scale.perX;
  return stepWidth > 4 ? columns : undefined;
}

/** Of two names on a timeline's side that would overprint, the later gives way.
 * @param {[number, string][]} ticks @param {Scale} scale */
export function ticksThatFit(ticks, { perY, size }) {
  const reach = (name) => size * (name.includes("\n") ? 1.05 : 0.45);
  const kept = [];
  for (const [at, name] of ticks) {
    const isClear = ([other, text]) => Math.abs(at - other) * perY >= reach(name) + reach(text);
    if (kept.every(isClear)) kept.push([at, name]);
  }
  return kept;
}

/** Every second time, if the first two would crowd. Bokeh would leave out some here and there.
 * @param {[number, string][]} ticks @param {Scale} scale */
export function timesThatFit(ticks, scale) {
  if (ticks.length < 4) return ticks;
  const needed = 0.55 * scale.size * ticks.at(-1)[1].length + 12;
  if ((ticks[1][0] - ticks[0][0]) * scale.perX >= needed) return ticks;
  return timesThatFit(
    ticks.filter((_, index) => index % 2 === 0),
    scale,
  );
}

/** @param {any} picture @param {Scale} scale */
export function hasRoomForDots(picture, scale) {
  const [{ sources, step_length }, { perX, perY, size }] = [picture, scale];
  const rowHeight = sources.tokens && (sources.idle.top[0] - sources.idle.bottom[0]) * perY;
  return (
    step_length * perX >= 1.2 * size && rowHeight >= 1.8 * size && dotSize(picture, scale) >= 3
  );
}

/** With drafts, several dots share a step. @param {any} picture @param {Scale} scale */
export function dotSize({ step_length, dots_in_a_step }, { perX, size }) {
  const width = Math.max(0, step_length * perX); // A hidden timeline has only its borders.
  const room = dots_in_a_step > 1 ? (0.7 * width) / dots_in_a_step : Infinity;
  return Math.min(0.48 * size, room);
}

/** @param {Columns} columns @param {Scale} scale */
function namesThatFit(columns, { perX, perY, size, least }) {
  const sizes = columns.height.map((height) => {
    const fitting = Math.min(Math.round(1.2 * size), Math.round(1.05 * height * perY));
    return fitting >= 0.8 * least && fitting >= 9 ? Math.max(least, fitting) : 0; // Capitals are low.
  });
  const text = columns.text.map((name, row) => {
    const letters = [...name];
    const room = Math.floor((columns.room[row] * perX - 3) / (0.65 * sizes[row]));
    if (letters.length <= room) return name;
    // The start of a word still tells who it is, but the start of a number would mislead.
    return room < 2 || /^\d+$/.test(name) ? "" : `${letters.slice(0, room - 1).join("")}…`;
  });
  return thoseLegible(columns, text, sizes, least);
}

/** "P2 hit", or else "P2", or else "2". A hit's prefill is short, so that may stick out of it.
 * @param {Columns} columns @param {Scale} scale */
function tagsThatFit(columns, { perX, perY, size, least }) {
  const sizes = columns.height.map((height) => Math.floor(Math.min(size, height * perY - 2)));
  const text = columns.text.map((tag, row) => {
    const [name] = tag.split(" ");
    const fits = (words, room) => 0.58 * sizes[row] * words.length + 4 <= room[row] * perX;
    const number = fits(name, columns.bar) && name.slice(1);
    return [tag, name].find((each) => fits(each, columns.room)) ?? number;
  });
  return thoseLegible(columns, text, sizes, least);
}

/** @param {Columns} columns @param {(string | false)[]} text @param {number[]} sizes @param {number} least */
function thoseLegible(columns, text, sizes, least) {
  const fits = (_, row) => sizes[row] >= least && text[row];
  const sized = { ...columns, text, size: sizes.map((px) => `${px}px`) };
  return Object.fromEntries(Object.entries(sized).map(([key, cells]) => [key, cells.filter(fits)]));
}
