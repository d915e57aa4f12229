// The entry script of the owner's pages: scope boxes and the consent form.

import "./balances.js";
import "./link.js";
import "./page.js";
import "./receive.js";
import "./waiting.js";
import "./download.js";
import "./zone.js";
import { Cancelled, find } from "./dom.js";
import { signInAgain } from "./forms.js";

// The write and spend scopes both include read.
for (const scopes of document.querySelectorAll("[data-scopes]")) {
  const read = find(scopes, "[value=read]", HTMLInputElement);
  const update = () => {
    // Disabling the box would grey it out, as if it were not being given.
    const included = scopes.querySelector("[name=scope]:not([value=read]):checked") !== null;
    read.checked ||= included;
  };
  scopes.addEventListener("change", update);
  update();
}

// The consent form is posted without fetch. After a sign-in or adding a first wallet,
// its hidden resume button posts it again with all that was entered.
const resume = document.querySelector("button[data-resume]");
const awaited = document.querySelector("[data-awaited]");
if (resume instanceof HTMLButtonElement && awaited) awaited.addEventListener("done", () => resume.click());

// If a first wallet was pasted but not yet added, Approve adds it first.
if (awaited instanceof HTMLFormElement) {
  find(document, "button[value=approve]", HTMLElement).addEventListener("click", (event) => {
    if (!awaited.checkValidity()) return;
    event.preventDefault();
    awaited.requestSubmit();
  });
}

const retry = document.querySelector("button[data-after-sign-in]");
if (retry instanceof HTMLButtonElement) {
  signInAgain().then(
    () => retry.click(),
    (error) => {
      if (!(error instanceof Cancelled)) throw error;
    },
  );
}
