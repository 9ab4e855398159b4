// The Lab. Once Run has been pressed its pictures come from Python in this browser, so the code in
// the editor never goes to a server.
import { on, setText } from "../bind.js";
import { saveFile } from "../sharing/download.js";
import { CodeEditor } from "./code_editor.js";
import { Marks, told } from "./marks.js";
import {
  codeIn,
  draftOf,
  keepDraft,
  keepVersion,
  keptWork,
  onWorkInAnotherTab,
} from "./notebook.js";
import { showVersions } from "./versions.js";

const MOST_RUN_S = 12;

export class Lab {
  #app;
  #marks;
  #editor = null;
  #challenge = null; // The one whose code is in the editor.
  #ran = null; // The code that the lower timeline is of, once there is any.
  #isLocal = false; // Whether Python here answers, in place of the server.
  #isAfresh = false;
  #isLoading = false;
  #mistake = null;
  #saved = null; // The code that Save last gave, until it has been marked and then edited.
  #hints = 0; // How many have been asked for.
  #newestId = 0;
  worstRequest; // It stays outlined while the pointer is on no other.

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.#app = app;
    this.#marks = new Marks(app.python);
    const { root, client } = app;
    client.detour = (message) => this.#detour(message);
    app.addEventListener("layout", () => this.#open());
    app.addEventListener("state", () => this.#editor?.box.isConnected && this.#follow());
    app.python.addEventListener("loading", ({ detail }) => {
      this.#isLoading = detail;
      this.#tell();
    });
    onWorkInAnotherTab(() => this.#tell());
    on(root, "click", "[data-run]", () => this.#run());
    on(root, "click", "[data-save]", () => this.#save());
    on(root, "click", "[data-worst]", () => this.#showWorst());
    on(root, "click", "[data-starter]", () =>
      this.#replace(this.#editor.box.defaultValue, "Before Start again"),
    );
    on(root, "click", "[data-versions]", () =>
      showVersions(this.#find(".versions"), this.#titles, (code) =>
        this.#replace(code, "Before another was restored"),
      ),
    );
    on(root, "click", "[data-hint]", () => {
      this.#hints = (this.#hints + 1) % (app.picture.challenge.hints.length + 1);
      this.#tell();
    });
    on(root, "change", "#scheduler-file", async (input) => {
      await codeIn(input.files[0]).then(
        (code) => this.#replace(code, "Before a file was opened"),
        (error) => app.refuse([error.message]),
      );
      input.value = "";
    });
    on(root, "click", "[data-explain]", ({ dataset: { explain } }) => {
      client.change({ step: explain || null, policy: null });
      this.#find(".lab").scrollIntoView({ block: "nearest" });
    });
    on(root, "click", "[data-handout]", () => {
      this.#find(".handout").open = true;
      this.#find(".handout summary").focus();
      this.#find(".handout").scrollIntoView();
    });
  }

  /** @param {string} selector */
  #find(selector) {
    return this.#app.main.querySelector(selector);
  }

  get #radios() {
    return [...this.#app.main.querySelectorAll("[name=challenge]")];
  }

  get #titles() {
    return Object.fromEntries(
      this.#radios.map((radio) => [radio.value, radio.nextElementSibling.textContent]),
    );
  }

  /** Of the code that is drawn. */
  get #mark() {
    return this.#ran === null ? undefined : this.#marks.of(this.#challenge, this.#ran);
  }

  /** The view opens on the server's picture, which is of the starter. */
  #open() {
    const element = this.#find(".code");
    [this.#ran, this.#mistake, this.#challenge, this.#isLocal] = [null, null, null, false];
    this.worstRequest = undefined;
    this.#editor =
      element &&
      new CodeEditor(element, {
        edit: () => this.#keep(),
        run: () => this.#run(),
        wipe: () => this.#setAside("Before it was typed over"),
      });
    if (!element) return;
    this.#editor.text = keptWork().code ?? this.#editor.text;
    this.#follow();
  }

  #keep() {
    const isMarked = (challenge) => this.#marks.of(challenge, this.#saved);
    if (this.#editor.text !== this.#saved && Object.keys(this.#titles).every(isMarked))
      this.#saved = null;
    if (!keepDraft(this.#challenge, this.#editor.text))
      this.#app.say("This browser will not keep your code. Press Save before you leave.");
    this.#tell();
  }

  /** @param {string} why */
  #setAside(why) {
    const { text: code, box } = this.#editor;
    if (code !== box.defaultValue) keepVersion({ code, challenge: this.#challenge, why });
  }

  /** @param {string} code @param {string} why */
  #replace(code, why) {
    this.#app.refuse([]);
    this.#app.say("What was in the editor is kept under Versions.");
    this.#setAside(why);
    this.#editor.replace(code);
  }

  #run() {
    [this.#ran, this.#isLocal, this.#isAfresh] = [this.#editor.text, true, true];
    this.#marks.forgetIfStopped(this.#challenge, this.#ran);
    this.#app.say("");
    this.#app.client.change({});
    this.#keep();
  }

  async #save() {
    const code = this.#editor.text;
    this.#saved = code;
    saveFile(new Blob([code]), "scheduler.py");
    try {
      for (const challenge of Object.keys(this.#titles)) {
        this.#tell();
        await this.#marks.get(challenge, code, () => this.#saved === code);
      }
    } catch ({ message }) {
      this.#saved = null;
      this.#app.refuse([`Saved scheduler.py, but did not mark it: Python ${message}.`]);
    }
    this.#tell();
  }

  #showWorst() {
    const { stopped_on, worst_seed, worst_step, worst_replica } = this.#mark;
    const [seed, step] = [
      String(stopped_on ?? worst_seed),
      stopped_on === null ? `${worst_step}` : null,
    ];
    const replica = worst_replica ? String(worst_replica) : null;
    this.#app.client.change({ seed, replica, step, policy: null, start: null, end: null });
    this.#find(".outcome").scrollIntoView({ block: "nearest" });
  }

  /** An answer to a message, if it concerns the code that was run. @param {any} message */
  #detour(message) {
    const { kind, what, query } = message;
    const isOfTheRun = ["show", "steps"].includes(kind) || what === "requests";
    if (!this.#isLocal || !isOfTheRun || Object.fromEntries(query).view !== "lab") return null;
    const asked = { ...message, code: this.#ran };
    if (kind === "show") return this.#draw(asked);
    return this.#app.python
      .ask(asked, { seconds: MOST_RUN_S })
      .catch((error) => ({ error: `Python ${error.message}.` }));
  }

  /** @param {any} message */
  async #draw(message) {
    const printed = this.#find(".printed");
    const isWanted = () => message.id === this.#newestId;
    const afresh = this.#isAfresh;
    let hasPrinted = false;
    const print = (text) => {
      if (!hasPrinted) printed.textContent = "";
      [hasPrinted, printed.hidden] = [true, false];
      printed.append(text);
    };
    this.#newestId = message.id;
    if (afresh) printed.hidden = true;
    try {
      const reply = await this.#app.python.ask(
        { ...message, afresh },
        { seconds: MOST_RUN_S, isWanted, print },
      );
      if (isWanted()) this.#isAfresh = false;
      if (isWanted() && message.code !== null)
        this.#mistake = reply.mistake && { ...reply.mistake, code: message.code };
      return reply;
    } catch ({ kind, message: why }) {
      const sentence = {
        unloaded: `Run needs Python, which ${why}. Your code is kept.`,
        late: `Your code ${why}. Look for a loop that never ends.`,
        crashed: `Python ${why}. Your code may have used up its memory.`,
      }[kind];
      // The same code would only be stopped again. With none, only the reference is drawn.
      if (message.code === this.#ran) this.#ran = null;
      this.#isLocal = kind !== "unloaded" && message.code !== null;
      this.#mistake = { sentence, line: null, isUnloaded: kind === "unloaded" };
      if (isWanted()) this.#app.client.change({});
      return null;
    }
  }

  /** After each picture. A challenge that has no code yet starts from that of the last. */
  #follow() {
    const { challenge } = this.#app.state.values;
    if (challenge !== this.#challenge) {
      [this.#challenge, this.#hints] = [challenge, 0];
      this.#editor.text = draftOf(challenge) ?? this.#editor.text;
      if (this.#isLocal && this.#ran !== this.#editor.text) this.#run();
    }
    const code = this.#ran;
    const isWanted = () => code === this.#ran && challenge === this.#challenge;
    if (code !== null && !this.#mistake && !this.#isAfresh)
      this.#marks
        .get(challenge, code, isWanted)
        .catch(({ message }) => this.#app.refuse([`Marking needs Python, which ${message}.`]))
        .then(() => this.#tell());
    this.#tell();
  }

  /** Puts all that is known on the screen. */
  #tell() {
    if (!this.#editor?.box.isConnected) return;
    const { picture, state, stages } = this.#app;
    const [mark, code] = [this.#isAfresh ? undefined : this.#mark, this.#editor.text];
    const hasFailed = Boolean(this.#mistake && !this.#mistake.isUnloaded);
    const wrong =
      this.#mistake ?? (mark?.error && { ...mark, sentence: mark.error, code: this.#ran });
    const { classList } = this.#find(".lab");
    if (classList.contains("failed") !== classList.toggle("failed", hasFailed))
      stages.get("a").refit(); // It takes over the time axis, or gives it back.
    const alert = this.#find("[data-mistake]");
    alert.hidden = !wrong;
    setText(alert, wrong ? told(wrong.sentence, wrong.line) : "");
    this.#editor.mark("data-wrong", wrong?.line && wrong.code === code ? [wrong.line] : []);
    const isDrawn = code === (this.#ran ?? this.#editor.box.defaultValue) && !hasFailed;
    this.#editor.mark("data-lit", isDrawn ? picture.challenge.acted : []);

    const { seed, step, replica } = state.values;
    const isAtWorst =
      mark?.worst_seed === seed &&
      mark.worst_step === step &&
      mark.worst_replica === replica &&
      !hasFailed;
    const isEdited = mark && !hasFailed && code !== this.#ran;
    const verdict = this.#find("[data-verdict]");
    const more = [isAtWorst && mark.worst_wait, isEdited && "You have edited it since."];
    setText(verdict, [this.#verdict(mark, hasFailed), ...more].filter(Boolean).join(" "));
    verdict.parentNode.classList.toggle("right", Boolean(mark?.passed && !hasFailed));
    verdict.parentNode.classList.toggle("over", hasFailed || Boolean(mark && !mark.passed));
    const worst = this.#find("[data-worst]");
    worst.hidden =
      hasFailed || mark?.passed || (mark?.stopped_on ?? mark?.worst_seed ?? null) === null;
    setText(worst, mark?.error ? "Show me that run" : "Show me the worst request");
    this.worstRequest = isAtWorst ? mark.worst_request : undefined;
    if (isAtWorst)
      for (const stage of stages.values())
        stage.light((spot) => spot.request === this.worstRequest);

    const { hints } = picture.challenge;
    const hint = hints[this.#hints - 1];
    setText(
      this.#find("[data-hinted]"),
      hint ? `Hint ${this.#hints} of ${hints.length}: ${hint}` : "",
    );
    setText(
      this.#find("[data-hint]"),
      !hint ? "Hint" : hints[this.#hints] ? "Next hint" : "Hide the hint",
    );
    const saved = this.#find("[data-saved]");
    setText(saved, this.#saved === null ? "" : this.#marks.report(this.#titles, this.#saved));
    saved.classList.toggle("warning", saved.textContent.includes("broken"));
    for (const { value, nextElementSibling: tab } of this.#radios) {
      const badge = this.#marks.badge(value, code);
      if (badge) tab.dataset.best = badge;
      else delete tab.dataset.best;
    }
  }

  /** @param {any} mark @param {boolean} hasFailed */
  #verdict(mark, hasFailed) {
    if (this.#isLoading) return "Loading Python, which takes some seconds…";
    if (this.#isAfresh && this.#ran !== null) return "Running…";
    if (hasFailed)
      return `Your code did not finish on seed ${this.#app.state.values.seed}, so only the reference is drawn.`;
    if (this.#ran === null)
      return "The reference is above, and the starter below. Press Run to draw and mark the code in the editor. It runs and stays in this browser.";
    return mark ? `${mark.feedback} Points: ${mark.points} of 100.` : "Marking it on many seeds…";
  }
}
