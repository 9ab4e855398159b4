// The menus. One choice may displace what the user set under another; going back restores it.
import { on } from "../bind.js";

/** A preset or a ready pair always starts afresh. These other choices remember. */
const REMEMBERS = /^(engine=.*|preset=(listed)?|pair=(batching|other))$/;

export class Menus {
  #app;
  /** @type {Record<string, import("../connection/client.js").Changes>} What each choice had when
   * it was left, by `name=value`. The tab's history keeps it through a reload. */
  left = {};

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.#app = app;
    on(app.root, "change", "select[name]", (menu) => this.#choose(menu));
    on(app.root, "change", "form.controls [name]", ({ name }) => {
      // What is set by hand under other sides is not undone by going back.
      if (!app.state.lower_only.includes(name)) delete this.left["pair=batching"]?.[name];
    });
    on(app.root, "click", "[data-reset]", () => this.#forget(/^(engine|pair)=/));
    // Not only this menu can displace the user's own traffic: so can a file, a link or a reset.
    app.addEventListener("state", () => {
      const menu = app.root.querySelector("form:has([data-more]) select[name=preset]");
      if (menu && !app.client.pending.length) this.#leave(menu);
    });
    app.addEventListener("layout", () => this.#forget(/^engine=/));
  }

  /** The user's own requests and sides are on a menu while they are shown or can be gone back to. */
  offerOwnChoices() {
    const { root, state, picture } = this.#app;
    for (const { option, name, label } of state.own) {
      const menu = root.querySelector(`select[name=${option}]`);
      if (!menu) continue;
      const known = [...menu.options].find(({ value }) => value === name);
      (known ?? menu.appendChild(new Option("", name))).text = label;
    }
    for (const option of root.querySelectorAll("option[data-own]")) {
      const { name } = option.parentElement;
      const isShown = state.values[name] === option.value;
      option.hidden = option.disabled = !isShown && !this.left[`${name}=${option.value}`];
      if (name !== "pair") continue;
      const { a, b } = picture.sides;
      option.textContent = isShown ? `${a.label} / ${b.label}` : "Your own sides";
    }
  }

  /** What was left under other sides belongs to the traffic of that time. */
  forgetTraffic() {
    this.#forget(/^pair=batching/);
  }

  /** @param {HTMLSelectElement} menu */
  #choose(menu) {
    const { client } = this.#app;
    const { name, value } = menu;
    if (!menu.dataset.displaces) return client.change({ [name]: value });
    const left = this.left[`${name}=${value}`];
    const restored = left && { ...this.#settingsUnder(menu), ...left };
    const { listed } = client.wanted;
    if (restored && name === "pair" && listed) restored.listed = listed; // Edited requests stay.
    this.#leave(menu);
    if (name === "preset" || value === "pin") this.forgetTraffic();
    if (name !== "engine") this.#forget(/^engine=/);
    if (name === "preset") client.aside = value !== "";
    menu.dataset.value = value;
    this.#app.choose(restored ?? (value ? { [name]: value } : { trace: null }));
  }

  /** @param {HTMLSelectElement} menu */
  #settingsUnder({ dataset }) {
    const { wanted } = this.#app.client;
    const names = dataset.displaces.split(",");
    return Object.fromEntries(names.map((name) => [name, wanted[name] ?? null]));
  }

  /** @param {HTMLSelectElement} menu */
  #leave(menu) {
    const choice = `${menu.name}=${menu.dataset.value}`;
    if (REMEMBERS.test(choice)) this.left[choice] = this.#settingsUnder(menu);
  }

  /** @param {RegExp} choices */
  #forget(choices) {
    for (const choice in this.left) if (choices.test(choice)) delete this.left[choice];
  }
}
