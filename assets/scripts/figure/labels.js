// Writes a finished timeline's labels where they belong, each in the longest wording that fits.
import { hasRoomForDots, thatFit } from "./fitting.js";
import { addTo, widthIn } from "./measure.js";

const FURTHEST_SHIFT_EM = 3; // Any further, a label would seem to be about something else.

/** @typedef {{left: number, width: number, middle: number, height: number}} Words In pixels */

/** The names and tags that the plot itself writes. @param {import("./stage.js").Stage} stage @returns {Words[]} */
function namesOn(stage) {
  const { picture, scale } = stage;
  return ["names", "prefill_names", "hits", "misses"].flatMap((source) => {
    const { x = [], y, text, size } = thatFit(source, picture, scale) ?? {};
    return x.map((at, row) => {
      const place = stage.pixelsOf([at, at, y[row], y[row]]);
      const width = widthIn(text[row], `bold ${size[row]} ${scale.font}`) + 4;
      const left = source.endsWith("names") ? place.x : place.x - width;
      return { left, width, middle: place.y, height: 0.7 * parseFloat(size[row]) };
    });
  });
}

/** Where labels.css puts a label's words. @param {string} kind
 * @param {{x: number, y: number, width: number, height: number}} box
 * @param {number} width @param {number} em @param {boolean} isDotted @returns {Words} */
function wordsIn(kind, box, width, em, isDotted) {
  const [centre, middle] = [box.x + box.width / 2, box.y + box.height / 2];
  const usual = { left: centre - width / 2, width, middle, height: 1.1 * em };
  const raised = middle - 0.14 * box.height;
  if (kind === "prefill") return { ...usual, left: centre, middle: box.y - 0.9 * em };
  if (kind === "pause") return { ...usual, middle: raised };
  if (kind === "generating")
    return { ...usual, left: usual.left + 0.75 * em, middle: isDotted ? raised : middle };
  return ["arrival", "finish", "transfer"].includes(kind)
    ? { ...usual, left: box.x + 0.3 * em }
    : usual;
}

/** The first place from here to the right at which it covers none of the others.
 * @param {Words} words @param {Words[]} others @returns {Words} */
function clearOf(words, others) {
  const covered = others.find(
    ({ left, width, middle, height }) =>
      Math.abs(middle - words.middle) < (height + words.height) / 2 &&
      left < words.left + words.width &&
      words.left < left + width,
  );
  return covered ? clearOf({ ...words, left: covered.left + covered.width }, others) : words;
}

/** The longest wording that has room, and how far it must move from its usual place.
 * @param {import("./stage.js").Stage} stage @param {any} label A `Label` of messages.py
 * @param {boolean} isDotted @param {Words[]} written */
function wordingOf(stage, { kind, box, texts }, isDotted, written) {
  const [{ size: em, font }, place, edge] = [stage.scale, stage.pixelsOf(box), stage.frame.width];
  const isPause = kind === "pause";
  if (!["prefill", "pause", "arrival"].includes(kind) && place.height < 1.1 * em) return null;
  for (const text of texts.filter((each) => isDotted || !each.includes("dot"))) {
    const width = widthIn(text, `600 ${em}px ${font}`) + 0.8 * em;
    const usual = wordsIn(kind, place, width, em, isDotted);
    // A pause's shortest label may be wider than the pause, but must stay on the picture.
    const mayOverhang = kind === "prefill" || (isPause && text === texts.at(-1));
    const [from, to] = mayOverhang ? [0, edge] : [place.x, place.x + place.width + 0.3 * em];
    const left = isPause ? Math.max(0, Math.min(usual.left, edge - width - 1)) : usual.left;
    const words = clearOf({ ...usual, left }, written);
    const isNear = words.left - left <= FURTHEST_SHIFT_EM * em + (isPause ? width / 2 : 0);
    if (isNear && from <= words.left && words.left + width <= to)
      return { text, words, shift: words.left - usual.left };
  }
  return null;
}

/** Gives the kinds that found room. @param {import("./stage.js").Stage} stage @returns {string[]} */
export function placeLabels(stage) {
  const layer = stage.overlay.querySelector(".labels") ?? addTo(stage.overlay, "labels");
  const isDotted = layer.classList.toggle("dotted", hasRoomForDots(stage.picture, stage.scale));
  const written = namesOn(stage);
  layer.replaceChildren();
  for (const wanted of stage.picture.labels) {
    const wording = wordingOf(stage, wanted, isDotted, written);
    if (!wording) continue;
    const { x, y, width, height } = stage.pixelsOf(wanted.box);
    const label = addTo(layer, `label of-${wanted.kind}`);
    label.dataset.kind = wanted.kind;
    label.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
    addTo(label, "", "i");
    const span = Object.assign(addTo(label, "", "span"), { textContent: wording.text });
    span.style.translate = `${wording.shift}px`;
    written.push(wording.words);
  }
  return [...layer.children].map((label) => label.dataset.kind);
}
