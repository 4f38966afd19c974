// A study's page: its steps, its uploads and its progress.
import { callApi, refresh } from "./api.js";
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
  const step = steps.some((section) => `#${section.dataset.tab}` === location.hash) ? location.hash.slice(1) : firstStep;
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
  const partialUpload = (await callApi("GET", api)).partial_uploads.find((part) => part.name === file.name && part.size === file.size);
  let [offset, failures] = [partialUpload?.received ?? 0, 0];
  do {
    try {
      const url = `${api}/videos/${encodeURIComponent(file.name)}?size=${file.size}&offset=${offset}`;
      offset = bar.value = (await callApi("PUT", url, file.slice(offset, offset + PIECE_BYTES))).received;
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
    const showError = (error) => fill(row, el("p", { class: "notice bad grow", role: "alert" }, error.message));
    $("#uploads").append(row);
    uploading = uploading.then(() => upload(file, row)).then(() => row.remove(), showError).then(() => refresh()).catch(() => {});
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

let firstSample = null; // the first sight of the current task, to estimate the rest from
for (; ; await pause(500)) {
  const status = $("#counting") && !document.hidden && (await callApi("GET", api).catch(() => null));
  if (!status || !$("#counting")) continue;
  $("#counting").toggleAttribute("data-may-download", !status.progress);
  if (status.state !== "queued" && status.state !== "running") await refresh();
  else if (!status.progress) fill($("#task"), status.state === "queued" ? "Waiting for its turn" : "Starting");
  else {
    const { task, share } = status.progress;
    if (!firstSample || share < firstSample.share) firstSample = { share, at: Date.now() };
    const minutes = ((Date.now() - firstSample.at) * (1 - share)) / (share - firstSample.share) / 60_000;
    fill($("#task"), `${task}: ${Math.round(100 * share)}%`);
    fill($("#left"), Number.isFinite(minutes) && minutes > 1 && `About ${Math.round(minutes)} min of this step are left.`);
    $("#counting progress").value = share;
  }
}
