// Run in the page by benchmarks/page.py, before the page's own scripts.

let pictureArrived = () => {};
let socketBytes = 0;
window.WebSocket = class extends WebSocket {
  constructor(...args) {
    super(...args);
    this.addEventListener("message", ({ data }) => {
      socketBytes += data.byteLength ?? data.length;
      pictureArrived();
    });
  }
};

window.bytesSoFar = () =>
  performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), socketBytes);

const nextFrame = () => new Promise(requestAnimationFrame);
const pause = () => new Promise((resolve) => setTimeout(resolve, 50));

/** Milliseconds from a slider's move until its picture has arrived, and until its last paint. */
window.timeChange = async (name, position) => {
  const view = document.querySelector(".view");
  const slider = view.querySelector(`input[type=range][name=${name}]`);
  let [arrived, painted] = [null, null];
  pictureArrived = () => (arrived = performance.now());
  const paints = new MutationObserver(() => (painted = performance.now()));
  paints.observe(view, { subtree: true, attributeFilter: ["data-paints"] });
  const [start, bytesBefore] = [performance.now(), socketBytes];
  slider.value = position;
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  while (!arrived || performance.now() - Math.max(arrived, painted) < 200) await pause();
  paints.disconnect();
  const bytes = socketBytes - bytesBefore;
  return { arrival_ms: arrived - start, paint_ms: painted && painted - start, bytes };
};

/** Resolves once all of its figures are painted. */
window.openView = async (name) => {
  const link = document.querySelector(`[data-view=${name}]`);
  const unready = `[aria-busy=true], progress:not([data-done]), .figure:not(.blank, [data-paints])`;
  link.click();
  do await pause();
  while (!link.ariaCurrent || [...document.querySelectorAll(unready)].some((e) => e.offsetParent));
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
