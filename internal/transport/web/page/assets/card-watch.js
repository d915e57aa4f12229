// Keeps a card current. Its calls count against the account's rate limit, and a
// chat may hold hundreds of cards that know nothing of each other. So a card asks
// only while it is on screen, about three times a minute.

import { callTool, removed } from "./card-host.js";
import { fill, part } from "./card-parts.js";

// In seconds. A waiting call occupies a Lambda, so a card waits only while news is likely.
const longWait = 20, shortWait = 1, newsLikelyFor = 300, afterNews = 2, longestPause = 600;
const mostFailures = 5;

const changes = new EventTarget();
let inViewport = false;
new IntersectionObserver((entries) => {
  inViewport = entries[entries.length - 1].isIntersecting;
  changes.dispatchEvent(new Event("change"));
}).observe(document.documentElement);
document.addEventListener("visibilitychange", () => changes.dispatchEvent(new Event("change")));

/**
 * @param {EventTarget} target
 * @param {string} type
 */
function next(target, type) {
  return new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
}

/** Returns once someone can see the card, and so never after it was removed. */
export async function onScreen() {
  while (!inViewport || document.hidden || removed.aborted) await next(changes, "change");
}

const now = () => Date.now() / 1000;

/** @param {number} time */
const sleepUntil = (time) => new Promise((resolve) => setTimeout(resolve, (time - now()) * 1000));

async function untilAskedAgain() {
  fill({ trouble: "Satchel could not be asked, so this may be out of date." });
  part("again").hidden = false;
  await next(part("again"), "click");
  part("again").hidden = true;
}

/**
 * Shows a thing, and then each newer answer of the tool, until it can change no more.
 * @template {{status?: string}} T
 * @param {T} latest
 * @param {object} how
 * @param {Parameters<typeof callTool>[0]} how.tool
 * @param {object} how.args
 * @param {(thing: T) => void} how.show
 * @param {(thing: T) => boolean} how.mayChange
 */
export async function watch(latest, { tool, args, show, mayChange }) {
  show(latest);
  // Until the first answer, the card may be showing an old chat's result, which must be corrected at once.
  let firstAnswerAt = 0, failures = 0;
  while (mayChange(latest)) {
    await onScreen();
    const askedAt = now();
    const waitSeconds = askedAt - firstAnswerAt < newsLikelyFor ? longWait : shortWait;
    const answer = await callTool(tool, { ...args, waitSeconds }).catch(() => ({}));
    if (answer.status) {
      const changed = answer.status !== latest.status, news = changed || !firstAnswerAt;
      if (failures || changed) fill({ trouble: "" });
      [latest, failures] = [answer, 0];
      firstAnswerAt ||= now();
      show(latest);
      await sleepUntil(askedAt + (news ? afterNews : longWait));
    } else if (++failures >= mostFailures || answer.error?.retryable === false) {
      await untilAskedAgain();
    } else {
      const pause = Math.max(longWait * 2 ** (failures - 1), answer.error?.retryAfterSeconds ?? 0);
      await sleepUntil(now() + Math.min(pause, longestPause));
    }
  }
}
