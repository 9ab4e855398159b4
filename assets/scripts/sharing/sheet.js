// The room on a slide, and the text and keys that are written on it.
import { widthIn } from "../figure/measure.js";
import { drawIn } from "./tracing.js";

const FONT = "Helvetica, Arial, sans-serif";
const LINE = 1.3; // Times the size of the type.

/** @typedef {{text: string, size: number, bold?: boolean, colour?: string}} Paragraph */

/** The viewer may have a slightly wider font. @param {Paragraph} paragraph */
const widthOf = ({ text, size, bold }) =>
  1.03 * widthIn(text, `${bold ? "bold " : ""}${size}px ${FONT}`);

/** SVG does not wrap text. @param {Paragraph} paragraph @param {number} width @returns {Paragraph[]} */
function linesOf(paragraph, width) {
  const lines = [];
  for (const word of paragraph.text.split(/\s+/).filter(Boolean)) {
    const text = `${lines.at(-1)} ${word}`;
    if (lines.length && widthOf({ ...paragraph, text }) < width) lines.splice(-1, 1, text);
    else lines.push(word);
  }
  return lines.map((text) => ({ ...paragraph, text }));
}

/** A blank slide, or a column of one, that is filled from the top and from the bottom. */
export class Sheet {
  /** @param {Element} group @param {Element} swatches @param {number} width @param {number} top @param {number} bottom */
  constructor(group, swatches, width, top, bottom) {
    Object.assign(this, { group, swatches, width, top, bottom });
  }

  get height() {
    return this.bottom - this.top;
  }

  /** @param {number} x @param {number} width */
  column(x, width) {
    const group = drawIn(this.group, "g", { transform: `translate(${x} 0)` });
    return new Sheet(group, this.swatches, width, this.top, this.bottom);
  }

  /** Takes a strip of this height. @param {number} height @param {boolean} atFoot */
  take(height, atFoot = false) {
    const y = atFoot ? this.bottom - height : this.top;
    if (atFoot) this.bottom -= height;
    else this.top += height;
    return drawIn(this.group, "g", { transform: `translate(0 ${y})` });
  }

  /** @param {Paragraph[]} paragraphs @param {boolean} atFoot */
  write(paragraphs, atFoot = false) {
    const lines = paragraphs.flatMap((paragraph) => linesOf(paragraph, this.width));
    for (const { text, size, bold, colour = "ink" } of atFoot ? lines.reverse() : lines) {
      const look = { "font-size": size, "font-weight": bold ? 700 : 400, fill: `var(--${colour})` };
      drawIn(this.take(LINE * size, atFoot), "text", { y: size, ...look }, text);
    }
  }

  /** @param {{name: string, look: string}[]} entries */
  key(entries) {
    let [x, y] = [0, 0];
    const key = drawIn(this.group, "g", { "font-size": 14 });
    for (const { name, look } of entries) {
      const width = 34 + widthOf({ text: name, size: 14 });
      if (x + width > this.width) [x, y] = [0, y + 20];
      const entry = drawIn(key, "g", { transform: `translate(${x} ${y})` });
      if (look) entry.append(this.swatches.querySelector(`[data-look="${look}"]`).cloneNode(true));
      drawIn(entry, "text", { x: look ? 22 : 0, y: 12 }, name);
      x += width;
    }
    this.take(entries.length ? y + 22 : 0, true).append(key);
  }
}
