// Local times, Copy buttons and Back buttons. Pages work without this script.

import "./taps.js";

const thisYear = new Date().getFullYear();

/** @param {ParentNode} root */
function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    time.title = time.dateTime;
    time.textContent = at.toLocaleString("en-GB", {
      year: at.getFullYear() === thisYear ? undefined : "numeric",
      month: "short",
      day: "numeric",
      hour: "2-digit",
      minute: "2-digit",
    });
  }
}

showLocalTimes(document);

/**
 * Brings a part of the page up to date, if it has that part. A reload would lose
 * what was typed, or a secret that is shown once.
 * @param {string} selector
 */
export async function refreshPart(selector) {
  if (!document.querySelector(selector)) return;
  const html = await fetch(location.pathname).then((response) => response.text(), () => "");
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector(selector);
  if (!fresh) return;
  showLocalTimes(fresh);
  document.querySelector(selector)?.replaceWith(fresh);
}

/** @param {HTMLElement} button */
async function copy(button) {
  const source = button.previousElementSibling;
  if (!source) return;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // There is no clipboard on plain HTTP, so leave the text ready to copy by hand.
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-back]")) history.back();
});
