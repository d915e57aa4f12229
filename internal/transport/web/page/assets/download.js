// Downloads large kept content in ranges, since one response from a Lambda holds only 6 MB.

import { showProblem } from "./dom.js";

// On the way out of a Lambda, text can grow sixfold.
const rangeBytes = 768 * 1024;

/**
 * @param {string} url
 * @param {number} size
 */
async function fetchInRanges(url, size) {
  const parts = [];
  for (let from = 0; from < size; from += rangeBytes) {
    const response = await fetch(url, { headers: { Range: `bytes=${from}-${from + rangeBytes - 1}` } });
    if (response.status !== 206) throw new Error("The download failed. Reload the page and try again.");
    parts.push(await response.arrayBuffer());
  }
  return new Blob(parts, { type: "application/octet-stream" });
}

for (const link of document.querySelectorAll("a[data-bytes]")) {
  const size = Number(link.getAttribute("data-bytes"));
  const card = link.closest("section");
  if (!(link instanceof HTMLAnchorElement) || !card || size <= rangeBytes) continue;
  link.addEventListener("click", async (event) => {
    event.preventDefault();
    if (link.ariaBusy) return;
    link.ariaBusy = "true";
    showProblem(card);
    try {
      const whole = document.createElement("a");
      whole.href = URL.createObjectURL(await fetchInRanges(link.href, size));
      whole.download = link.download;
      whole.click();
      setTimeout(() => URL.revokeObjectURL(whole.href), 60_000);
    } catch (error) {
      showProblem(card, error);
    }
    link.ariaBusy = null;
  });
}
