// Talks to Python. One request for a picture is in flight at a time, and the latest values win.

/** @typedef {Record<string, string | null>} Changes */
/** @typedef {{send: (message: object) => void, onmessage?: (message: any) => void}} Backend */

const PATIENCE_MS = 400; // After this, a slow request is superseded and not waited for.

export class Client {
  #backend;
  #handlers;
  #id = 0;
  #asked = new Map();
  #shown = 0; // The id of the latest request for a picture.
  #timer = null;
  #dirty = false;
  /** @type {[string, string][]} */ query = [];
  /** @type {Changes} */ changes = {};
  layout = "";

  /** @param {Backend} backend
   * @param {{reply: (reply: any) => void, more: (more: any) => void, busy: (busy: boolean) => void}} handlers */
  constructor(backend, handlers) {
    this.#backend = backend;
    this.#handlers = handlers;
    backend.onmessage = (message) => this.#receive(message);
  }

  /** @param {Iterable<[string, string]>} query */
  open(query) {
    this.query = [...query];
    this.changes = {};
    this.change({});
  }

  /** @param {Changes} changes */
  change(changes) {
    for (const name in changes) delete this.changes[name]; // Their order matters.
    Object.assign(this.changes, changes);
    this.#dirty = true;
    this.#flush();
  }

  /** @param {string} kind @param {object} fields @returns {Promise<any>} */
  ask(kind, fields = {}) {
    return new Promise((resolve, reject) => {
      this.#asked.set(++this.#id, { resolve, reject });
      this.#backend.send({ kind, id: this.#id, query: this.query, ...fields });
    });
  }

  #flush() {
    if (!this.#dirty || this.#timer) return;
    this.#dirty = false;
    this.#timer = setTimeout(() => this.#release(), PATIENCE_MS);
    this.#handlers.busy(true);
    const { query, changes, layout } = this;
    this.#shown = ++this.#id;
    this.#backend.send({ kind: "show", id: this.#shown, query, changes, layout });
  }

  #release() {
    clearTimeout(this.#timer);
    this.#timer = null;
    this.#flush();
  }

  /** @param {any} message */
  #receive(message) {
    if (message.kind !== "show") {
      const asked = this.#asked.get(message.id);
      this.#asked.delete(message.id);
      return message.error ? asked?.reject(new Error(message.error)) : asked?.resolve(message);
    }
    if (message.id !== this.#shown) return;
    if (message.more) return this.#handlers.more(message.more);
    if (!this.#dirty) {
      this.changes = {};
      if (message.state) this.query = Object.entries(message.state.query);
    }
    this.layout = message.layout?.key ?? this.layout;
    this.#handlers.reply(message);
    this.#handlers.busy(false);
    this.#release();
  }
}
