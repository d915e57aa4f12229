// The card of wallet_make_invoice.

import { connect, openLink, readText } from "./card-host.js";
import { fill, part, showAmount, showStatus } from "./card-parts.js";
import { onScreen, watch } from "./card-watch.js";
import { find } from "./dom.js";

/**
 * @typedef {object} Invoice
 * @property {keyof typeof statuses} status
 * @property {string} walletId
 * @property {string} paymentHash
 * @property {string} bolt11
 * @property {number} amountSats
 * @property {import("./card-parts.js").Money} [fiat]
 * @property {string} [description]
 * @property {string} [reference]
 * @property {string} expiresAt
 */

const statuses = /** @type {const} */ ({
  OPEN: ["Waiting to be paid", "warn", ""],
  PAID: ["Paid", "good", ""],
  EXPIRED: ["Expired", "", "Your wallet says that nobody paid it in time."],
  UNKNOWN: ["Unknown", "warn", "Your wallet has not said whether this was paid. Its own app will show."],
});

/** @param {Invoice} invoice */
function show(invoice) {
  const [name, tone, note] = statuses[invoice.status], open = invoice.status === "OPEN";
  showStatus(name, tone);
  showAmount(invoice);
  const expires = open && new Date(invoice.expiresAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  fill({ description: invoice.description, reference: invoice.reference, expires, note });
  part("payable").hidden = !open;
  part("paid").hidden = invoice.status !== "PAID";
}

/** @param {string} bolt11 */
async function showCode(bolt11) {
  await onScreen();
  const image = find(document, ".qr", HTMLImageElement);
  try {
    image.src = `data:image/svg+xml,${encodeURIComponent(await readText(`ui://satchel/qr/${bolt11}`))}`;
    image.hidden = false;
  } catch {
    if (!part("payable").hidden) fill({ trouble: "The QR code could not be loaded. Copy the invoice instead." });
  }
}

/** @param {string} bolt11 */
async function copy(bolt11) {
  getSelection()?.selectAllChildren(part("bolt11"));
  // A chat may withhold the clipboard API, which the older command does not need.
  const copied = await navigator.clipboard?.writeText(bolt11).then(() => true, () => false) || document.execCommand("copy");
  fill({ copy: copied ? "Copied" : "Copy", trouble: !copied && "This chat does not let a card copy. The invoice is selected: copy it by hand." });
}

connect().then((/** @type {Invoice | undefined} */ invoice) => {
  if (!invoice?.bolt11) return showStatus("No invoice", "");
  const { bolt11, walletId, paymentHash } = invoice;
  fill({ bolt11 });
  part("copy").onclick = () => copy(bolt11);
  part("open").onclick = async () => {
    fill({ trouble: !(await openLink(`lightning:${bolt11}`)) && "This chat did not open your wallet. Scan or copy the invoice instead." });
  };
  showCode(bolt11);
  watch(invoice, {
    tool: "wallet_lookup_invoice", args: { walletId, paymentHash }, show,
    mayChange: ({ status }) => status === "OPEN" || status === "UNKNOWN",
  });
});
