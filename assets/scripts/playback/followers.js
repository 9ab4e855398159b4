// The parts of a page, besides the timelines, that follow the playhead.
import { setText } from "../bind.js";
import { isQueued, isSeated, rolesAt } from "./script.js";

/** @typedef {import("./curtain.js").Moment} Moment */
/** @typedef {(picture: any, moment: Moment) => void} Follower */

/** @param {HTMLElement} list @returns {Follower} */
const counters =
  (list) =>
  (_, { frameOf }) => {
    const frame = frameOf(list.dataset.counters);
    for (const counter of list.querySelectorAll("dd"))
      setText(counter, frame[counter.dataset.counter].toLocaleString("en"));
  };

/** Lights the lines that built the step under the playhead. @param {HTMLElement} list @returns {Follower} */
const loop =
  (list) =>
  ({ loops }, { frameOf, isFinished }) => {
    const side = list.dataset.loop;
    const { steps, is_running } = frameOf(side);
    const [ran, acted] = [loops[side].ran[steps], loops[side].acted[steps]];
    for (const [index, line] of list.querySelectorAll("li").entries()) {
      const isNow = is_running && !isFinished;
      line.toggleAttribute("data-ran", Boolean(isNow && ran?.includes(index)));
      line.toggleAttribute("data-lit", Boolean(isNow && acted?.includes(index)));
    }
  };

const DOING = {
  prefill: "reading",
  recomputing: "reading",
  generating: "writing",
  padding: "blocked",
};

/** @param {import("./script.js").Role} role */
function chatStatus(role) {
  if (role.state === "coming") return "not asked yet";
  if (isQueued(role)) return "waiting for a slot";
  if (role.state === "crossing") return "moving to another replica";
  if (role.state === "padding") return "finished, but its slot is held";
  return role.state === "done" ? role.part.verdict : (DOING[role.state] ?? role.state);
}

/** @param {HTMLElement} column @returns {Follower} */
const chats =
  (column) =>
  ({ cast }, { at }) => {
    const roles = cast ? rolesAt(cast, column.dataset.chats, at) : [];
    for (const [index, thread] of column.querySelectorAll(".threads > li").entries()) {
      const [, answer, status] = thread.children;
      thread.dataset.state = roles[index].state;
      setText(answer, roles[index].words.join(" "));
      setText(status, chatStatus(roles[index]));
    }
    for (const [slot, item] of column.querySelectorAll(".slots > li").entries()) {
      const role = roles.find((each) => isSeated(each) && each.place === slot);
      const doing = role ? `${role.actor.name}, ${DOING[role.state] ?? role.state}` : "idle";
      Object.assign(item.dataset, {
        state: role?.state ?? "idle",
        colour: role?.actor.colour ?? "",
      });
      setText(item, `${cast.scripts[column.dataset.chats].seats[slot]}: ${doing}`);
    }
  };

/** @param {HTMLElement} element @returns {Follower[]} */
export const followersIn = (element) =>
  Object.entries({ counters, loop, chats }).flatMap(([name, follow]) =>
    [...element.querySelectorAll(`[data-${name}]`)].map(follow),
  );
