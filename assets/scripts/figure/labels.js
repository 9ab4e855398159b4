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

/** Gives the kinds that found room. @param {import("./stage.js").Stage} stage @returns {string[]} */
export function placeLabels(stage) {
  const layer = stage.overlay.querySelector(".labels") ?? addTo(stage.overlay, "labels");
  const { picture, frame, scale } = stage;
  const em = scale.size;
  const widthOf = (text) => widthIn(text, `600 ${em}px ${scale.font}`) + 0.8 * em;
  const isDotted = layer.classList.toggle("dotted", hasRoomForDots(picture, scale));
  const written = namesOn(stage);
  layer.replaceChildren();
  for (const { kind, box, texts } of picture.labels) {
    const place = stage.pixelsOf(box);
    const { x, y, width, height } = place;
    if (!["prefill", "pause", "arrival"].includes(kind) && height < 1.1 * em) continue;
    const wordings = texts.filter((text) => isDotted || !text.includes("dot"));
    for (const text of wordings) {
      const usual = wordsIn(kind, place, widthOf(text), em, isDotted);
      // A pause's shortest label may be wider than the pause, but must stay on the picture.
      const mayOverhang = kind === "prefill" || (kind === "pause" && text === texts.at(-1));
      const [from, to] = mayOverhang ? [0, frame.width] : [x, x + width + 0.3 * em];
      const left =
        kind === "pause"
          ? Math.max(0, Math.min(usual.left, frame.width - usual.width))
          : usual.left;
      const words = clearOf({ ...usual, left }, written);
      const isInside = from <= words.left && words.left + words.width <= to + 0.01;
      if (
        !isInside ||
        words.left - left > FURTHEST_SHIFT_EM * em + ((kind === "pause") * words.width) / 2
      )
        continue;
      const label = addTo(layer, `label of-${kind}`);
      label.dataset.kind = kind;
      label.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
      addTo(label, "", "i");
      const span = Object.assign(addTo(label, "", "span"), { textContent: text });
      span.style.translate = `${words.left - usual.left}px`;
      written.push(words);
      break;
    }
  }
  return [...layer.children].map((label) => label.dataset.kind);
}
