// The Share dialog.
import { addressOf } from "./address.js";
import { fill, on } from "./bind.js";
import { saveFile } from "./download.js";
import { slidePng, slideSvg } from "./slide.js";

/** @param {import("./app.js").App} app */
export function wireShare(app) {
  const dialog = app.root.querySelector("dialog.share");
  const find = (selector) => dialog.querySelector(selector);

  /** @param {{link: string, qr?: string, local?: boolean}} address */
  function showLink({ link, qr, local }) {
    const embedded = new URL(link);
    embedded.searchParams.set("embed", "1");
    const snippet = find("[data-snippet]").cloneNode(true);
    snippet.content.firstElementChild.setAttribute("src", embedded.href);
    find("#share-link").value = link;
    find("#share-snippet").value = snippet.innerHTML;
    const address = embedded.host + embedded.pathname.replace(/\/$/, "");
    fill(find(".share-body"), {
      qr,
      local,
      address,
      upload: app.picture.trace,
      timelines: app.player,
    });
  }

  on(app.root, "click", "[data-share]", async () => {
    const link = location.origin + addressOf(app.state?.query ?? {});
    showLink({ link });
    find("[data-share-status]").textContent = "";
    dialog.showModal();
    showLink(await app.client.ask("address", { link }));
  });
  on(dialog, "click", "[data-copy]", async (button) => {
    const field = find(`#${button.dataset.copy}`);
    field.select();
    // The clipboard API exists only over HTTPS and on localhost, and a classroom is neither.
    const copied = document.execCommand("copy");
    find("[data-share-status]").textContent = copied
      ? "Copied."
      : "Selected: copy it with your keyboard.";
  });
  on(dialog, "click", "[data-slide]", async ({ dataset: { slide } }) => {
    saveFile(await { svg: slideSvg, png: slidePng }[slide](app), `timelines.${slide}`);
  });
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
}
