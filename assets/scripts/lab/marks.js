// Marks code in this browser's Python, once for each text and challenge, and puts marks into words.
import { bestOn, keepIfBest, keptWork } from "./notebook.js";

const MOST_MARKING_S = 45;

export class Marks {
  #python;
  #known = new Map();

  /** @param {import("../connection/python.js").Python} python */
  constructor(python) {
    this.#python = python;
  }

  /** @param {string} challenge @param {string} code */
  of(challenge, code) {
    return this.#known.get(`${challenge} ${code}`);
  }

  /** Python may have been stopped only because the computer was busy.
   * @param {string} challenge @param {string} code */
  forgetIfStopped(challenge, code) {
    if (this.of(challenge, code)?.isStopped) this.#known.delete(`${challenge} ${code}`);
  }

  /** Rejects only if Python cannot be loaded.
   * @param {string} challenge @param {string} code @param {() => boolean} [isWanted] */
  async get(challenge, code, isWanted = () => true) {
    const message = { kind: "mark", query: [], aside: false, challenge, code };
    const how = {
      seconds: MOST_MARKING_S,
      isWanted: () => isWanted() && !this.of(challenge, code),
    };
    const reply = await this.#python.ask(message, how).catch((error) => {
      if (error.kind === "unloaded") throw error;
      const why = `Python ${error.message}.`;
      return { mark: { points: 0, feedback: "It was not marked.", error: why, isStopped: true } };
    });
    if (!reply) return;
    this.#known.set(`${challenge} ${code}`, reply.mark);
    keepIfBest(challenge, code, reply.mark);
  }

  /** A tick or a cross is always about the code at hand. @param {string} challenge @param {string} code */
  badge(challenge, code) {
    const mark = this.of(challenge, code);
    if (mark) return mark.error ? "✗" : `${mark.passed ? "✓" : "·"} ${mark.points}`;
    const [best, score] = [bestOn(challenge), keptWork().best[challenge]];
    return best ? `(best ${best.points})` : score && `(old score ${score})`;
  }

  /** How a file that was saved fares. @param {Record<string, string>} titles @param {string} code */
  report(titles, code) {
    const marks = Object.keys(titles).map((name) => ({ name, ...this.of(name, code) }));
    if (marks.some(({ feedback }) => !feedback))
      return "Saved scheduler.py. Marking it on every challenge…";
    const points = marks.map(({ name, points }) => `${titles[name]} ${points}`).join(", ");
    const failed = marks.filter(({ error }) => error);
    // A file may have only one of the two functions, for an assignment that needs no more.
    const isUnwritten = ({ error }) =>
      failed.length < marks.length && error.startsWith("There is no function named");
    const broken = failed.filter((mark) => !isUnwritten(mark));
    const where = broken.length < marks.length ? broken.map(({ name }) => titles[name]) : [];
    const isBeaten = marks.some(({ name, points }) => bestOn(name)?.points > points);
    return [
      broken.length
        ? `Saved scheduler.py, but it is broken on ${where.join(", ") || "every challenge"}. ${told(broken[0].error, broken[0].line)}`
        : "Saved scheduler.py.",
      `Its points: ${points}.${isBeaten ? " Versions has code that earned more on some." : ""}`,
      ...failed
        .filter(isUnwritten)
        .slice(0, 1)
        .map(({ error }) => error),
    ].join(broken.length ? "\n" : " ");
  }
}

/** @param {string} sentence @param {number | null} line */
export const told = (sentence, line) => (line ? `Line ${line}: ${sentence}` : sentence);
