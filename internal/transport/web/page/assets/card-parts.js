// What both cards show. Every value goes in as text.

import { find } from "./dom.js";

/** @typedef {{amount: string, currency: string}} Money */

/** @param {string} id */
export function part(id) {
  return find(document, `#${id}`, HTMLElement);
}

/**
 * Fills parts by their IDs. One without a value is hidden, with its label.
 * @param {Record<string, string | false | undefined>} texts
 */
export function fill(texts) {
  for (const [id, text] of Object.entries(texts)) {
    // The controls that reorder text could make one name look like another.
    part(id).textContent = (text || "").replace(/\p{Bidi_Control}/gu, "");
    part(id).closest("[data-has]")?.toggleAttribute("hidden", !text);
  }
}

/**
 * @param {string} name
 * @param {"good" | "warn" | "bad" | ""} tone
 */
export function showStatus(name, tone) {
  if (part("status").textContent !== name) fill({ status: name }); // A screen reader speaks each write.
  part("status").className = `badge ${tone}`;
}

/** @param {number} sats */
const grouped = (sats) => sats.toLocaleString("en-US");

/** @param {number} [sats] */
const unit = (sats) => (sats === 1 ? "sat" : "sats");

/** @param {number | null} [amount] */
export function sats(amount) {
  return typeof amount === "number" && `${grouped(amount)} ${unit(amount)}`;
}

/** @param {{amountSats?: number, fiat?: Money}} priced */
export function showAmount({ amountSats, fiat }) {
  part("unit").textContent = unit(amountSats);
  fill({ amount: amountSats !== undefined && grouped(amountSats), fiat: fiat && `${fiat.amount} ${fiat.currency}` });
}
