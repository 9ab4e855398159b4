// A picture that is on show, as one image for slides.
import { isInSight } from "../bind.js";
import { placeLabels } from "../figure/labels.js";
import { addTo } from "../figure/measure.js";
import { Stage } from "../figure/stage.js";
import { Curtain } from "../playback/curtain.js";
import { Sheet } from "./sheet.js";
import { subjectsOf, titleOf } from "./subjects.js";
import { drawIn, inPlainColours, trace } from "./tracing.js";

const [WIDTH, HEIGHT, MARGIN] = [1280, 720, 32];
const [TABLE_WIDTH, LOOP_WIDTH] = [370, 450];
const [LEAST_TYPE, USUAL_TYPE, LARGEST_TYPE] = [14, 17, 22]; // For what is copied from HTML.
const SHARE_ABOVE_A_PLOT = 0.42;

/** @typedef {import("./subjects.js").Subject} Subject */

/** A place to lay something out as a wide screen would, even on a phone.
 * @param {import("../app.js").App} app @param {number} width */
function offScreen({ root, main }, width) {
  const host = addTo(addTo(root, "off-screen"), "");
  host.dataset.strips = main.dataset.strips;
  host.style.width = `${width}px`;
  return host;
}

/** In empty copies of its ancestors, since its styles depend on them.
 * @param {Element} element @param {Element} outermost @returns {Element} */
function copyInContext(element, outermost) {
  let copy = element.cloneNode(true);
  for (let each = element; each !== outermost; each = each.parentNode) {
    const parent = each.parentNode.cloneNode();
    parent.style.display = "contents";
    parent.append(copy);
    copy = parent;
  }
  return copy;
}

/** Copies HTML, in the largest type at which it fits.
 * @param {import("../app.js").App} app @param {Sheet} sheet @param {Element[]} blocks
 * @param {number} room Its greatest height @param {number} type Its greatest size of type */
function drawBlocks(app, sheet, blocks, room, type = USUAL_TYPE) {
  const host = offScreen(app, sheet.width);
  host.append(...blocks.map((block) => copyInContext(block, app.main)));
  const fitting = () => Math.min(1, room / host.offsetHeight, sheet.width / host.scrollWidth);
  for (let size = type; size >= LEAST_TYPE; size--) {
    host.style.fontSize = `${size}px`;
    if (fitting() === 1) break;
  }
  const height = fitting() * host.offsetHeight;
  if (type === LARGEST_TYPE) sheet.take((room - height) / 3); // It has the slide to itself.
  const place = sheet.take(height + 8);
  const scaled = drawIn(place, "g", { transform: `scale(${fitting()})` });
  trace(host, scaled, host.getBoundingClientRect());
  host.parentNode.remove();
}

/** A canvas would export as pixels, so the figure is drawn again as SVG, with what lies over it.
 * @param {import("../app.js").App} app @param {Sheet} sheet @param {Stage} shown
 * @param {number} height @param {(stage: Stage) => void} [dress] */
async function drawFigure(app, sheet, shown, height, dress) {
  const host = offScreen(app, sheet.width);
  host.className = `figure ${shown.host.dataset.chart}`;
  host.style.height = `${Math.floor(height)}px`;
  const stage = new Stage(
    host,
    shown.figure.replace('"sizing_mode"', '"output_backend":"svg","sizing_mode"'),
  );
  stage.show(shown.picture);
  const place = sheet.take(height);
  const plot = place.appendChild((await stage.toSvg()).cloneNode(true));
  plot.setAttribute("overflow", "visible"); // Bokeh's SVG may set an axis's name a little low.
  // It also repeats each text as an unseen outline, which would get in an editor's way.
  for (const outline of plot.querySelectorAll('text[stroke-opacity="0"]')) outline.remove();
  dress?.(stage);
  for (const layer of stage.overlay.children) {
    // A nested svg cuts off what reaches past the frame, as the page does.
    const cut = layer.matches(".ahead") && { width: stage.frame.left + stage.frame.width, height };
    trace(layer, cut ? drawIn(place, "svg", cut) : place, host.getBoundingClientRect());
  }
  await stage.remove();
  host.parentNode.remove();
}

/** The entries for the strips that show. @param {import("../app.js").App} app */
function keyOnShow({ main, picture }) {
  const strips = { none: [""], telling: ["", "telling"] }[main.dataset.strips];
  const hasKey = isInSight(main.querySelector(".legend, .inspect-top .key"));
  return picture.key.filter(({ strip }) => hasKey && (strips?.includes(strip) ?? true));
}

/** @param {import("../app.js").App} app @param {Sheet} sheet @param {Stage[]} shown */
async function drawTimelines(app, sheet, shown) {
  const { main, picture, player } = app;
  // The playhead is read for all lanes before any is drawn, since it may be moving.
  const { moment } = player;
  const table = main.querySelector(".picked .versus");
  if (isInSight(table)) {
    drawBlocks(app, sheet.column(sheet.width - TABLE_WIDTH, TABLE_WIDTH), [table], sheet.height);
    sheet.width -= TABLE_WIDTH + MARGIN;
  }
  sheet.key(keyOnShow(app));
  const tall = ({ picture }) => picture.fleet?.height ?? 1;
  const pitch = sheet.height / shown.reduce((sum, stage) => sum + tall(stage), 0);
  const drawings = shown.map((stage) => {
    const [side, lane] = [stage.host.dataset.chart, stage.host.closest(".lane")];
    const counts = [...lane.querySelectorAll("[data-counters] > div")].filter(isInSight);
    const now = `at ${player.clock.textContent}: ${counts.map((each) => each.textContent).join(" · ")}`;
    const { label, about } = picture.sides[side];
    const title = drawIn(
      sheet.take(24),
      "text",
      { y: 18, "font-size": 18, "font-weight": 700 },
      label,
    );
    const look = { dx: 12, "font-size": 15, "font-weight": 400, fill: "var(--muted)" };
    drawIn(title, "tspan", look, moment.isFinished ? about : now);
    const [loop, height] = [lane.querySelector(".loop"), pitch * tall(stage) - 28];
    if (loop) drawBlocks(app, sheet.column(0, LOOP_WIDTH), [loop], height);
    const left = loop ? LOOP_WIDTH + MARGIN / 2 : 0;
    const column = sheet.column(left, sheet.width - left);
    sheet.take(height);
    return () =>
      drawFigure(app, column, stage, height, (copy) => {
        placeLabels(copy);
        const curtain = new Curtain(copy, side);
        curtain.load(picture);
        curtain.show(moment);
      });
  });
  for (const draw of drawings) await draw();
}

/** @param {import("../app.js").App} app @param {Sheet} sheet @param {Stage[]} charts */
async function drawCharts(app, sheet, charts) {
  const pitch = (sheet.width + MARGIN) / charts.length;
  for (const [index, stage] of charts.entries()) {
    const { caption, warning, key } = stage.picture;
    const column = sheet.column(index * pitch, pitch - MARGIN);
    column.write([{ text: titleOf(stage), size: 20, bold: true }]);
    const isSaid = caption === app.picture.headline;
    column.write(
      [
        { text: isSaid ? "" : caption, size: 17 },
        { text: warning, size: 15, colour: "danger" },
      ],
      true,
    );
    column.key(key);
    await drawFigure(app, column, stage, column.height - 8);
  }
}

/** What the figures hold for. A scene says it as briefly as its page does.
 * @param {import("../app.js").App} app @param {Subject} subject */
function footerOf({ main, picture }, { lanes }) {
  const { overview } = picture.charts ?? {};
  const isPart =
    lanes.length && overview && overview.window[1] - overview.window[0] < overview.whole;
  const facts = [
    main.querySelector(".exhibit > .setting, .exhibit .brief")?.textContent ?? picture.setting,
    picture.trace && `${picture.trace.name} ${picture.trace.cut}`,
    isPart && `showing ${overview.showing}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

/** Null if nothing that is on show can be drawn so.
 * @param {import("../app.js").App} app @param {Subject} subject @returns {Promise<Blob | null>} */
export async function slideSvg(app, subject = subjectsOf(app)[0]) {
  if (!subject) return null;
  const { root, picture } = app;
  const { hasHeadline, lanes, charts, blocks } = subject;
  const slide = root
    .querySelector("[data-slide-template]")
    .content.firstElementChild.cloneNode(true);
  const swatches = slide.removeChild(slide.querySelector("defs"));
  const sheet = new Sheet(slide, swatches, WIDTH, 20, HEIGHT - 12).column(
    MARGIN,
    WIDTH - 2 * MARGIN,
  );
  sheet.write([
    { text: (hasHeadline && picture.headline) || "", size: 24, bold: true },
    { text: (hasHeadline && picture.price) || "", size: 17, colour: "muted" },
    ...picture.warnings.map((text) => ({ text, size: 15, colour: "danger" })),
    ...picture.notes.map((text) => ({ text, size: 15, colour: "muted" })),
  ]);
  sheet.take(8);
  sheet.write([{ text: footerOf(app, subject), size: 14, colour: "muted" }], true);
  if (!lanes.length && !charts.length)
    drawBlocks(app, sheet, blocks, sheet.height - 8, LARGEST_TYPE);
  else if (blocks.length) drawBlocks(app, sheet, blocks, SHARE_ABOVE_A_PLOT * sheet.height);
  if (charts.length) await drawCharts(app, sheet, charts);
  else if (lanes.length && app.player) await drawTimelines(app, sheet, lanes);
  else if (lanes.length) {
    sheet.key(keyOnShow(app));
    await drawFigure(app, sheet, lanes[0], sheet.height - 4);
  }
  const source = new XMLSerializer().serializeToString(slide);
  return new Blob([inPlainColours(source, getComputedStyle(root))], { type: "image/svg+xml" });
}

/** @param {import("../app.js").App} app @param {Subject} [subject] @returns {Promise<Blob | null>} */
export async function slidePng(app, subject) {
  const svg = await slideSvg(app, subject);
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
