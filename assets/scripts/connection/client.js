// Talks to Python. One request for a picture is in flight at a time, and the latest values win.

/** @typedef {Record<string, string | null>} Changes */
/** @typedef {{send: (message: object) => void, onmessage?: (message: any) => void}} Backend */

const PATIENCE_MS = 400; // After this, a slow request is superseded and not waited for.

/** The names in a parameter that takes a list. @param {string | null | undefined} list */
export const namesIn = (list) => (list ? list.toLowerCase().split(/\s*,\s*/) : null);

export class Client {
  #backend;
  #handlers;
  #id = 0;
  #asked = new Map();
  #latest = null; // The latest request for a picture.
  #answer = {}; // All that has come in reply to it.
  #timer = null;
  #dirty = false;
  #mayBeStill = false;
  /** @type {[string, string][]} */ query = [];
  /** @type {Changes[]} Not yet answered, in order: a refusal must undo only its own. */
  pending = [];
  layout = "";
  aside = false; // Whether a trace is set aside for a preset.
  /** @type {(message: any) => Promise<any> | null} May answer in the backend's place. */
  detour = () => null;

  /** @param {Backend} backend
   * @param {{reply: (reply: any) => void, more: (more: any) => void, busy: (busy: boolean) => void}} handlers */
  constructor(backend, handlers) {
    this.#backend = backend;
    this.#handlers = handlers;
    backend.onmessage = (message) => this.#receive(message);
  }

  /** @returns {Changes} */
  get changes() {
    return Object.assign({}, ...this.pending);
  }

  /** The query with the changes that are still on their way. @returns {Changes} */
  get wanted() {
    return { ...Object.fromEntries(this.query), ...this.changes };
  }

  /** @param {Iterable<[string, string]>} query @param {Changes[]} pending */
  open(query, pending = []) {
    Object.assign(this, { query: [...query], pending });
    this.#want(false);
  }

  /** @param {Changes} changes
   * @param {boolean} mayBeStill Whether the server may leave out what only a closer look needs */
  change(changes, mayBeStill = false) {
    this.pending.push(changes);
    this.#want(mayBeStill);
  }

  /** Gets the whole of a still picture, which the server may have sent already. */
  complete() {
    const { spare, more, ...reply } = this.#answer;
    if (!spare) return this.change({});
    this.#handlers.reply({ ...reply, picture: spare, layout: undefined });
    if (more) this.#handlers.more(JSON.parse(more));
  }

  /** @param {boolean} mayBeStill */
  #want(mayBeStill) {
    this.#mayBeStill = mayBeStill;
    this.#dirty = true;
    this.#flush();
  }

  /** @param {string} kind @param {object} fields @returns {Promise<any>} */
  ask(kind, fields = {}) {
    return new Promise((resolve, reject) => {
      this.#asked.set(++this.#id, { resolve, reject });
      this.#send({ kind, id: this.#id, query: this.query, aside: this.aside, ...fields });
    });
  }

  /** @param {{kind: string, id: number}} message */
  #send(message) {
    const { kind, id } = message;
    const answer = this.detour(message);
    if (answer) answer.then((reply) => reply && this.#receive({ ...reply, kind, id }));
    else this.#backend.send(message);
  }

  #flush() {
    if (!this.#dirty || this.#timer) return;
    this.#dirty = false;
    this.#answer = {};
    this.#timer = setTimeout(() => this.#release(), PATIENCE_MS);
    this.#handlers.busy(true);
    const { query, pending, layout, aside } = this;
    this.#latest = { kind: "show", id: ++this.#id, query, changes: [...pending], layout, aside };
    this.#send({ ...this.#latest, may_be_still: this.#mayBeStill });
  }

  #release() {
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#flush();
  }

  /** @param {any} message */
  #receive(message) {
    if (message.kind === "stale") return this.change({}); // A file on the server was saved.
    if (message.kind !== "show") {
      const asked = this.#asked.get(message.id);
      this.#asked.delete(message.id);
      if (!message.error) return asked?.resolve(message);
      return asked?.reject(Object.assign(new Error(message.error), { header: message.header }));
    }
    if (message.id !== this.#latest?.id) return;
    Object.assign(this.#answer, message);
    if (message.spare) return;
    if (message.more) return this.#handlers.more(JSON.parse(message.more));
    if (this.#latest.query === this.query) {
      this.pending.splice(0, this.#latest.changes.length);
      if (message.state) this.query = Object.entries(message.state.query);
    }
    this.layout = message.layout?.key ?? this.layout;
    this.#handlers.reply(message);
    this.#handlers.busy(false);
    this.#release();
  }
}
