// The screen in the room, with the code that students check in by.
import { callApi } from "./api.js";
import { $, fill, pause } from "./dom.js";

const POLL_MS = 2000;

function show({ code, url, qr_code: qrCode, changes_in_s: changesInS, checked_in: checkedIn, late_after: lateAfter, is_late: isLate }) {
  const { origin, hostname } = new URL(url);
  const spacedCode = `${code.slice(0, 3)} ${code.slice(3)}`;
  if ($("#code").textContent !== spacedCode) {
    $("#qr-code").src = qrCode;
    fill($("#code"), spacedCode);
    $("#time-left").animate({ scale: ["1 1", "0 1"] }, { duration: 1000 * changesInS, fill: "forwards" });
  }
  fill($("#address"), `${origin}/my/check-in`);
  fill($("#checked-in-count"), String(checkedIn));
  fill($("#lateness"), isLate ? "Whoever checks in now is late." : `On time until ${lateAfter.slice(11, 16)}.`);
  $("#on-time").hidden = !isLate;
  $("#local-address").hidden = !["localhost", "127.0.0.1", "[::1]"].includes(hostname);
}

/** A code that can no longer be renewed is taken off the screen. */
function showFault(message) {
  fill($("#screen-fault"), message).hidden = !message;
  $("#qr-code").hidden = $("#instructions").hidden = Boolean(message);
}

navigator.wakeLock?.request().catch(() => {});
for (;;) {
  let waitMs = POLL_MS;
  try {
    const screen = await callApi("GET", $("#screen").dataset.url);
    show(screen);
    showFault("");
    waitMs = Math.min(POLL_MS, 1000 * screen.changes_in_s);
  } catch (error) {
    showFault(error.message);
  }
  await pause(waitMs);
}
