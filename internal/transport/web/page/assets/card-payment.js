// The card of the tools that pay. It approves nothing: its button opens Satchel's own page.

import { connect, openLink } from "./card-host.js";
import { fill, part, sats, showAmount, showStatus } from "./card-parts.js";
import { watch } from "./card-watch.js";

/**
 * @typedef {object} Payment
 * @property {keyof typeof statuses} status
 * @property {string} [paymentId]
 * @property {number} [amountSats]
 * @property {import("./card-parts.js").Money} [fiat]
 * @property {number | null} [feesPaidSats]
 * @property {string} [payee]
 * @property {string} [description]
 * @property {string} [memo]
 * @property {boolean} [alreadyPaid]
 * @property {boolean} [provisional]
 * @property {{remainingSats: number}} [budget]
 */

const statuses = /** @type {const} */ ({
  AWAITING_APPROVAL: ["Needs approval", "warn", "Nothing is sent until you approve it in Satchel."],
  PENDING: ["Sending", "warn", ""],
  UNKNOWN: ["Unknown", "warn", "The money may have left. Do not pay it again until this is settled."],
  SUCCEEDED: ["Paid", "good", ""],
  FAILED: ["Failed", "bad", ""],
  DRY_RUN: ["Estimate", "", "Nothing was sent."],
});

/**
 * Errors after which nothing was sent, in a person's words. An error's own message is for the model.
 * @type {Record<string, string | undefined>}
 */
const refusals = {
  BUDGET_EXCEEDED: "With its fees, this is more than your limits leave.",
  POLICY_DENIED: "One of your spending rules forbids it.",
  POSSIBLE_DUPLICATE: "It looks like a repeat of an earlier payment.",
  IDEMPOTENCY_CONFLICT: "The app mixed it up with an earlier payment.",
  INVALID_ARGUMENT: "Something in the app’s request was not valid.",
  INVALID_INVOICE: "The invoice is not valid.",
  INVOICE_EXPIRED: "The invoice has expired.",
  WRONG_NETWORK: "The invoice is for another Bitcoin network than your wallet’s.",
  INSUFFICIENT_FUNDS: "Your wallet’s balance is too low.",
  WALLET_CANNOT_SEND: "Your wallet’s connection can only receive.",
  WALLET_NOT_FOUND: "The app named a wallet that it does not have.",
  WALLET_UNAVAILABLE: "Your wallet did not answer.",
  PRICE_UNAVAILABLE: "There is no reliable exchange rate just now.",
};

/**
 * The link is made here, since a result has none when the chat opens approval links itself.
 * @param {string} label
 * @param {string} path
 */
function offerPage(label, path) {
  const url = document.documentElement.dataset.origin + path;
  fill({ open: label });
  part("open").hidden = false;
  part("open").onclick = async () => fill({ trouble: !(await openLink(url)) && `This chat did not open the page. It is at ${url}` });
}

/** @param {Payment} payment */
function show(payment) {
  const { status, paymentId, alreadyPaid, provisional } = payment, [name, tone, note] = statuses[status];
  showStatus(alreadyPaid ? "Already paid" : name, tone);
  showAmount(payment);
  fill({
    payee: payment.payee?.replace(/^([0-9a-f]{10})[0-9a-f]{50}([0-9a-f]{6})$/, "Node $1…$2"),
    description: payment.description, memo: payment.memo,
    fee: !alreadyPaid && sats(payment.feesPaidSats), left: sats(payment.budget?.remainingSats),
    note: provisional ? "There is no proof of this yet, so Satchel goes on asking your wallet."
      : alreadyPaid ? "It was paid earlier. Nothing more was sent." : note,
  });
  const waits = status === "AWAITING_APPROVAL";
  part("open").classList.toggle("primary", waits);
  part("open").hidden = true;
  if (waits) offerPage("Review in Satchel", `/approve/${paymentId}`);
  else if (status === "UNKNOWN" || status === "FAILED") offerPage("See it in Satchel", paymentId ? `/wallet/payments/${paymentId}` : "/wallet/payments");
}

/** @param {{error?: {code: string}, budget?: Payment["budget"]}} [result] */
function showNoPayment(result) {
  const refusal = refusals[result?.error?.code ?? ""];
  showStatus(refusal ? "Not sent" : "No result", refusal ? "bad" : "");
  fill({ left: sats(result?.budget?.remainingSats), note: refusal ?? "This call did not finish. Satchel shows whether anything was sent." });
  if (!refusal) offerPage("See payments in Satchel", "/wallet/payments");
}

connect().then((result) => {
  /** @type {Payment | undefined} */
  const payment = result?.payment ?? result;
  if (payment?.status) {
    return watch(payment, {
      tool: "wallet_payment_status", args: { paymentId: payment.paymentId }, show,
      mayChange: ({ status, paymentId, provisional }) => !!paymentId && (provisional || ["AWAITING_APPROVAL", "PENDING", "UNKNOWN"].includes(status)),
    });
  }
  const fetchedFree = !result?.error && (result?.httpStatus || result?.contentId);
  if (fetchedFree) document.body.hidden = true;
  else showNoPayment(result);
});
