// The kiosk only sends frames and shows what the server answers.
import { call } from "./api.js";
import { $, el, fill, on, pause } from "./dom.js";
import { grab, startCamera } from "./webcam.js";

const FRAME_PX = 640;
const FRAME_EVERY_MS = 45;
const VERDICT_MS = 3500;
const [video, begin] = [$("video"), $("#begin")];
const ask = (method, path, body) => call(method, `/api/kiosk${path}`, body, { Authorization: `Bearer ${localStorage.kiosk}` });
let busy = false;

function show({ state = "", text, detail = "", step = 0, steps = 0 }) {
  $("#panel").className = state;
  if ($("#text").textContent !== text) fill($("#text"), text);
  if ($("#detail").textContent !== detail) fill($("#detail"), detail);
  const dot = (_, index) => el("i", { class: index + 1 < step ? "passed" : index + 1 === step && "current" });
  fill($("#steps"), Array.from({ length: steps }, dot));
}

function showFault(error) {
  begin.hidden = true;
  const unpaired = { text: "This kiosk is not set up", detail: "An admin can make its link under Settings." };
  show(error.status === 401 ? unpaired : { state: "refused", text: "Sorry", detail: error.message });
}

async function rest() {
  const kiosk = await ask("GET", "");
  fill($("#label"), kiosk.label);
  fill($("#lessons"), kiosk.lessons.join(" · "));
  document.body.classList.toggle("door", Boolean(kiosk.door));
  if (kiosk.door) for (; ; await pause(100)) show(await ask("GET", "/door"));
  if (!video.srcObject?.active) await startCamera(video, { width: { ideal: 960 }, frameRate: { ideal: 30 } });
  if (busy) return;
  const [id, isOpen] = [begin.elements.id, kiosk.lessons.length > 0];
  id.hidden = !(id.required = kiosk.ask_id);
  begin.hidden = !isOpen;
  show(isOpen ? { text: "Check in here", detail: "You will be asked for a few small movements." } : { text: "No lesson here now" });
  (kiosk.ask_id ? id : $("button", begin)).focus();
}

on("submit", "#begin", async (_, event) => {
  event.preventDefault();
  busy = begin.hidden = true;
  show({ text: "Look at the camera" });
  try {
    let screen = await ask("POST", "/attempt", { id: begin.elements.id.value || null });
    while (screen.state === "challenge") {
      [screen] = await Promise.all([ask("POST", "/frame", grab(video, FRAME_PX, 0.8)), pause(FRAME_EVERY_MS)]);
      show(screen);
    }
  } catch (error) {
    showFault(error);
  }
  begin.reset();
  await pause(VERDICT_MS);
  busy = false;
  await rest().catch(showFault);
});

on("click", "#fill", () => document.documentElement.requestFullscreen?.());
addEventListener("hashchange", () => location.reload());

if (location.hash) {
  localStorage.kiosk = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  // Whoever set the kiosk up must not stay signed in on a device that anyone can walk up to.
  await call("POST", "/sign-out").catch(() => {});
}
for (; ; await pause(10_000)) {
  navigator.wakeLock?.request().catch(() => {});
  if (!busy) await rest().catch(showFault);
}
