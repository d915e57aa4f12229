// Shows how many payments wait for approval, and whether spending is paused, for as long as the page is in view.

import { find } from "./dom.js";
import { refreshPart } from "./page.js";
import { Refusal, request } from "./request.js";

const everyMillis = 4000;

/**
 * Follows a pause or its end on another device.
 * @param {boolean} paused
 */
function showPause(paused) {
  const card = document.querySelector("[data-paused]");
  if (card) {
    if (card.getAttribute("data-paused") !== String(paused) && !card.querySelector("[aria-busy]")) location.reload();
  } else if (find(document, "#pause", HTMLElement).hasChildNodes() !== paused) {
    refreshPart("#pause");
  }
}

/** @param {HTMLAnchorElement} banner */
function watch(banner) {
  const badge = find(document, "nav [data-waiting]", HTMLElement);
  const title = document.title;
  let timer = 0;
  let asking = false;

  async function ask() {
    clearTimeout(timer);
    if (document.hidden || asking) return;
    asking = true;
    try {
      const { count, path, paused } = await request("/wallet/waiting", { signal: AbortSignal.timeout(4 * everyMillis) });
      showPause(paused);
      banner.href = path;
      banner.hidden = badge.hidden = count === 0;
      if (badge.textContent !== String(count)) {
        badge.textContent = String(count);
        find(banner, "span", HTMLElement).textContent = count === 1 ? "A payment waits for your approval." : `${count} payments wait for your approval.`;
        document.title = count ? `(${count}) ${title}` : title;
      }
    } catch (error) {
      if (error instanceof Refusal && error.needsSignIn) return;
    } finally {
      asking = false;
    }
    timer = setTimeout(ask, everyMillis);
  }

  document.addEventListener("visibilitychange", ask);
  // Signing in again, in the dialog, ends with this event.
  document.addEventListener("done", ask);
  ask();
}

const banner = document.querySelector("a[data-waiting]");
if (banner instanceof HTMLAnchorElement) watch(banner);
