// Copies what the page has laid out in HTML into SVG: boxes, stripes, borders and text.

const COLOUR = /(?:rgba?|color)\([^)]*\)/.source;
const CLEAR = "rgba(0, 0, 0, 0)";

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/** @param {Element} parent @param {string} tag @param {object} attributes @param {string} text */
export function drawIn(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/** Programs for slides know neither CSS's variables nor the colours that it mixes.
 * @param {string} svg @param {CSSStyleDeclaration} theme */
export function inPlainColours(svg, theme) {
  const inBytes = (parts) => parts.split(" ").map((part) => Math.round(255 * part));
  return svg
    .replace(/var\((--[\w-]+)\)/g, (_, name) => theme.getPropertyValue(name).trim())
    .replace(/color\(srgb ([\d. ]+)\)/g, (_, parts) => `rgb(${inBytes(parts)})`);
}

/** Our gradients are all stripes. Those that do not repeat go from left to right.
 * @param {string} gradient @param {Box} box @param {Element} into @returns {string} A fill */
function stripesOf(gradient, box, into) {
  const found = [...gradient.matchAll(new RegExp(`(${COLOUR}) ([\\d.]+)(%?)`, "g"))];
  const stops = found.map(([, fill, at, share]) => ({
    fill,
    x: share ? (at * box.width) / 100 : at,
  }));
  const width = gradient.startsWith("repeating") ? stops.at(-1).x : box.width;
  const id = `stripes-${into.ownerSVGElement.querySelectorAll("pattern").length}`;
  const patternTransform = `translate(${box.x}) rotate(${gradient.match(/(\d+)deg/)[1] - 90})`;
  const tile = { id, width, height: 99, patternUnits: "userSpaceOnUse", patternTransform };
  const pattern = drawIn(into, "pattern", tile);
  let x = 0;
  for (const [index, stop] of stops.entries()) {
    x = Math.max(x, stop.x);
    drawIn(pattern, "rect", { x: index ? x : 0, width, height: 99, fill: stop.fill });
  }
  return `url(#${id})`;
}

/** @param {CSSStyleDeclaration} style @param {Box} box @param {Element} into */
function traceBox(style, box, into) {
  const shape = { ...box, rx: parseFloat(style.borderTopRightRadius) };
  if (style.backgroundColor !== CLEAR)
    drawIn(into, "rect", { ...shape, fill: style.backgroundColor });
  if (style.backgroundImage.includes("deg"))
    drawIn(into, "rect", { ...shape, fill: stripesOf(style.backgroundImage, box, into) });
  const rings = [
    style.boxShadow.match(new RegExp(`(${COLOUR}) 0px 0px 0px ([\\d.]+)`))?.slice(1),
    style.outlineStyle !== "none" && [style.outlineColor, parseFloat(style.outlineWidth)],
  ];
  for (const [stroke, width] of rings.filter(Boolean))
    drawIn(into, "rect", { ...shape, fill: "none", stroke, "stroke-width": width });
  const { x, y, width, height } = box;
  const edges = {
    Top: (inset) => `M${x} ${y + inset}h${width}`,
    Right: (inset) => `M${x + width - inset} ${y}v${height}`,
    Bottom: (inset) => `M${x} ${y + height - inset}h${width}`,
    Left: (inset) => `M${x + inset} ${y}v${height}`,
  };
  for (const [edge, pathAt] of Object.entries(edges)) {
    const thickness = parseFloat(style[`border${edge}Width`]);
    const dashes = style[`border${edge}Style`] === "solid" ? "none" : "6 4";
    const look = { stroke: style[`border${edge}Color`], "stroke-dasharray": dashes };
    if (thickness)
      drawIn(into, "path", { d: pathAt(thickness / 2), "stroke-width": thickness, ...look });
  }
}

/** @param {Element} element @param {Element} into @param {DOMRect} origin */
export function trace(element, into, origin) {
  const style = getComputedStyle(element);
  const isUnseen = style.display === "none" || style.visibility !== "visible";
  if (isUnseen || style.clipPath !== "none") return;
  const within = ({ left, top, width, height }) => ({
    x: left - origin.left,
    y: top - origin.top,
    width,
    height,
  });
  const box = within(element.getBoundingClientRect());
  const group = style.opacity === "1" ? into : drawIn(into, "g", { opacity: style.opacity });
  traceBox(style, box, group);
  const type = {
    fill: style.color,
    "font-size": style.fontSize,
    "font-weight": style.fontWeight,
    "font-style": style.fontStyle,
    ...(style.fontFamily.includes("monospace") && { "font-family": "Menlo, Consolas, monospace" }),
    ...(style.textDecorationLine === "line-through" && { "text-decoration": "line-through" }),
  };
  for (const child of element.childNodes) {
    if (child instanceof Element) trace(child, group, origin);
    else
      for (const line of rangesOfLines(child)) {
        const { x, y, width, height } = within(line.getBoundingClientRect());
        const isCutOff = style.overflowX === "hidden" && width > box.width + 1;
        if (!isCutOff) drawIn(group, "text", { x, y: y + 0.8 * height, ...type }, String(line));
      }
  }
  const after = getComputedStyle(element, "::after");
  if (after.content === '""' && after.position === "absolute") {
    const [x, y, width, height] = [after.left, after.top, after.width, after.height].map(
      parseFloat,
    );
    traceBox(after, { x: box.x + x, y: box.y + y, width, height }, group);
  }
}

/** As the browser has wrapped it. @param {Node} text @returns {Range[]} */
function rangesOfLines(text) {
  const lines = [];
  const topOf = (range) => range.getBoundingClientRect().top;
  for (const { index, 0: letters } of text.textContent.matchAll(/\S+/g)) {
    const word = new Range();
    word.setStart(text, index);
    word.setEnd(text, index + letters.length);
    if (lines.length && topOf(lines.at(-1)) === topOf(word))
      lines.at(-1).setEnd(text, word.endOffset);
    else lines.push(word);
  }
  return lines;
}
