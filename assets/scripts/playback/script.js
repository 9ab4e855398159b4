// Reads a `Cast` of core/presentation/messages.py: what each request is doing at one moment.

/** @typedef {{state: string, since: number, place: number, replica: number, next?: any, words: string[], guess?: any, actor: any, part: any}} Role */

/** @param {Role} role */
export const isQueued = ({ state }) => state === "waiting" || state === "preempted";

/** @param {Role} role */
export const isSeated = (role) =>
  !isQueued(role) && !["coming", "crossing", "done"].includes(role.state);

/** @param {any} cast @param {string} side @param {number} at @returns {Role[]} */
export function rolesAt({ actors, scripts }, side, at) {
  return scripts[side].parts.map((part, index) => {
    const now = part.cues.findLastIndex((cue) => cue.at <= at);
    const { at: since, state = "coming", place, replica = 0 } = part.cues[now] ?? {};
    const written = part.tokens.findLastIndex((time) => time <= at) + 1;
    const actor = actors[index];
    const checked = part.guesses?.find((each) => each.at <= at && at < each.until);
    const guess = checked && { ...checked, isJudged: at >= checked.judged };
    const [words, next] = [actor.answer.split(" ", written), part.cues[now + 1]];
    return { state, since, place, replica, next, words, guess, actor, part };
  });
}
