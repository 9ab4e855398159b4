// All that touches BokehJS: one figure of app/page/plots.py, with its sources, axes and colours.

/** @type {Map<string, Plot[]>} By Bokeh's JSON. BokehJS never lets go of a plot, so each is used again. */
const sparePlots = new Map();

/** The served page starts without it. */
const bokehLoaded = () =>
  new Promise((resolve) =>
    document.querySelector("[data-bokeh]").addEventListener("load", resolve),
  );

export class Plot {
  #figure;
  #view;
  #applied = new Map();
  #element = Object.assign(document.createElement("div"), { className: "canvas", inert: true });
  /** @type {((frame: {left: number, top: number, width: number, height: number}) => void) | null} */
  onPaint = null;

  /** @param {HTMLElement} host @param {string} figure Bokeh's JSON @returns {Promise<Plot>} */
  static async in(host, figure) {
    const spare = sparePlots.get(figure)?.pop();
    const plot = spare ?? new Plot();
    host.prepend(plot.#element);
    if (spare) spare.#view.after_resize();
    else await plot.#embed(figure);
    return plot;
  }

  /** @param {string} figure */
  async #embed(figure) {
    if (!globalThis.Bokeh) await bokehLoaded();
    // Bokeh keeps views by id, so each copy of a figure needs ids of its own.
    const copy = figure.replace(/"p(\d+)"/g, `"${Math.random().toString(36).slice(2)}-$1"`);
    this.#figure = figure;
    [this.#view] = (await Bokeh.embed.embed_item(JSON.parse(copy), this.#element)).roots;
    this.#view.repainted.connect(() => {
      // Each layer and axis has an empty element, whose style Bokeh writes and reads at each paint.
      // While those are in the page, the browser restyles it every time.
      for (const { el } of this.#view.renderer_views.values()) el.remove();
      this.onPaint?.(this.#view.frame.bbox);
    });
  }

  release() {
    this.onPaint = null;
    this.#element.remove();
    sparePlots.set(this.#figure, [...(sparePlots.get(this.#figure) ?? []), this]);
  }

  /** @param {string} name */
  #named(name) {
    return this.#view.model.document.get_model_by_name(name);
  }

  /** @param {string} name @param {any} value */
  #isNew(name, value) {
    const [before, now] = [this.#applied.get(name), JSON.stringify(value)];
    this.#applied.set(name, now);
    return now !== before;
  }

  /** Sets each property whose role has a value. @param {(role: string) => any} valueFor */
  setRoles(valueFor) {
    for (const model of this.#view.model.document.all_models) {
      const values = Object.entries(JSON.parse(model.tags[0] ?? "{}"))
        .map(([name, role]) => [name, Array.isArray(role) ? role.map(valueFor) : valueFor(role)])
        .filter(([, value]) => [value].flat()[0] !== undefined);
      // The plot would lay itself out at once for each of its borders.
      model.setv(Object.fromEntries(values), { silent: model === this.#view.model });
    }
    this.#view.invalidate_layout();
  }

  /** @param {string} name @param {any} axis An `Axis` of core/presentation/messages.py, if it shows */
  setAxis(name, { range, ticks, label }, visible = true) {
    const axis = this.#named(name);
    this.#view.model[`${name}_range`]?.setv({ start: range[0], end: range[1] });
    axis.setv({ visible, axis_label: label || null });
    // Silently: Bokeh would lay the whole plot out again, and it notices if the labels need more room.
    const labels = new Map(ticks);
    axis.ticker.setv({ ticks: [...labels.keys()] }, { silent: true });
    axis.formatter.setv({ args: { labels } }, { silent: true });
    if (this.#isNew(name, ticks)) this.repaint();
  }

  /** @param {(source: string) => import("./fitting.js").Columns | undefined} columnsOf */
  setSources(columnsOf) {
    for (const { data_source } of this.#view.model.renderers)
      this.setSource(data_source.name, columnsOf(data_source.name));
  }

  /** A layer with nothing to show is only hidden, which costs less than emptying it.
   * @param {string} name @param {import("./fitting.js").Columns | undefined} columns */
  setSource(name, columns) {
    const layer = this.#view.model.renderers.find((each) => each.data_source.name === name);
    layer.visible = Boolean(columns);
    if (!columns || !this.#isNew(name, columns)) return;
    // Bokeh prepares a layer for new data, and again for a new number of rows. One signal is enough.
    const { data_source: source, view } = layer;
    const rows = source.get_length();
    source.setv({ data: columns }, { silent: true });
    (source.get_length() === rows ? source : view.filter).change.emit();
  }

  repaint() {
    this.#view.request_repaint();
  }

  /** For a figure with the SVG backend. @returns {Promise<SVGElement>} */
  async toSvg() {
    await this.#view.ready;
    await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
    return this.#view.export("svg").ctx.get_svg();
  }
}
