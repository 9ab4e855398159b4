// What is on show of a picture: its parts, the table's rows and the details. None needs a new one.
import { fill, on } from "../bind.js";
import { namesIn } from "../connection/client.js";
import { placeLabels } from "../figure/labels.js";

const MOST_ROOMY_ROWS = 6;

/** The rows of head to head that are asked for, or else those that tell.
 * @param {any} picture @param {import("../connection/client.js").Changes} wanted */
function rowsOnShow({ rows, telling_rows }, wanted) {
  const keys = namesIn(wanted.rows) ?? telling_rows;
  if (keys?.includes("all")) return rows?.filter((row) => row.applies);
  return rows && keys.map((key) => rows.find((row) => row.key === key)).filter(Boolean);
}

/** Fills the view with its picture. @param {import("../app.js").App} app */
export function showLooks({ main, client, picture, state }) {
  const { show, rows, details } = client.wanted;
  const shownRows = rowsOnShow(picture, client.wanted);
  const parts = namesIn(show);
  if (parts?.includes("strips")) parts.push("timelines"); // The strips are a part of them.
  const isDetailed = details === "1";
  for (const part of main.querySelectorAll("[data-part]"))
    part.classList.toggle("left-out", parts?.includes(part.dataset.part) === false);
  const strips = parts ? (parts.includes("strips") ? "all" : "none") : "telling";
  const level = !main.querySelector(".player") || isDetailed ? "all" : strips;
  main.dataset.strips = level;
  main.classList.toggle("picked", Boolean(parts));
  const isBeside = !parts || (parts.includes("table") && parts.includes("timelines"));
  main.classList.toggle("no-timelines", parts?.includes("timelines") === false);
  main.classList.toggle("one-column", !isBeside);
  main.classList.toggle("few-rows", shownRows?.length <= MOST_ROOMY_ROWS);
  main.classList.toggle("detailed", isDetailed);
  main.classList.toggle("all-rows", rows === "all");
  main.querySelector("[data-details]")?.setAttribute("aria-expanded", isDetailed);
  main.querySelector("[data-all-rows]")?.setAttribute("aria-expanded", rows === "all");
  fill(main, { ...picture, rows: shownRows, departures: state.departures });
}

/** @param {import("../app.js").App} app */
export function wireLooks(app) {
  const { root, client } = app;
  let ownRows = null; // Those of the link, to fold back to.
  const change = (changes) => {
    client.change(changes);
    app.place();
  };
  on(root, "click", "[data-details]", () =>
    change({ details: client.wanted.details === "1" ? null : "1" }),
  );
  on(root, "click", "[data-all-rows]", () => {
    const { rows = null } = client.wanted;
    if (rows !== "all") ownRows = rows;
    change({ rows: rows === "all" ? ownRows : "all" });
  });
  app.addEventListener("layout", () => {
    wireLabels(app);
    revealQuestion(app.main);
    if (client.wanted.play === "1") app.player?.playOnceSeen();
  });
}

/** On a phone, Explore's questions are one row that scrolls. @param {HTMLElement} main */
function revealQuestion(main) {
  const chosen = main.querySelector(".questions :checked");
  if (chosen) chosen.closest(".questions").scrollLeft = chosen.getBoundingClientRect().left - 60;
}

/** What has a label on the picture needs no entry in the key. @param {import("../app.js").App} app */
function wireLabels({ main, player }) {
  const labelled = new Map();
  for (const { stage } of player?.lanes ?? []) {
    const relabel = () => {
      labelled.set(stage, placeLabels(stage));
      const kinds = [...labelled.values()].flat();
      for (const entry of main.querySelectorAll(".legend .key li"))
        entry.classList.toggle("has-label", kinds.includes(entry.dataset.look));
    };
    stage.addEventListener("placed", relabel);
  }
}
