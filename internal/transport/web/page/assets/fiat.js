// Shows amounts in the owner's currency, at a price that is fetched after the page.

import { request } from "./request.js";

/** @typedef {{currency: string, digits: number, perBitcoin: string}} Price */

/**
 * @param {Price} price
 * @param {bigint} sats
 */
function worth({ currency, digits, perBitcoin }, sats) {
  const [whole, fraction = ""] = perBitcoin.split(".");
  const format = new Intl.NumberFormat("en", { style: "currency", currency, minimumFractionDigits: digits, maximumFractionDigits: digits });
  // Intl reads a number in a string exactly.
  const exact = /** @type {any} */ (`${sats * BigInt(whole + fraction)}e-${fraction.length + 8}`);
  return `≈ ${format.format(exact)}`;
}

const priceNotice = document.querySelector("[data-price]");

/** @type {Promise<Price | null | undefined> | undefined} */
let fetchedPrice;

/** There is none if the owner has chosen no currency, or the sources give none. */
function currentPrice() {
  if (!(priceNotice instanceof HTMLElement)) return undefined;
  return (fetchedPrice ??= request(priceNotice.dataset.price ?? "").catch(() => void (priceNotice.hidden = false)));
}

/**
 * Writes what an amount is worth into a slot, which stays hidden without a price.
 * @param {HTMLElement} slot
 * @param {string} sats Digits, perhaps in groups of three.
 */
export async function showWorth(slot, sats) {
  const price = await currentPrice();
  slot.hidden = !price || !/^(\d{1,16}|\d{1,3}([,\s]\d{3}){1,5})$/.test(sats.trim());
  if (price && !slot.hidden) slot.textContent = `${worth(price, BigInt(sats.replace(/\D/g, "")))} ${slot.dataset.suffix ?? ""}`.trim();
}

for (const slot of document.querySelectorAll("[data-sats]")) {
  if (slot instanceof HTMLElement) showWorth(slot, slot.dataset.sats ?? "");
}

for (const slot of document.querySelectorAll("[data-converts]")) {
  const input = slot.closest(".field")?.querySelector("input");
  if (!input || !(slot instanceof HTMLElement)) continue;
  input.addEventListener("input", () => showWorth(slot, input.value));
  showWorth(slot, input.value);
}
