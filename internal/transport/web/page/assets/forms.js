// Sends forms without leaving the page, so that a mistake or a stale sign-in
// loses nothing that was typed and no secret has to be echoed back.

import { find, showProblem, whileOpen } from "./dom.js";
import { signWithExtension, signWithRemote } from "./nostr.js";
import { refreshPart } from "./page.js";
import { passkey } from "./passkey.js";
import { subscribeToPush } from "./push.js";
import { post, Refusal, request, turnedAway } from "./request.js";

/**
 * What a form's action answers.
 * @typedef {object} Outcome
 * @property {string} [location] The page to show next.
 * @property {string} [notice] A confirmation to show there.
 * @property {string} [reveal] A secret to show once, in the form.
 */

const noticeKey = "satchel-notice";

/**
 * Sends a form, with the proof that its button asks for.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Promise<Outcome>}
 */
async function send(form, button) {
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const fields = new URLSearchParams(/** @type {string[][]} */ ([...new FormData(form, button)]));
  // Another tab may since have signed in to another account.
  fields.set("account", document.getElementById("sign-in-again")?.dataset.account ?? "");

  const { passkey: ceremony, nostr: signer, event = "", push: pushKey } = button?.dataset ?? {};
  if (ceremony === "create" || ceremony === "get") {
    fields.set("passkey", await passkey(ceremony, `${action}/options`, fields));
  }
  if (pushKey) for (const [name, value] of Object.entries(await subscribeToPush(pushKey))) fields.set(name, value);
  if (signer) {
    const signed = await (signer === "remote" ? signWithRemote(event) : signWithExtension(event));
    if (action === "/api/sign-in") {
      const body = JSON.stringify({ ticket: fields.get("ticket"), next: fields.get("next"), only: fields.get("only") });
      const token = btoa(String.fromCharCode(...new TextEncoder().encode(signed)));
      return request(action, { method: "POST", body, headers: { Authorization: `Nostr ${token}`, "Content-Type": "application/json" } });
    }
    fields.set("nostr", signed);
  }
  if (action === "/sandbox/sign-in") {
    const { type } = await fetch(action, { method: "POST", body: fields, redirect: "manual" });
    if (type !== "opaqueredirect") throw new Error(turnedAway);
    return { location: fields.get("next") ?? "" };
  }
  return post(action, fields);
}

/** Resolves once the owner has signed in again, in a dialog over the page. */
export function signInAgain() {
  const dialog = find(document, "#sign-in-again", HTMLDialogElement);
  return whileOpen(dialog, (signal) => new Promise((resolve) => dialog.addEventListener("done", resolve, { signal })));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function sendSignedIn(form, button) {
  try {
    return await send(form, button);
  } catch (error) {
    if (!(error instanceof Refusal && error.needsSignIn)) throw error;
    await signInAgain();
    return send(form, button);
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {Outcome} outcome
 * @returns {boolean} Whether the browser is leaving this page.
 */
function follow(form, outcome) {
  if (outcome.reveal) {
    const slot = find(form, "[data-reveal]", HTMLElement);
    find(slot, "code", HTMLElement).textContent = outcome.reveal;
    for (const place of slot.querySelectorAll("[data-secret]")) place.textContent = outcome.reveal;
    // Without its fields and button, the form cannot make a second secret by mistake.
    form.querySelector("[data-until-revealed]")?.remove();
    slot.hidden = false;
    refreshPart("[data-refresh]");
    // The Back button must not bring the secret back.
    addEventListener("pageshow", () => location.reload());
    find(slot, "button", HTMLElement).focus();
    return false;
  }
  // A dialog or the consent page listens for "done", and decides what comes next.
  if (form.closest("dialog, [data-awaited]")) {
    form.dispatchEvent(new Event("done", { bubbles: true }));
    return false;
  }
  if (outcome.notice) sessionStorage.setItem(noticeKey, outcome.notice);
  location.assign(outcome.location ?? "/wallet");
  return true;
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (!(form instanceof HTMLFormElement) || form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  const question = button?.dataset.confirm;
  if (form.ariaBusy === "true" || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  showProblem(form);
  try {
    if (follow(form, await sendSignedIn(form, button))) return;
  } catch (error) {
    showProblem(form, error);
  }
  form.ariaBusy = null;
});

const notice = sessionStorage.getItem(noticeKey);
sessionStorage.removeItem(noticeKey);
if (notice) find(document, "#toast", HTMLElement).textContent = notice;
