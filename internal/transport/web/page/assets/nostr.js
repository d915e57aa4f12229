// Two ways to have a Nostr event signed. Neither shows this page the key.

import { find, showProblem, whileOpen } from "./dom.js";
import { post } from "./request.js";

const reconnectMs = 2000;

/**
 * Signs with a browser extension (NIP-07).
 * @param {string} template An unsigned event, as JSON.
 * @returns {Promise<string>}
 */
export async function signWithExtension(template) {
  const { nostr } = /** @type {{nostr?: {signEvent(event: object): Promise<object>}}} */ (/** @type {unknown} */ (window));
  if (!nostr) throw new Error("No Nostr extension was found in this browser. Install one, such as Alby or nos2x, or use a signer app.");
  return JSON.stringify(await nostr.signEvent({ ...JSON.parse(template), created_at: Math.floor(Date.now() / 1000) }));
}

/**
 * Signs with a remote signer (NIP-46), which either scans the dialog's code or
 * is named by the bunker link pasted there. No relay is dialled before that choice.
 * @param {string} template
 * @returns {Promise<string>}
 */
export function signWithRemote(template) {
  const dialog = find(document, "#signer", HTMLDialogElement);
  const bunkerForm = find(dialog, "form[data-bunker]", HTMLFormElement);
  const choice = find(dialog, "[data-choice]", HTMLElement);
  clear(dialog);
  choice.hidden = false;
  showProblem(bunkerForm);
  return whileOpen(dialog, (closed) => new Promise((resolve) => {
    let attempt = new AbortController();
    /** @param {string} bunker */
    const start = (bunker) => {
      attempt.abort();
      attempt = new AbortController();
      const stop = AbortSignal.any([closed, attempt.signal]);
      showProblem(bunkerForm);
      choice.hidden = bunker === "";
      exchangeFrames(dialog, { bunker, template }, stop).then(resolve, (error) => {
        if (stop.aborted) return;
        attempt.abort();
        clear(dialog);
        choice.hidden = false;
        showProblem(bunkerForm, error);
      });
    };
    bunkerForm.addEventListener("submit", (event) => {
      event.preventDefault();
      const bunker = find(bunkerForm, "input", HTMLInputElement).value.trim();
      if (bunker) start(bunker);
    }, { signal: closed });
    closed.addEventListener("abort", () => bunkerForm.reset());
    find(choice, "button", HTMLButtonElement).addEventListener("click", () => start(""), { signal: closed });
  }));
}

/**
 * Takes away what an earlier attempt showed.
 * @param {HTMLDialogElement} dialog
 */
function clear(dialog) {
  find(dialog, "[data-offer]", HTMLElement).hidden = find(dialog, "[data-auth]", HTMLElement).hidden = true;
  find(dialog, "[role=status]", HTMLElement).textContent = "";
}

/**
 * What the server asks the page to do next.
 * @typedef {object} Step
 * @property {string} state
 * @property {string[]} relays
 * @property {string} subscribe
 * @property {string[]} [send]
 * @property {string} [link]
 * @property {string} [qr] The link as an SVG image.
 * @property {string} [authUrl]
 * @property {object} [event]
 */

/**
 * Carries frames between the signer's relays and the server, which does the
 * cryptography, until the event is signed.
 * @param {HTMLDialogElement} dialog
 * @param {Record<string, string>} startFields
 * @param {AbortSignal} stop
 * @returns {Promise<string>}
 */
async function exchangeFrames(dialog, startFields, stop) {
  const status = find(dialog, "[role=status]", HTMLElement);
  const offer = find(dialog, "[data-offer]", HTMLElement);
  const authLink = find(dialog, "[data-auth]", HTMLAnchorElement);
  clear(dialog);

  /** @type {Step} */
  let step = await post("/signer/start", startFields);
  stop.throwIfAborted();
  if (step.link) {
    if (startFields.bunker) throw new Error("Paste the link from your signer that starts with bunker://.");
    find(offer, "figure", HTMLElement).innerHTML = step.qr ?? "";
    find(offer, "a", HTMLAnchorElement).href = step.link;
    offer.hidden = false;
  }
  status.textContent = "Connecting to the relay…";

  return new Promise((resolve, reject) => {
    let queue = Promise.resolve();
    const relays = connect(step, stop, {
      connected: (yes) => (status.textContent = yes ? "Waiting for your signer…" : "The relay cannot be reached. Still trying…"),
      // Each frame needs the state that the one before it left.
      event: (frame) => (queue = queue.then(() => advance(frame)).catch(reject)),
    });
    relays.send(step.send);

    /** @param {string} frame */
    async function advance(frame) {
      stop.throwIfAborted();
      step = await post("/signer/advance", { state: step.state, frame });
      if (step.event) return resolve(JSON.stringify(step.event));
      if (step.send?.length) status.textContent = "Approve the request in your signer.";
      if (step.authUrl) Object.assign(authLink, { href: step.authUrl, hidden: false });
      relays.send(step.send);
    }
  });
}

/**
 * Keeps a socket open to each relay. A phone drops them while its owner is in
 * the signer app, so each one reconnects and repeats the latest request.
 * @param {Step} step
 * @param {AbortSignal} stop
 * @param {{connected(yes: boolean): void, event(frame: string): void}} on
 */
function connect({ relays, subscribe }, stop, on) {
  /** @type {Set<WebSocket>} */
  const open = new Set();
  const seen = new Set();
  /** @type {string[]} */
  let latest = [];

  /** @param {string} url */
  function dial(url) {
    if (stop.aborted) return;
    const socket = new WebSocket(url);
    stop.addEventListener("abort", () => socket.close());
    socket.onopen = () => {
      open.add(socket);
      on.connected(true);
      for (const frame of [subscribe, ...latest]) socket.send(frame);
    };
    socket.onclose = () => {
      open.delete(socket);
      if (stop.aborted) return;
      if (open.size === 0) on.connected(false);
      setTimeout(dial, reconnectMs, url);
    };
    socket.onmessage = ({ data }) => {
      const [type, , event] = JSON.parse(data);
      if (type !== "EVENT" || seen.has(event.sig)) return;
      seen.add(event.sig);
      on.event(data);
    };
  }
  relays.forEach((url) => dial(url));

  return {
    /** @param {string[] | undefined} frames */
    send(frames) {
      if (!frames?.length) return;
      latest = frames;
      for (const socket of open) frames.forEach((frame) => socket.send(frame));
    },
  };
}
