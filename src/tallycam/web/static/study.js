// A study's page: its steps, its uploads and its progress.
import { call, refresh } from "./api.js";
import { $, $$, el, fill, on, pause } from "./dom.js";
import { startEditor } from "./scene-editor.js";
import { startExplorer } from "./study-results.js";

const PIECE_BYTES = 16 * 2 ** 20;
const RETRIES = 6;
const api = $("#study").dataset.apiRoot;
const study = () => JSON.parse($("#study").dataset.study);
const firstStep = !study().videos.length ? "videos" : study().draft || (study().state === "draft" && !study().was_counted) ? "scene" : "results";

function show() {
  const steps = $$("[data-tab]");
  const step = steps.some((one) => `#${one.dataset.tab}` === location.hash) ? location.hash.slice(1) : firstStep;
  for (const section of steps) section.hidden = section.dataset.tab !== step;
  for (const link of $$(".tabs a")) link.ariaCurrent = link.hash === `#${step}` ? "step" : null;
  for (const [part, start] of [[$(".editor"), startEditor], [$("#explorer"), startExplorer]]) {
    if (!part?.offsetParent || part.dataset.started) continue;
    part.dataset.started = "yes";
    start(api, study, part);
  }
}

async function upload(file, row) {
  const bar = $("progress", row);
  const earlier = (await call("GET", api)).partial_uploads.find((part) => part.name === file.name && part.size === file.size);
  let [offset, failures] = [earlier?.received ?? 0, 0];
  do {
    try {
      const url = `${api}/videos/${encodeURIComponent(file.name)}?size=${file.size}&offset=${offset}`;
      offset = bar.value = (await call("PUT", url, file.slice(offset, offset + PIECE_BYTES))).received;
      failures = 0;
    } catch (error) {
      if (error.status || ++failures > RETRIES) throw error;
      await pause(500 * 2 ** failures);
    }
  } while (failures || offset < file.size);
}

let uploading = Promise.resolve();
on("change", "#upload", (input) => {
  for (const file of input.files) {
    const row = el("li", {}, el("span", { class: "grow" }, file.name), el("progress", { max: file.size, value: 0 }));
    const failed = (error) => fill(row, el("p", { class: "notice bad grow", role: "alert" }, error.message));
    $("#uploads").append(row);
    uploading = uploading.then(() => upload(file, row)).then(() => row.remove(), failed).then(() => refresh()).catch(() => {});
  }
  input.value = "";
});
addEventListener("beforeunload", (event) => $("#uploads progress") && event.preventDefault());

// Times that were typed are saved also when the user goes on without the button.
document.addEventListener("focusout", ({ target: { form }, relatedTarget }) => {
  if (form?.matches("[id^=times-][data-unsaved=typing]") && !form.contains(relatedTarget) && form.checkValidity()) form.requestSubmit();
});

addEventListener("hashchange", show);
document.addEventListener("refreshed", show);
show();

let first = null; // the first sight of the current task, to estimate the rest from
for (; ; await pause(500)) {
  const now = $("#counting") && !document.hidden && (await call("GET", api).catch(() => null));
  if (!now || !$("#counting")) continue;
  if (now.state !== "queued" && now.state !== "running") await refresh();
  else if (!now.progress) fill($("#task"), now.state === "queued" ? "Waiting for its turn" : "Starting");
  else {
    const { task, share } = now.progress;
    if (!first || share < first.share) first = { share, at: Date.now() };
    const minutes = ((Date.now() - first.at) * (1 - share)) / (share - first.share) / 60_000;
    fill($("#task"), `${task}: ${Math.round(100 * share)}%`);
    fill($("#left"), Number.isFinite(minutes) && minutes > 1 && `About ${Math.round(minutes)} min of this step are left.`);
    $("#counting progress").value = share;
  }
}
