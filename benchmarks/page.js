// Run in the page by benchmarks/page.py, before the page's own scripts.

let pictureArrived = () => {};
window.WebSocket = class extends WebSocket {
  constructor(...args) {
    super(...args);
    this.addEventListener(
      "message",
      ({ data }) => data.byteLength && pictureArrived(data.byteLength),
    );
  }
};

const nextFrame = () => new Promise(requestAnimationFrame);

/** Milliseconds from a slider's move until its picture has arrived, and until its last paint. */
window.timeChange = async (name, position) => {
  const view = document.querySelector(".view");
  const slider = view.querySelector(`input[type=range][name=${name}]`);
  let [arrived, painted] = [null, null];
  pictureArrived = () => (arrived = performance.now());
  const paints = new MutationObserver(() => (painted = performance.now()));
  paints.observe(view, { subtree: true, attributeFilter: ["data-paints"] });
  const start = performance.now();
  slider.value = position;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  while (!arrived || performance.now() - Math.max(arrived, painted) < 200) await nextFrame();
  paints.disconnect();
  return { arrival_ms: arrived - start, paint_ms: painted && painted - start };
};

/** Milliseconds between the frames of one whole playback. */
window.timePlayback = async () => {
  const button = document.querySelector("[data-play]");
  const gaps = [];
  button.click();
  for (let last = await nextFrame(); button.ariaLabel === "Pause"; ) {
    const now = await nextFrame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
};
