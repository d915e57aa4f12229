import { Refusal } from "./request.js";

/**
 * Finds an element that the page's template must have.
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(root, selector, type) {
  const element = root.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`This page has no ${selector}.`);
  return element;
}

/** The person closed a dialog, which is not shown as an error. */
export class Cancelled extends Error {}

/**
 * Keeps a dialog open while work runs. Closing the dialog cancels the work.
 * @template T
 * @param {HTMLDialogElement} dialog
 * @param {(closed: AbortSignal) => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function whileOpen(dialog, work) {
  const closed = new AbortController();
  /** @type {Promise<never>} */
  const cancelled = new Promise((_, reject) => {
    dialog.addEventListener("close", () => dialog.open || reject(new Cancelled()), { signal: closed.signal });
  });
  dialog.showModal();
  try {
    return await Promise.race([work(closed.signal), cancelled]);
  } finally {
    closed.abort();
    dialog.close();
  }
}

/**
 * Shows what went wrong in a form, or clears it.
 * @param {HTMLElement} form
 * @param {unknown} [error]
 */
export function showProblem(form, error) {
  form.querySelector(".problem")?.remove();
  if (error === undefined || error instanceof Cancelled) return;
  const problem = document.createElement("p");
  problem.className = "notice bad problem";
  problem.role = "alert";
  const words = problem.appendChild(document.createElement("span"));
  // Extensions reject with strings as well as errors.
  words.textContent = error instanceof Error ? error.message : String(error);
  if (error instanceof Refusal && error.remedy) {
    const { label, path } = error.remedy;
    words.append(" ", Object.assign(document.createElement("a"), { href: path, textContent: label }));
  }
  form.append(problem);
  problem.scrollIntoView({ block: "nearest" });
}
