// Reads a `Cast` of core/presentation/messages.py: what each request is doing at one moment.

/** @typedef {{state: string, place: number, words: string[], guess?: any, actor: any, part: any}} Role */

/** @param {Role} role */
export const isQueued = ({ state }) => state === "waiting" || state === "preempted";

/** @param {Role} role */
export const isSeated = (role) => !isQueued(role) && !["coming", "done"].includes(role.state);

/** @param {any} cast @param {string} side @param {number} at @returns {Role[]} */
export function rolesAt({ actors, scripts }, side, at) {
  return scripts[side].parts.map((part, index) => {
    const { state = "coming", place } = part.cues.findLast((cue) => cue.at <= at) ?? {};
    const written = part.tokens.findLastIndex((time) => time <= at) + 1;
    const actor = actors[index];
    const checked = part.guesses?.find((each) => each.at <= at && at < each.until);
    const guess = checked && { ...checked, isJudged: at >= checked.judged };
    return { state, place, words: actor.answer.split(" ", written), guess, actor, part };
  });
}
