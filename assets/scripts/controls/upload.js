// A visitor's own trace: sending it, choosing its columns, and removing it.
import { fill, on } from "../bind.js";
import { base64Of } from "./files.js";
import { isConfig, useConfig } from "./own_server.js";

/** @typedef {{name: string, data: string}} Encoded */
/** @typedef {Encoded & {more: Encoded[], query: [string, string][]}} Sent
 * A file as it was read, with any other results of the same server. */

const PARTS = ["prompt", "output", "arrival"];

export class Upload {
  /** @type {Sent | null} The file that the server holds. */ file = null;
  #app;
  #name = ""; // Of the trace, which may also have come with the page.
  #refused = null; // A file that was refused, and the names of its columns.

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.#app = app;
    const { root } = app;
    on(root, "change", "#trace", (input) => this.#pick(input));
    on(root, "click", "[data-forget]", () => this.#remove());
    on(root, "click", "[data-columns]", (button) => {
      if (button.closest(".notices")) this.#askForColumns(this.#refused);
      // A file that was just removed is still on show, until the next picture comes.
      else if (this.file) this.#askForColumns({ ...app.picture.trace, file: this.file });
    });
  }

  /** Keeps the trace in the Preset menu. @param {HTMLOptionElement | null} option */
  offer(option) {
    this.#name = this.#app.picture.trace?.name ?? this.#name;
    if (!option) return;
    option.hidden = option.disabled = !this.#name;
    option.textContent = this.#name;
    option.form.querySelector("[data-columns]")?.toggleAttribute("hidden", !this.file);
  }

  /** Gives the server's answer if it took the file. If not, nothing has changed. @param {Sent} file */
  async send(file) {
    const app = this.#app;
    app.say(`Reading and running ${file.name}…`);
    let answer = null;
    try {
      answer = await app.client.ask("upload", file);
      [this.file, this.#name] = [file, file.name];
      app.client.aside = false;
    } catch (error) {
      this.#refused = { file, header: error.header };
      app.refuse([error.message], error.header?.length > 0);
    }
    app.say("");
    return answer;
  }

  /** @param {HTMLInputElement} input */
  async #pick(input) {
    const files = [...input.files];
    const { mostMb } = input.dataset;
    try {
      if (files.reduce((sum, file) => sum + file.size, 0) > mostMb * 1e6) {
        const what = files[1] ? `The size of these ${files.length} files` : files[0].name;
        throw new Error(
          `${what} is over the page's limit of ${mostMb} MB. Gzip it or cut it; batchlab compare takes larger files.`,
        );
      }
      // Columns that were chosen for one file say nothing about the next.
      const columns = this.file ? null : this.#app.state.query.columns;
      const [configs, more] = [[], []];
      for (const file of files) {
        if (await isConfig(file)) configs.push(file);
        else more.push({ name: file.name, data: await base64Of(file) });
      }
      if (more.length) await this.#use({ ...more.pop(), more }, columns);
      for (const config of configs) await useConfig(this.#app, config);
    } catch (error) {
      this.#app.refuse([error.message]);
    }
    input.value = "";
  }

  /** @param {Encoded & {more: Encoded[]}} file @param {string | null} columns */
  async #use(file, columns) {
    const app = this.#app;
    const { name, data, more } = file;
    const isReadAgain = file === this.file; // With other columns.
    await app.settled(); // A number of requests that was just typed decides how much is read.
    const query = Object.entries({ ...app.state.query, columns }).filter(([, value]) => value);
    const answer = await this.send({ name, data, more, query });
    if (!answer) return;
    if (isReadAgain) return app.client.change({ columns: columns || null });
    app.menus.forgetTraffic();
    // Means alone are no traffic to look at, so they open beside their simulation.
    const real = answer.is_benchmark ? { measured: "1", view: null } : {};
    app.choose({ trace: null, columns: columns || null, ...real });
  }

  async #remove() {
    await this.#app.client.ask("upload");
    [this.file, this.#name] = [null, ""];
    this.#app.client.change({ trace: null, columns: null });
  }

  /** @param {{file: Sent, header: string[], columns?: string[]}} what */
  #askForColumns({ file, header, columns }) {
    const dialog = this.#app.root.querySelector("dialog.columns");
    const form = dialog.querySelector("form");
    const menu = (part) => form.querySelector(`[data-part=${part}]`);
    const asked = Object.fromEntries(file.query).columns ?? "";
    fill(form, { name: file.name, header });
    for (const [index, part] of PARTS.entries()) menu(part).value = columns?.[index] ?? "";
    if (columns && !columns[2]) menu("arrival").value = "none";
    menu("unit").value = asked.match(/:(s|ms|us|ns)$/)?.[0] ?? "";
    form.onsubmit = ({ submitter }) => {
      if (!submitter.value) return;
      const [prompt, output, arrival] = PARTS.map((part) => menu(part).value);
      const unit = arrival === "none" ? "" : menu("unit").value;
      const chosen = Object.entries({ prompt, output, arrival: arrival + unit });
      this.#use(file, chosen.flatMap(([part, name]) => (name ? `${part}=${name}` : [])).join());
    };
    dialog.showModal();
  }
}
