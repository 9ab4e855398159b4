// What is on show as one image for slides: the timelines, or charts.
import { placeLabels } from "../figure/labels.js";
import { addTo, widthIn } from "../figure/measure.js";
import { Stage } from "../figure/stage.js";
import { Curtain } from "../playback/curtain.js";
import { drawIn, trace } from "./tracing.js";

const [WIDTH, HEIGHT, MARGIN] = [1280, 720, 32];
const TABLE_WIDTH = 370;
const FONT = "Helvetica, Arial, sans-serif";
const LINE = 1.3; // Times the size of the type.

/** @typedef {{text: string, size: number, bold?: boolean, colour?: string}} Paragraph */

/** A scene may hide a part, or hold it back. @param {HTMLElement} element */
const isShown = (element) =>
  element.offsetParent && getComputedStyle(element).visibility === "visible";

/** @param {import("../app.js").App} app */
export const lanesOnShow = ({ player }) =>
  player?.lanes.filter(({ stage }) => isShown(stage.host)) ?? [];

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
class Sheet {
  /** @param {Element} group @param {Element} swatches @param {number} width @param {number} top @param {number} bottom */
  constructor(group, swatches, width, top, bottom) {
    Object.assign(this, { group, swatches, width, top, bottom });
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

/** Lays something out off screen, at the slide's size. @param {import("../app.js").App} app
 * @param {string} classes @param {number} width @param {number} height */
function offScreen({ root, main }, classes, width, height) {
  const host = addTo(root, `off-screen ${classes}`);
  host.dataset.strips = main.dataset.strips;
  host.style.cssText = `width:${width}px;height:${height}px`;
  return host;
}

/** A canvas would export as pixels, so the figure is drawn again as SVG, with what lies over it.
 * @param {import("../app.js").App} app @param {Sheet} sheet @param {Stage} shown
 * @param {number} height @param {(stage: Stage) => void} [dress] */
async function drawFigure(app, sheet, shown, height, dress) {
  const host = offScreen(
    app,
    `figure ${shown.host.dataset.chart}`,
    sheet.width,
    Math.floor(height),
  );
  const stage = new Stage(
    host,
    shown.figure.replace('"sizing_mode"', '"output_backend":"svg","sizing_mode"'),
  );
  stage.show(shown.picture);
  const place = sheet.take(height);
  place.append((await stage.toSvg()).cloneNode(true));
  dress?.(stage);
  for (const layer of stage.overlay.children) {
    // A nested svg cuts off what reaches past the frame, as the page does.
    const cut = layer.matches(".ahead") && { width: stage.frame.left + stage.frame.width, height };
    trace(layer, cut ? drawIn(place, "svg", cut) : place, host.getBoundingClientRect());
  }
  await stage.remove();
  host.remove();
}

/** @param {import("../app.js").App} app @param {Sheet} sheet */
async function drawTimelines(app, sheet) {
  const { main, picture, player } = app;
  // The playhead is read for all lanes before any is drawn, since it may be moving.
  const { moment } = player;
  const lanes = lanesOnShow(app).map(({ stage, side }) => {
    const counts = [...main.querySelectorAll(`[data-counters=${side}] > div`)].filter(isShown);
    const now = `at ${player.clock.textContent}: ${counts.map((each) => each.textContent).join(" · ")}`;
    return { stage, side, about: moment.isFinished ? picture.sides[side].about : now };
  });
  const table = main.querySelector(".picked .versus");
  if (table && isShown(table)) {
    const host = offScreen(app, "", TABLE_WIDTH, sheet.bottom - sheet.top);
    host.append(table.cloneNode(true));
    trace(
      host,
      sheet.column(sheet.width - TABLE_WIDTH, TABLE_WIDTH).take(0),
      host.getBoundingClientRect(),
    );
    host.remove();
    sheet.width -= TABLE_WIDTH + MARGIN;
  }
  const strips = { none: [""], telling: ["", "telling"] }[main.dataset.strips];
  const hasKey = isShown(main.querySelector(".legend"));
  sheet.key(picture.key.filter(({ strip }) => hasKey && (strips?.includes(strip) ?? true)));
  const tall = ({ picture }) => picture.fleet?.height ?? 1;
  const pitch = (sheet.bottom - sheet.top) / lanes.reduce((sum, { stage }) => sum + tall(stage), 0);
  for (const { stage: shown, side, about } of lanes) {
    const title = drawIn(
      sheet.take(24),
      "text",
      { y: 18, "font-size": 18, "font-weight": 700 },
      picture.sides[side].label,
    );
    drawIn(
      title,
      "tspan",
      { dx: 12, "font-size": 15, "font-weight": 400, fill: "var(--muted)" },
      about,
    );
    await drawFigure(app, sheet, shown, pitch * tall(shown) - 28, (stage) => {
      placeLabels(stage);
      const curtain = new Curtain(stage, side);
      curtain.load(picture);
      curtain.show(moment);
    });
  }
}

/** @param {import("../app.js").App} app @param {Sheet} sheet @param {Stage[]} charts */
async function drawCharts(app, sheet, charts) {
  const pitch = (sheet.width + MARGIN) / charts.length;
  for (const [index, stage] of charts.entries()) {
    const { caption, warning, key } = stage.picture;
    const column = sheet.column(index * pitch, pitch - MARGIN);
    const title = stage.host.closest(".chart").firstElementChild.textContent;
    column.write([{ text: title, size: 20, bold: true }]);
    column.write(
      [
        { text: caption, size: 17 },
        { text: warning, size: 15, colour: "danger" },
      ],
      true,
    );
    column.key(key);
    await drawFigure(app, column, stage, column.bottom - column.top - 4);
  }
}

/** Null if nothing that is on show can be drawn so.
 * @param {import("../app.js").App} app @param {string} [chart] Only this one
 * @returns {Promise<Blob | null>} */
export async function slideSvg(app, chart) {
  const { root, picture, stages } = app;
  const hasLanes = !chart && lanesOnShow(app).length > 0;
  const isWanted = ([name, stage]) =>
    chart ? name === chart : stage.picture?.key && isShown(stage.host);
  const charts = hasLanes ? [] : [...stages].filter(isWanted).map(([, stage]) => stage);
  if (!hasLanes && !charts.length) return null;
  const slide = root
    .querySelector("[data-slide-template]")
    .content.firstElementChild.cloneNode(true);
  const swatches = slide.removeChild(slide.querySelector("defs"));
  const sheet = new Sheet(slide, swatches, WIDTH, 20, HEIGHT - 12).column(
    MARGIN,
    WIDTH - 2 * MARGIN,
  );
  const hasHeadline = !chart && isShown(root.querySelector(".headline"));
  sheet.write([
    { text: (hasHeadline && picture.headline) || "", size: 24, bold: true },
    { text: (hasHeadline && picture.price) || "", size: 17, colour: "muted" },
    ...picture.warnings.map((text) => ({ text, size: 15, colour: "danger" })),
    ...picture.notes.map((text) => ({ text, size: 15, colour: "muted" })),
  ]);
  sheet.take(8);
  const { overview } = picture.charts;
  const isPart = hasLanes && overview && overview.window[1] - overview.window[0] < overview.whole;
  const facts = [
    picture.setting,
    picture.trace && `${picture.trace.name} ${picture.trace.cut}`,
    isPart && `showing ${overview.showing}`,
  ];
  sheet.write([{ text: facts.filter(Boolean).join(" · "), size: 14, colour: "muted" }], true);
  await (hasLanes ? drawTimelines(app, sheet) : drawCharts(app, sheet, charts));
  const style = getComputedStyle(root);
  const source = new XMLSerializer().serializeToString(slide);
  const resolved = source.replace(/var\((--[\w-]+)\)/g, (_, name) =>
    style.getPropertyValue(name).trim(),
  );
  return new Blob([resolved], { type: "image/svg+xml" });
}

/** @param {import("../app.js").App} app @returns {Promise<Blob | null>} */
export async function slidePng(app) {
  const svg = await slideSvg(app);
  if (!svg) return null;
  const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), {
    width: 2 * image.width,
    height: 2 * image.height,
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
