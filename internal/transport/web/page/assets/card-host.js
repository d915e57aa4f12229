// A card's side of MCP Apps: JSON-RPC with the chat around it, over postMessage.

/**
 * @typedef {object} ToolResult
 * @property {any} [structuredContent]
 * @property {{text?: string}[]} [content]
 */

/** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
const unanswered = new Map();
let lastID = 0;

const teardown = new AbortController();
/** Aborts when the chat is about to remove the card. */
export const removed = teardown.signal;

/** @param {object} message */
function send(message) {
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*"); // A sandboxed frame is not told its host's origin.
}

/**
 * Fails if the chat refuses, or has not answered in a minute.
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
function request(method, params) {
  const id = ++lastID;
  return new Promise((resolve, reject) => {
    unanswered.set(id, { resolve, reject });
    if (method !== "ui/initialize") setTimeout(reject, 60_000, new Error(`No answer to ${method}.`));
    send({ id, method, params });
  }).finally(() => unanswered.delete(id));
}

/**
 * A result's JSON object, which is empty if it has none.
 * @param {ToolResult} result
 * @returns {any}
 */
function fieldsOf(result) {
  try {
    return result.structuredContent ?? JSON.parse(result.content?.[0]?.text ?? "") ?? {};
  } catch {
    return {};
  }
}

/** @param {{theme?: string}} [context] */
function followTheme(context) {
  if (context?.theme) document.documentElement.style.colorScheme = context.theme;
}

/**
 * Introduces the card to the chat, and returns the result of the call that it
 * belongs to. That is undefined if the call was cancelled.
 * @returns {Promise<any>}
 */
export function connect() {
  return new Promise((resolve) => {
    addEventListener("message", ({ source, data }) => {
      if (source !== parent || data?.jsonrpc !== "2.0") return;
      const { id, method, params, result, error } = data;
      switch (method) {
        case undefined:
          return error ? unanswered.get(id)?.reject(new Error(error.message)) : unanswered.get(id)?.resolve(result);
        case "ui/notifications/tool-result":
          return resolve(fieldsOf(params));
        case "ui/notifications/tool-cancelled":
          return resolve(undefined);
        case "ui/notifications/host-context-changed":
          return followTheme(params);
        case "ui/resource-teardown":
          teardown.abort();
          return send({ id, result: {} });
        case "ping":
          return send({ id, result: {} });
        default:
          if (id !== undefined) send({ id, error: { code: -32601, message: "Method not found" } });
      }
    });
    initialize();
  });
}

async function initialize() {
  const root = document.documentElement;
  const { hostContext } = await request("ui/initialize", {
    protocolVersion: "2026-01-26",
    appInfo: { name: "satchel", version: root.dataset.version },
    appCapabilities: { availableDisplayModes: ["inline"] },
  });
  followTheme(hostContext);
  send({ method: "ui/notifications/initialized" });
  new ResizeObserver(() => {
    send({ method: "ui/notifications/size-changed", params: { height: Math.ceil(root.getBoundingClientRect().height) } });
  }).observe(root);
}

/**
 * Calls one of the two tools that a card needs. Both only read.
 * @param {"wallet_lookup_invoice" | "wallet_payment_status"} name
 * @param {object} args
 */
export async function callTool(name, args) {
  // The mark keeps a signed-out bridge from opening a consent page that nobody asked for.
  return fieldsOf(await request("tools/call", { name, arguments: args, _meta: { "satchel/card": true } }));
}

/**
 * @param {string} uri
 * @returns {Promise<string>}
 */
export async function readText(uri) {
  return (await request("resources/read", { uri })).contents[0].text;
}

/**
 * Asks the chat to open a link, and reports whether it did.
 * @param {string} url
 * @returns {Promise<boolean>}
 */
export function openLink(url) {
  return request("ui/open-link", { url }).then((result) => !result.isError, () => false);
}
