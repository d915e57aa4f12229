import { post } from "./request.js";

/**
 * Asks the browser to make or use a passkey, and returns its answer as JSON.
 * @param {"create" | "get"} ceremony
 * @param {string} optionsURL
 * @param {URLSearchParams} fields
 */
export async function passkey(ceremony, optionsURL, fields) {
  if (!globalThis.PublicKeyCredential?.parseRequestOptionsFromJSON) {
    throw new Error("This browser cannot use passkeys here. Open this page in an up-to-date Safari, Chrome, Edge or Firefox.");
  }
  const options = await post(optionsURL, fields);
  try {
    return JSON.stringify(
      ceremony === "create"
        ? await navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) })
        : await navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }),
    );
  } catch (error) {
    const name = error instanceof DOMException && error.name;
    if (name === "NotAllowedError") throw new Error("No passkey was used: the request was cancelled, or this device has none for Satchel.");
    if (name === "InvalidStateError") throw new Error("This device already has a passkey for your account.");
    if (name === "SecurityError") throw new Error("Passkeys work only at the address that this instance was set up with, and this page was opened at another.");
    throw error;
  }
}
