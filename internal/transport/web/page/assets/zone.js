// Tells the server the browser's time zone, so that its days are the owner's.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const zoneIsSet = () => document.cookie.split("; ").includes(`zone=${zone}`);

if (!zoneIsSet()) {
  document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax`;
  const shownIn = document.querySelector("[data-zone]")?.getAttribute("data-zone") ?? zone;
  if (shownIn !== zone && zoneIsSet()) location.reload();
}
