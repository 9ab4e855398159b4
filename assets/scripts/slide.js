// The timelines as one image for slides.
import { fill } from "./bind.js";
import { Stage } from "./stage.js";

/** @param {import("./app.js").App} app @returns {Promise<Blob>} */
export async function slideSvg({ root, stages, picture }) {
  const slide = root
    .querySelector("[data-slide-template]")
    .content.firstElementChild.cloneNode(true);
  fill(slide, picture);
  for (const place of slide.querySelectorAll("[data-lane]")) {
    // A canvas figure would export its hatching as pixels, so it is drawn again as SVG, off screen.
    const { figure, picture: lane } = stages.get(place.dataset.lane);
    const host = Object.assign(document.createElement("div"), { className: "figure off-screen" });
    root.append(host);
    const stage = new Stage(
      host,
      figure.replace('"sizing_mode"', '"output_backend":"svg","sizing_mode"'),
    );
    stage.show(lane);
    place.append((await stage.toSvg()).cloneNode(true));
    await stage.remove();
    host.remove();
  }
  const style = getComputedStyle(root);
  const text = new XMLSerializer().serializeToString(slide);
  const resolved = text.replace(/var\((--[\w-]+)\)/g, (_, name) =>
    style.getPropertyValue(name).trim(),
  );
  return new Blob([resolved], { type: "image/svg+xml" });
}

/** @param {import("./app.js").App} app @returns {Promise<Blob>} */
export async function slidePng(app) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(await slideSvg(app)) });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), {
    width: 2 * image.width,
    height: 2 * image.height,
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}
