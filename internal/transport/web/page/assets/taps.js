// Makes a double tap count once.

const tapKey = "satchel-tap";
const doubleTapMillis = 700;
const fingerPixels = 30;
// The person may have stopped the page from loading.
const retryMillis = 15_000;

/** @typedef {{x: number, y: number, at: number}} Tap */

/** @type {Tap | undefined} */
let lastTap;

// The second tap may land on the next page, or on what has taken the button's place: Resume after Pause.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail === 0) return; // It came from a key or a script.
    lastTap = { x: event.clientX, y: event.clientY, at: Date.now() };
    /** @type {Tap | null} */
    const first = JSON.parse(sessionStorage.getItem(tapKey) ?? "null");
    if (first && lastTap.at - first.at < doubleTapMillis && Math.hypot(lastTap.x - first.x, lastTap.y - first.y) < fingerPixels) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

// A form that the browser sends itself would drop the answer to the first tap for that to the second.
addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  if (lastTap) sessionStorage.setItem(tapKey, JSON.stringify(lastTap));
  if (event.defaultPrevented) return;
  if (form.ariaBusy === "true") return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), retryMillis);
});

// The Back button can bring a page back just as it was left: busy.
addEventListener("pageshow", ({ persisted }) => persisted && document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));
