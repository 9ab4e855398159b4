// The Share dialog.
import { addressOf, without } from "../connection/address.js";
import { fill, on } from "../bind.js";
import { saveSlide } from "./download.js";
import { Parts } from "./parts.js";
import { subjectsOf } from "./subjects.js";

const FINE_CODE = 600; // The code of a longer link is too fine to scan from a seat.

/** @param {import("../connection/client.js").Changes} query */
const withValues = (query) => Object.fromEntries(Object.entries(query).filter(([, text]) => text));

/** @param {import("../app.js").App} app */
export function wireShare(app) {
  const dialog = app.root.querySelector("dialog.share");
  const find = (selector) => dialog.querySelector(selector);

  const parts = new Parts(find(".share-parts"), showAddress);

  /** @param {string} link @returns {URL} The same, for a frame with the chosen parts. */
  function embeddedAt(link) {
    const address = new URL(link);
    const query = { ...Object.fromEntries(address.searchParams), ...parts.changes, embed: "1" };
    return new URL(addressOf(withValues(query)), address);
  }

  /** @param {{link: string, qr?: string | null, local?: boolean}} address */
  function showLink({ link, qr, local }) {
    const embedded = embeddedAt(link);
    const snippet = find("[data-snippet]").cloneNode(true);
    const frame = snippet.content.firstElementChild;
    const { has_own_sides, sides } = app.picture;
    frame.setAttribute("src", embedded.href);
    if (has_own_sides) frame.title = `${sides.a.label} against ${sides.b.label}`;
    find("#share-link").value = link;
    find("#share-snippet").value = snippet.innerHTML;
    const address = embedded.host + embedded.pathname.replace(/\/$/, "");
    const subjects = subjectsOf(app).map(({ title }) => ({ key: title }));
    fill(find(".share-body"), {
      qr,
      is_fine: link.length > FINE_CODE,
      is_too_long: qr === null,
      local,
      address,
      upload:
        app.picture.trace ??
        app.state.own.some(
          ({ option, name }) => option === "model" && app.state.values.model === name,
        ),
      subjects,
      has_subject: subjects.length > 0,
      has_subjects: subjects.length > 1,
      is_held_back: !subjects.length && app.main.querySelector(".held-back"),
      has_parts: app.player && app.view !== "lab",
      is_lab: app.view === "lab",
    });
  }

  /** A change that is still on its way counts at once, and the link is made again on its answer. */
  async function showAddress() {
    const link =
      location.origin + addressOf(withValues(without(app.client.wanted, ["pair", "cells"])));
    showLink({ link });
    parts.preview(embeddedAt(link).href);
    find("[data-download=page]").dataset.changes = JSON.stringify(parts.changes);
    if (!app.client.pending.length) showLink(await app.client.ask("address", { link }));
  }

  on(app.root, "click", "[data-share]", () => {
    find("[data-share-status]").textContent = "";
    find("#share-subject").selectedIndex = 0;
    parts.reset(app.client.wanted);
    showAddress();
    dialog.showModal();
  });
  dialog.addEventListener("close", () => parts.preview(null));
  app.addEventListener("state", () => dialog.open && showAddress());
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
    await app.settled();
    const chosen = subjectsOf(app).find(({ title }) => title === find("#share-subject").value);
    if (chosen) saveSlide(app, chosen, slide);
  });
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
}
