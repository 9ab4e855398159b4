// For tests: every text that a reader sees, with its size and place, on a canvas too.
(() => {
  const canvases = new Map();
  const { fillText, clearRect } = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    clearRect(...box) {
      canvases.delete(this.canvas);
      clearRect.apply(this, box);
    },
    fillText(text, x, y) {
      const ink = this.measureText(text);
      const corners = [
        { x: x - ink.actualBoundingBoxLeft, y: y - ink.actualBoundingBoxAscent },
        { x: x + ink.actualBoundingBoxRight, y: y + ink.actualBoundingBoxDescent },
      ].map((corner) => this.getTransform().transformPoint(corner));
      const size = parseFloat(this.font.match(/[\d.]+px/));
      canvases.set(this.canvas, [...(canvases.get(this.canvas) ?? []), { text, size, corners }]);
      fillText.call(this, text, x, y);
    },
  });

  const isSeen = (element) =>
    element.checkVisibility({ visibilityProperty: true, opacityProperty: true }) &&
    !element.closest(".unseen");

  const painted = () =>
    [...canvases].flatMap(([canvas, texts]) => {
      const { x, y, width } = canvas.getBoundingClientRect();
      return (isSeen(canvas) ? texts : []).map(({ text, size, corners }) => {
        const [[left, right], [top, bottom]] = Object.entries({ x, y }).map(([axis, from]) =>
          corners.map((at) => from + (at[axis] * width) / canvas.width).sort((a, b) => a - b),
        );
        return { text, size, left, right, top, bottom, is_painted: true };
      });
    });

  /** A line is taller than its letters, so only its middle counts. */
  function writtenIn(element) {
    const sizeOf = (part) => parseFloat(getComputedStyle(element, part).fontSize);
    const added = ["::before", "::after"]
      .map((part) => ({ text: getComputedStyle(element, part).content, size: sizeOf(part) }))
      .filter(({ text }) => /^".*\w/.test(text));
    if (element.matches("input[type=text], select, textarea"))
      return [{ text: element.value, size: sizeOf() }];
    const texts = [...element.childNodes].filter((node) => node.data?.trim());
    const lines = texts.flatMap((node) => {
      const range = new Range();
      range.selectNode(node);
      return [...range.getClientRects()].map(({ left, right, top, bottom, height }) => {
        const place = { left, right, top: top + 0.18 * height, bottom: bottom - 0.18 * height };
        return { text: node.data, size: sizeOf(), ...place };
      });
    });
    return [...lines, ...added];
  }

  globalThis.lettering = (selector) => {
    const elements = [...document.querySelectorAll(selector)].filter(isSeen);
    return [...painted(), ...elements.flatMap(writtenIn)].filter(({ size }) => size);
  };
})();
