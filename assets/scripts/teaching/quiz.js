// One question at a time. Answers are stored by name, so questions may be added or reordered.
import { on } from "../bind.js";

const QUIZ_KEY = "batchlab.quiz";

/** @typedef {{format: 1, answers: Record<string, string>, reading: string | null}} Progress */

/** @returns {Progress | undefined} */
function storedProgress() {
  try {
    const stored = JSON.parse(localStorage.getItem(QUIZ_KEY));
    return { format: 1, answers: { ...stored.answers }, reading: stored.reading };
  } catch {
    return undefined;
  }
}

/** @param {HTMLElement} quiz */
export function startQuiz(quiz) {
  const progress = storedProgress() ?? { format: 1, answers: {}, reading: null };
  const all = (selector, within = quiz) => [...within.querySelectorAll(selector)];
  const questions = all("[data-question]");
  const answerTo = (question) =>
    all("[data-choice]", question).find(
      (c) => c.dataset.choice === progress.answers[question.dataset.question],
    );
  const isRight = (question) => answerTo(question)?.matches("[data-right]");

  function render() {
    const current =
      questions.find((question) => question.dataset.question === progress.reading) ??
      questions.find((question) => !answerTo(question)) ??
      quiz.querySelector("[data-end]");
    for (const section of all("section")) section.hidden = section !== current;
    const score = questions.filter(isRight).length;
    for (const place of all("[data-score]"))
      place.textContent = `score ${score} of ${questions.filter(answerTo).length}`;
    quiz.querySelector("[data-right-count]").textContent = score;
    questions.forEach((question, index) => {
      const answer = answerTo(question);
      question.classList.toggle("answered", Boolean(answer));
      for (const choice of all("[data-choice]", question)) {
        choice.ariaDisabled = String(Boolean(answer));
        choice.ariaPressed = String(choice === answer);
      }
      for (const why of all("[data-explains]", question))
        why.hidden = why.dataset.explains !== answer?.dataset.choice;
      const next = question.querySelector("[data-next]");
      next.hidden = !answer;
      next.textContent = questions.every(answerTo) ? "See my score" : "Next question";
      const review = all("[data-review]")[index];
      review.className = isRight(question) ? "right" : "over";
      review.firstElementChild.textContent = isRight(question) ? "Right:" : "Missed:";
    });
    return current;
  }

  /** Another tab may have gone further meanwhile, so a change starts from what is stored now.
   * @param {(progress: Progress) => object} change */
  function update(change) {
    Object.assign(progress, storedProgress());
    Object.assign(progress, change(progress));
    try {
      localStorage.setItem(QUIZ_KEY, JSON.stringify(progress));
    } catch {
      // Storage is off, as in some frames. The quiz still works until a reload.
    }
    return render();
  }

  on(quiz, "click", "section:not(.answered) [data-choice]", (choice) => {
    const name = choice.closest("section").dataset.question;
    const isOpen = () => !answerTo(choice.closest("section")); // The first answer stands.
    update(({ answers }) => ({
      answers: isOpen() ? { ...answers, [name]: choice.dataset.choice } : answers,
      reading: name,
    }));
  });
  const turn = (change) => update(change).querySelector("h1").focus();
  on(quiz, "click", "[data-next]", (button) => {
    const later = questions.slice(questions.indexOf(button.closest("section")) + 1);
    turn(() => ({ reading: later.find((each) => !answerTo(each))?.dataset.question ?? null }));
  });
  on(quiz, "click", "[data-go-to]", (button) => turn(() => ({ reading: button.dataset.goTo })));
  on(quiz, "click", "[data-restart]", () => turn(() => ({ answers: {}, reading: null })));
  render();
}
