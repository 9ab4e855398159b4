// Which pictures on show can be saved as a slide, what each is made of, and what its file is called.
import { isInSight } from "../bind.js";

// Whatever else a scene exhibits is a picture in HTML, so a new kind needs nothing here.
const NOT_HTML_PICTURES = ".lead, .controls, .player, .charts, .legend, .as-table, .setting";
const HTML_PICTURES = `.exhibit > :not(${NOT_HTML_PICTURES}), .chats, .picked.no-timelines .versus`;
const LONGEST_NAME = 100; // In letters. A file system takes 255 bytes.

/** @typedef {import("../figure/stage.js").Stage} Stage */
/** @typedef {{title: string, file: string, hasHeadline: boolean, lanes: Stage[], charts: Stage[], blocks: Element[]}} Subject */

/** @param {Stage} chart */
export const titleOf = (chart) => chart.host.closest(".chart").firstElementChild.textContent;

/** @param {(string | false | undefined)[]} phrases */
function fileNamed(...phrases) {
  const text = phrases.filter(Boolean).join(" ").toLowerCase().replace(/['’,]/g, "");
  const letters = [...text.match(/[\p{L}\p{M}\p{N}]+/gu).join("-")];
  while (new Blob(letters).size > 2 * LONGEST_NAME) letters.pop();
  return letters.slice(0, LONGEST_NAME).join("");
}

/** What the view as a whole is about. @param {import("../app.js").App} app */
function topicOf({ main, picture, view }) {
  const textOf = (selector) => main.querySelector(selector)?.textContent;
  if (view === "lesson") return textOf(".story h1");
  if (view === "explore") return textOf(".questions :checked + span");
  if (view === "inspect") return picture.headline?.split(":")[0];
  if (picture.replayed) return "A real run against the simulator";
  const sides = `${picture.sides?.a.label} against ${picture.sides?.b.label}`;
  return picture.challenge ? `${picture.challenge.title}: ${sides}` : sides;
}

/** The view's main picture comes first. A scene may hide a part, or hold it back.
 * @param {import("../app.js").App} app @returns {Subject[]} */
export function subjectsOf(app) {
  const { main, stages, player } = app;
  const inSight = (selector) => [...main.querySelectorAll(selector)].filter(isInSight);
  const drawn = [...stages.values()].filter(({ picture, host }) => picture && isInSight(host));
  const lanes = drawn.filter(({ host }) => host.dataset.figure === "lane");
  const charts = drawn.filter(({ host }) => host.closest(".chart"));
  const sections = inSight(".inspect > section:not(:has(details))");
  const blocks = [...inSight(HTML_PICTURES), ...sections.slice(0, 1)];
  if (!lanes.length && !charts.length && !blocks.length) return [];

  const topic = topicOf(app);
  const empty = { lanes: [], charts: [], blocks: [] };
  const part = (title, parts) => ({
    ...empty,
    title,
    file: fileNamed("batchlab", topic, title),
    ...parts,
  });
  const moment = player && !player.isFinished && `at ${player.clock.textContent}`;
  const whole = {
    title: lanes.length ? "The timelines" : "The whole picture",
    file: fileNamed("batchlab", topic, app.view === "explore" && titleOf(charts[0]), moment),
    hasHeadline: inSight(".headline").length > 0,
    lanes,
    charts: lanes.length ? [] : charts,
    blocks,
  };
  return [
    whole,
    ...charts.map((chart) => part(titleOf(chart), { charts: [chart] })),
    ...sections.map((each) =>
      part(each.querySelector("h2").textContent, { blocks: [each], hasHeadline: true }),
    ),
  ];
}
