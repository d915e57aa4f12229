// Balances come after the page, so that a silent wallet never delays Pause.

import { inBackground } from "./background.js";
import { find } from "./dom.js";
import { showWorth } from "./fiat.js";

/**
 * What a wallet said just now.
 * @typedef {object} Check
 * @property {string} [balance]
 * @property {string} [label] Why there is no balance, in a word or two.
 * @property {string} [problem] The same in full.
 * @property {string} [budget]
 * @property {boolean} [answered]
 */

/**
 * @param {Element} slot
 * @param {Check} check
 */
function show(slot, { balance, label, problem, budget, answered }) {
  const details = slot.closest("[data-explain]");
  if (balance) {
    find(slot, ".amount", HTMLElement).textContent = balance;
    showWorth(find(slot, ".fiat", HTMLElement), balance);
  } else {
    slot.className = details ? "notice warn" : "badge warn";
    slot.textContent = (details ? problem : label) ?? "";
  }
  if (!details) return;
  details.querySelector("[data-earlier-problem]")?.remove();
  if (answered) find(details, "[data-answered]", HTMLElement).textContent = "Just now";
  find(details, "[data-budget]", HTMLElement).textContent = budget ?? "Not known";
}

for (const slot of document.querySelectorAll("[data-balance]")) {
  inBackground(slot.getAttribute("data-balance") + (slot.closest("[data-explain]") ? "?budget=1" : "")).then(
    (check) => show(slot, check),
    (error) => show(slot, { label: "No answer", problem: error.message }),
  );
}
