// The browser's time zone for the server's days, and an invoice's page that follows its status.

import { request } from "./request.js";

document.cookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

/** @param {HTMLElement} card */
async function followInvoice(card) {
  for (;;) {
    // The server holds each request until there is news, so a hidden page sends none.
    const answer = document.hidden ? null : await request(card.dataset.await ?? "").catch(() => null);
    if (answer && answer.status !== card.dataset.status) return location.reload();
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

const awaitedInvoice = document.querySelector("[data-await]");
if (awaitedInvoice instanceof HTMLElement) followInvoice(awaitedInvoice);
