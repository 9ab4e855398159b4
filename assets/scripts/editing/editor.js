// The table of requests. It passes each cell on as typed, and Python says which ones are bad.
import { on, setText } from "../bind.js";
import { isRow, pastedRows } from "./pasting.js";
import { showHandles, wireHandles } from "./handles.js";

/** @typedef {[typed: string, lastGood: string]} Cell */

const LEAST = [null, 0, 1, 1]; // By column, for the arrow keys and for dragging.
const NEW_ROW = ["", "0", "16", "8"];

export class Editor {
  /** @type {Cell[][]} */ rows = [];
  #app;
  #faults = [];
  #listed; // The requests that the rows were last sent or filled for.
  #undo = [];

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.#app = app;
    const { root } = app;
    const place = (element) => [
      element.closest("tr").sectionRowIndex,
      element.closest("td").cellIndex,
    ];
    on(root, "click", "[data-edit]", () => this.#open(true));
    on(root, "click", "[data-done]", () => this.#open(false));
    on(root, "click", "[data-undo]", () => this.undo());
    on(root, "click", "[data-clear]", () => this.edit(() => this.rows.splice(1)));
    on(root, "click", "[data-add]", () => this.#add());
    on(root, "click", "[data-remove]", (button) => {
      const [row] = place(button);
      this.edit(() => this.rows.splice(row, 1));
      this.#input(Math.min(row, this.rows.length - 1), 0).focus();
    });
    on(root, "input", "[data-column]", (input) => (input.dataset.editing = "yes"));
    on(root, "change", "[data-column]", (input) => {
      const [row, column] = place(input);
      if (!input.dataset.editing) return; // An arrow key or a paste has taken its place.
      delete input.dataset.editing;
      this.edit(() => (this.rows[row][column][0] = input.value));
    });
    on(root, "paste", "[data-column]", (input, event) => {
      const text = event.clipboardData.getData("text");
      if (!/[\t\n]/.test(text.trim()) && !isRow(text)) return;
      event.preventDefault();
      delete input.dataset.editing;
      this.edit(() => this.#paste(pastedRows(text), ...place(input)));
    });
    on(root, "keydown", "[data-column]", (input, event) => {
      const [row, column] = place(input);
      const by = { ArrowUp: 1, ArrowDown: -1 }[event.key];
      if (!by || !column) return;
      event.preventDefault();
      const from = Number.isFinite(Number(input.value)) ? input.value : this.rows[row][column][1];
      delete input.dataset.editing;
      this.edit(() => this.set(row, column, Number(from) + by));
    });
    app.addEventListener("state", () => this.#follow());
    wireHandles(app, this);
  }

  get #panel() {
    return this.#app.root.querySelector(".editor");
  }

  get isOpen() {
    return this.#panel?.hidden === false;
  }

  /** Changes the rows and runs them. @param {() => void} change
   * @param {boolean} goesOn Whether this continues the last edit, and is undone with it */
  edit(change, goesOn = false) {
    const { client } = this.#app;
    const { cells } = client.changes;
    const before = cells ? { cells } : { listed: this.#app.state.query.listed ?? null };
    if (!goesOn) this.#undo.push({ rows: structuredClone(this.rows), changes: before });
    change();
    client.change({ cells: JSON.stringify(this.rows) });
    this.#listed = undefined;
    this.#render();
  }

  /** @param {number} row @param {number} column @param {number} value */
  set(row, column, value) {
    this.rows[row][column][0] = String(Math.max(LEAST[column], Math.round(100 * value) / 100));
  }

  /** @param {boolean} isOpen */
  #open(isOpen) {
    const more = this.#app.root.querySelector("[data-more]");
    this.#panel.hidden = !isOpen;
    if (more.ariaExpanded === "true") more.click();
    this.#follow();
    const opener = this.#app.root.querySelector("[data-edit]");
    if (!isOpen) return (opener.offsetParent ? opener : more).focus();
    this.#render();
    this.#input(0, 0).focus({ preventScroll: true });
    this.#input(0, 0).scrollIntoView({ block: "nearest" });
  }

  #add() {
    const row = Object.assign([...NEW_ROW], { 1: this.rows.at(-1)[1][1] });
    this.edit(() => this.rows.push(row.map((text) => [text, text])));
    this.#input(this.rows.length - 1, 0).focus();
  }

  /** As in a spreadsheet, from this cell on. Whole rows in the first cell replace the table.
   * @param {string[][]} pasted @param {number} top @param {number} left */
  #paste(pasted, top, left) {
    const hasNoNames = pasted.every((row) => row.length === 3 && /^[\d.,]+$/.test(row[0]));
    const isWhole = pasted.every((row) => row.length === NEW_ROW.length);
    const first = hasNoNames ? 1 : isWhole ? 0 : left; // A whole request goes in its own columns.
    if (!top && !left && pasted.length > 1 && pasted[0].length >= 3) this.rows = [];
    for (const [down, texts] of pasted.entries()) {
      this.rows[top + down] ??= NEW_ROW.map((text) => [text, text]);
      for (const [across, text] of texts.slice(0, NEW_ROW.length - first).entries())
        this.rows[top + down][first + across][0] = text;
    }
  }

  undo() {
    const last = this.#undo.pop();
    if (!last) return;
    [this.rows, this.#listed] = [last.rows, undefined];
    const hasFaults = last.rows.flat().some(([typed, good]) => typed && typed !== good);
    this.#app.client.change(hasFaults ? { cells: JSON.stringify(last.rows) } : last.changes);
    this.#render();
  }

  /** Takes the requests from the picture, but keeps what was typed into a bad cell. */
  #follow() {
    const { picture, state, client } = this.#app;
    if (this.isOpen && !picture.editable.length) this.#panel.hidden = true;
    if (picture.editable && !client.pending.length) {
      const listed = JSON.stringify(picture.editable);
      if (this.#listed === undefined) this.#faults = state.faults;
      else if (listed !== this.#listed) [this.#faults, this.#undo] = [[], []]; // Other traffic.
      const rows = picture.editable.map((row) => row.map((text) => [text, text]));
      for (const { row, column } of this.#faults) rows[row][column][0] = this.rows[row][column][0];
      [this.rows, this.#listed] = [rows, listed];
      if (this.isOpen) this.#render();
    }
    showHandles(this.#app, this.isOpen);
  }

  /** @param {number} row @param {number} column */
  #input(row, column) {
    return this.#panel.querySelector("tbody").rows[row].cells[column].firstElementChild;
  }

  /** Rows are reused, so that the focus stays where it is. */
  #render() {
    const find = (selector) => this.#panel.querySelector(selector);
    const body = find("tbody");
    while (body.rows.length > this.rows.length) body.lastElementChild.remove();
    while (body.rows.length < this.rows.length)
      body.append(find("[data-row]").content.cloneNode(true));
    for (const [row, cells] of this.rows.entries()) {
      body.rows[row].dataset.colour = row % this.#panel.dataset.colours;
      const remove = body.rows[row].querySelector("[data-remove]");
      Object.assign(remove, {
        ariaLabel: `Remove request ${row + 1}`,
        disabled: this.rows.length < 2,
      });
      for (const [column, [typed]] of cells.entries()) {
        const input = this.#input(row, column);
        if (!input.dataset.editing && input.value !== typed) {
          input.value = typed;
          if (input.matches(":focus")) input.select();
        }
        input.ariaLabel = `${input.dataset.column} of request ${row + 1}`;
        input.ariaInvalid = String(this.#faults.some((f) => f.row === row && f.column === column));
      }
    }
    const told = this.#faults.slice(0, 3).map(({ row, text }) => `Request ${row + 1}: ${text}`);
    const meanwhile = told.length ? ["A marked cell runs with its last good value."] : [];
    setText(find("[data-faults]"), [...told, ...meanwhile].join("\n"));
    find("[data-faults]").hidden = !told.length;
    find("[data-undo]").disabled = !this.#undo.length;
  }
}
