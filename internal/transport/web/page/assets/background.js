// Requests that wait on a wallet. Over HTTP/1.1 a browser keeps six connections to a host, shared
// by its tabs, and these must never take the one that Pause, Revoke or Deny needs.

import { request } from "./request.js";

const mostAtOnce = 3;
// How long a first try may keep others from having theirs.
const turnMillis = 2500;
const makeWayMillis = 1000;

/** @type {(() => void)[]} */
const queued = [];
let running = 0;
let untried = 0;
let givingWay = new AbortController();

function giveWay() {
  givingWay.abort();
  givingWay = new AbortController();
}

// Windows side by side could still take all six, so they give way whenever a form is sent.
const otherTabs = new BroadcastChannel("satchel-give-way");
otherTabs.onmessage = giveWay;
document.addEventListener("submit", () => otherTabs.postMessage(null));
document.addEventListener("visibilitychange", giveWay);

/** @param {number} millis */
export const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

async function takeTurn() {
  if (running < mostAtOnce) running++;
  else await new Promise((resolve) => queued.push(() => resolve(null)));
  while (document.hidden) await sleep(makeWayMillis);
}

function endTurn() {
  const next = queued.shift();
  if (next) next();
  else running--;
}

/**
 * Reads url while the page is in view, and starts again if it had to give way.
 * @param {string} url
 * @returns {Promise<any>}
 */
export async function inBackground(url) {
  untried++;
  for (let first = true; ; first = false) {
    await takeTurn();
    if (first) untried--;
    const signal = AbortSignal.any([givingWay.signal, ...(untried ? [AbortSignal.timeout(turnMillis)] : [])]);
    try {
      return await request(url, { signal });
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      endTurn();
    }
    await sleep(makeWayMillis);
  }
}
