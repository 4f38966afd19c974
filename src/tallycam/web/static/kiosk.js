// The kiosk only sends frames and shows what the server answers.
import { callApi } from "./api.js";
import { $, el, fill, on, pause } from "./dom.js";
import { captureFrame, startCamera } from "./webcam.js";

const FRAME_PX = 640;
const FRAME_INTERVAL_MS = 45;
const VERDICT_MS = 3500;
const [video, startForm] = [$("video"), $("#begin")];
const callKioskApi = (method, path, body) => callApi(method, `/api/kiosk${path}`, body, { Authorization: `Bearer ${localStorage.kiosk}` });
let isBusy = false;

function show({ state = "", text, detail = "", step = 0, steps = 0 }) {
  $("#panel").className = state;
  if ($("#text").textContent !== text) fill($("#text"), text);
  if ($("#detail").textContent !== detail) fill($("#detail"), detail);
  const dot = (_, index) => el("i", { class: index + 1 < step ? "passed" : index + 1 === step && "current" });
  fill($("#steps"), Array.from({ length: steps }, dot));
}

function showError(error) {
  startForm.hidden = true;
  const unpaired = { text: "This kiosk is not set up", detail: "An admin can make its link under Settings." };
  show(error.status === 401 ? unpaired : { state: "refused", text: "Sorry", detail: error.message });
}

async function showIdleScreen() {
  const kiosk = await callKioskApi("GET", "");
  fill($("#label"), kiosk.label);
  fill($("#lessons"), kiosk.lessons.join(" · "));
  document.body.classList.toggle("door", Boolean(kiosk.door));
  if (kiosk.door) for (; ; await pause(100)) show(await callKioskApi("GET", "/door"));
  if (!video.srcObject?.active) await startCamera(video, { width: { ideal: 960 }, frameRate: { ideal: 30 } });
  if (isBusy) return;
  const [id, isOpen] = [startForm.elements.id, kiosk.lessons.length > 0];
  id.hidden = !(id.required = kiosk.ask_id);
  startForm.hidden = !isOpen;
  show(isOpen ? { text: "Check in here", detail: "You will be asked for a few small movements." } : { text: "No lesson here now" });
  (kiosk.ask_id ? id : $("button", startForm)).focus();
}

on("submit", "#begin", async (_, event) => {
  event.preventDefault();
  isBusy = startForm.hidden = true;
  show({ text: "Look at the camera" });
  try {
    let screen = await callKioskApi("POST", "/attempt", { id: startForm.elements.id.value || null });
    while (screen.state === "challenge") {
      [screen] = await Promise.all([callKioskApi("POST", "/frame", captureFrame(video, FRAME_PX, 0.8)), pause(FRAME_INTERVAL_MS)]);
      show(screen);
    }
  } catch (error) {
    showError(error);
  }
  startForm.reset();
  await pause(VERDICT_MS);
  isBusy = false;
  await showIdleScreen().catch(showError);
});

on("click", "#fill", () => document.documentElement.requestFullscreen?.());
addEventListener("hashchange", () => location.reload());

if (location.hash) {
  localStorage.kiosk = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  // Whoever set the kiosk up must not stay signed in on a device that anyone can walk up to.
  await callApi("POST", "/sign-out").catch(() => {});
}
for (; ; await pause(10_000)) {
  navigator.wakeLock?.request().catch(() => {});
  if (!isBusy) await showIdleScreen().catch(showError);
}
