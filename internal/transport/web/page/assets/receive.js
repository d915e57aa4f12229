// An invoice's page follows its status.

import { inBackground, sleep } from "./background.js";

/** @param {HTMLElement} card */
async function followInvoice(card) {
  for (;;) {
    // The server holds each request until there is news.
    const answer = await inBackground(card.dataset.await ?? "").catch(() => null);
    if (answer && answer.status !== card.dataset.status) return location.reload();
    await sleep(2000);
  }
}

const awaitedInvoice = document.querySelector("[data-await]");
if (awaitedInvoice instanceof HTMLElement) followInvoice(awaitedInvoice);
