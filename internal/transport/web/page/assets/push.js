// Subscribes this browser to pushes, and marks it in the list of devices.

/**
 * Asks for permission, and returns the fields that describe this browser's subscription.
 * @param {string} key The instance's public key, in base64url.
 * @returns {Promise<Record<string, string>>}
 */
export async function subscribeToPush(key) {
  if (!("PushManager" in window && "serviceWorker" in navigator)) {
    throw new Error("This browser cannot get notifications here. On an iPhone or iPad, add Satchel to the Home Screen first.");
  }
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("Notifications are not allowed. Allow them for this site in the browser’s settings, and try again.");
  }
  await navigator.serviceWorker.register("/service-worker.js");
  const { pushManager } = await navigator.serviceWorker.ready;
  // An earlier instance at this address had another key.
  const earlier = await pushManager.getSubscription();
  if (earlier && base64url(earlier.options.applicationServerKey) !== key) await earlier.unsubscribe();
  const { endpoint = "", keys } = (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key })).toJSON();
  return { endpoint, ...keys };
}

/** @param {ArrayBuffer | null} bytes */
function base64url(bytes) {
  return btoa(String.fromCharCode(...new Uint8Array(bytes ?? []))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

// A device's ID is the start of the SHA-256 of its endpoint.
async function markThisDevice() {
  const subscription = await (await navigator.serviceWorker?.getRegistration())?.pushManager?.getSubscription();
  if (!subscription) return;
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(subscription.endpoint)), 0, 16);
  const id = [...hash].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  document.querySelector(`[data-device=dev_${id}]`)?.removeAttribute("hidden");
}

if (document.querySelector("[data-device]")) markThisDevice();
