// A new site takes the server's time zone, which is often UTC. If this browser's clock differs, offer its zone.
import { $, fill } from "./dom.js";

const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

function differsFromOwn(zone) {
  const year = new Date().getFullYear();
  const clockIn = (timeZone) => [0, 6].map((month) => new Date(year, month, 15).toLocaleString("en", { timeZone })).join();
  return clockIn(zone) !== clockIn(ownZone);
}

function offerOwnZone() {
  const offer = $("#zone-offer");
  if (!offer || !differsFromOwn(offer.dataset.zone)) return;
  $("form", offer).dataset.values = JSON.stringify({ time_zone: ownZone });
  fill($("button", offer), `Use ${ownZone}`);
  offer.hidden = false;
}

document.addEventListener("refreshed", offerOwnZone);
offerOwnZone();
