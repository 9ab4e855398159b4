// A text box for Python: line numbers, colours, and indenting that leaves the keyboard a way out.
import { addTo } from "../figure/measure.js";

const INDENT = "    ";
const MOST_COLOURED_LINES = 2000;
const KEYWORDS =
  "and|as|assert|break|class|continue|def|del|elif|else|except|finally|for|from|global|if|import|in|is|lambda|not|or|pass|raise|return|try|while|with";
const TOKENS = new RegExp(
  `(#.*)|(""".*?"""|"[^"]*"|'[^']*'|\\b(?:\\d[\\d_.]*|True|False|None)\\b)|\\b(${KEYWORDS})\\b`,
);
const ROLES = ["", "comment", "literal", "keyword"]; // As `split` gives them, in turn.

export class CodeEditor {
  #letsGo = false; // After Escape, Tab moves the focus as it does elsewhere.

  /** `wipe` is told before most of the text is deleted or typed over.
   * @param {HTMLElement} element @param {Record<"edit" | "run" | "wipe", () => void>} handlers */
  constructor(element, { edit, run, wipe }) {
    this.box = element.querySelector("textarea");
    this.lines = element.querySelector(".lines");
    this.box.onbeforeinput = () => {
      if (this.box.selectionEnd - this.box.selectionStart > this.text.length / 2) wipe();
    };
    this.box.oninput = () => {
      this.#colour();
      edit();
    };
    this.box.onscroll = () => this.box.scrollTo(0, 0); // Only the frame around both layers scrolls.
    this.box.onkeydown = (event) => {
      const isRun = event.key === "Enter" && (event.ctrlKey || event.metaKey);
      if (isRun) run();
      if (isRun || (!event.isComposing && this.#indents(event))) event.preventDefault();
      if (event.key !== "Shift") this.#letsGo = event.key === "Escape";
    };
    this.#colour();
  }

  get text() {
    return this.box.value;
  }

  /** Without counting as an edit. @param {string} text */
  set text(text) {
    this.box.value = text;
    this.#colour();
  }

  /** As one edit, which Ctrl+Z takes back. @param {string} text */
  replace(text) {
    this.#type(text, 0, this.text.length);
    this.box.setSelectionRange(0, 0);
    this.lines.closest(".code").scrollTo(0, 0);
  }

  /** @param {string} attribute @param {number[]} numbers Lines, counted from 1 */
  mark(attribute, numbers) {
    for (const [index, line] of [...this.lines.children].entries())
      line.toggleAttribute(attribute, numbers.includes(index + 1));
    const [line, frame] = [this.lines.children[numbers[0] - 1], this.lines.closest(".code")];
    const isUnseen =
      line &&
      Math.abs(line.offsetTop - frame.scrollTop - frame.clientHeight / 2) >
        frame.clientHeight / 2 - line.offsetHeight;
    if (isUnseen) frame.scrollTop = line.offsetTop - frame.clientHeight / 2;
  }

  /** Only this old command keeps the browser's own undo history.
   * @param {string} text @param {number} from @param {number} to */
  #type(text, from, to) {
    this.box.focus();
    this.box.setSelectionRange(from, to);
    if (text || from < to) document.execCommand(text ? "insertText" : "delete", false, text);
  }

  /** Says whether the key was one that indents. @param {KeyboardEvent} event */
  #indents({ key, shiftKey, ctrlKey, metaKey, altKey }) {
    const { value, selectionStart: from, selectionEnd: to } = this.box;
    const lineStart = value.slice(0, from).lastIndexOf("\n") + 1;
    const before = value.slice(lineStart, from);
    if (ctrlKey || metaKey || altKey || (key === "Tab" && this.#letsGo)) return false;
    if (key === "Enter") {
      const opensBlock = /^[^#]*:\s*(#.*)?$/.test(before);
      this.#type(`\n${before.match(/^\s*/)[0]}${opensBlock ? INDENT : ""}`, from, to);
    } else if (key === "Backspace" && from === to && /^ +$/.test(before)) {
      this.#type("", from - (before.length % INDENT.length || INDENT.length), to);
    } else if (key === "Tab" && from === to && !shiftKey) {
      this.#type(INDENT.slice(before.length % INDENT.length), from, to);
    } else if (key === "Tab") {
      const end = `${value}\n`.indexOf("\n", Math.max(from, to - 1));
      const block = value.slice(lineStart, end);
      const moved = shiftKey
        ? block.replace(/^( {1,4}|\t)/gm, "")
        : block.replace(/^(?=.)/gm, INDENT);
      if (moved !== block) this.#type(moved, lineStart, end);
      const caret = Math.max(lineStart, from + moved.length - block.length);
      this.box.setSelectionRange(
        ...(from === to ? [caret, caret] : [lineStart, lineStart + moved.length]),
      );
    } else return false;
    return true;
  }

  #colour() {
    this.lines.replaceChildren();
    for (const [number, text] of this.text.split("\n").entries()) {
      const line = addTo(this.lines, "");
      const parts = number < MOST_COLOURED_LINES ? text.split(TOKENS) : [text];
      for (const [index, part] of parts.entries())
        if (part) addTo(line, ROLES[index % ROLES.length], "span").textContent = part;
    }
  }
}
