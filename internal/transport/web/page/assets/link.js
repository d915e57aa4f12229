// Keeps what was entered in the consent form while the owner is away at their wallet.

import { find } from "./dom.js";

const key = "satchel-consent";
const next = document.querySelector("[data-link] [name=next]");
const saved = sessionStorage.getItem(key);

if (next instanceof HTMLInputElement) {
  const consent = find(document, "form[action='/oauth/authorize']", HTMLFormElement);
  next.form?.addEventListener("submit", () => {
    sessionStorage.setItem(key, JSON.stringify({ path: next.value, fields: [...new FormData(consent)] }));
  });
} else if (saved && location.pathname === "/oauth/authorize" && document.querySelector("button[value=approve]")) {
  sessionStorage.removeItem(key);
  /** @type {{path: string, fields: [string, string][]}} */
  const { path, fields } = JSON.parse(saved);
  if (new URL(path, location.href).href === location.href) {
    const form = Object.assign(document.createElement("form"), { method: "post", action: "/oauth/authorize" });
    for (const [name, value] of [...fields, ["decision", "review"]]) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    document.body.appendChild(form).submit();
  }
}
