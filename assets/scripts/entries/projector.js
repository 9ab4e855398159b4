// The entry point of the projector in Live.
import { on } from "../bind.js";
import { connect } from "../live/connect.js";
import { scroller } from "../live/scroller.js";

const projector = document.querySelector(".projector");
const hasKey = projector.dataset.hasKey === "true";
if (!hasKey && innerWidth < 640 && !location.search.includes("key=")) location.replace("join");

const form = projector.querySelector("form");
const rounds = projector.querySelector(".rounds");
const scroll = scroller(projector.querySelector("canvas"));
let shown = { values: {} };

const command = connect(projector, "/live/projector", (view) => {
  // The key is another once the command has been started again, perhaps from another tab.
  if (view.has_key !== hasKey) return location.replace("?view=live");
  scroll(view);
  // A menu is left alone while its value stands, since it may be open.
  for (const [name, value] of Object.entries(hasKey ? view.values : {}))
    if (value !== shown.values[name] || view.refusal) form.elements[name].value = value;
  if (view.rounds.at(-1)?.key !== shown.rounds?.at(-1)?.key) rounds.scrollLeft = rounds.scrollWidth;
  shown = view;
});
on(form, "click", "button[type=button]", ({ value }) => command(value));
on(form, "change", "select, [type=radio]", ({ name, value }) => {
  command(`${name}=${value}`);
  shown.values[name] = value; // If the server has another, the next view puts that back.
});

/** @param {string} theme */
function setTheme(theme) {
  projector.dataset.theme = theme;
  for (const link of projector.querySelectorAll("nav a"))
    link.search = link.search.split("&")[0] + (theme && `&theme=${theme}`);
}
setTheme(new URLSearchParams(location.search).get("theme") ?? "");
on(projector, "click", "[data-theme-switch]", () => {
  setTheme(getComputedStyle(projector).colorScheme === "dark" ? "light" : "dark");
  history.replaceState(null, "", projector.querySelector("[aria-current]").href);
});
