// A sheet of past marks with its preview, and the photos of several lessons at once.
import { callApi, formValues, multipart, withErrorDisplay } from "./api.js";
import { $, el, fill, isSystemFile, notices, on } from "./dom.js";
import { group, skippedGroups } from "./previews.js";

const OUTDATED = "Nothing was imported, because the register changed after your preview. This is what would happen now.";
const [sheetForm, preview, photoForm, rolls] = [$("#mark-sheet"), $("#preview"), $("#lesson-photos"), $("#rolls")];
let latestRequest = 0;

function describeChanges(changes) {
  const badges = Object.entries(changes.imported).map(([status, count]) => el("span", { class: `badge ${status}` }, `${count.toLocaleString()} ${status}`));
  return [
    badges.length > 0 && el("div", { class: "actions" }, badges),
    el("p", { class: "muted" }, `Students found: ${changes.students}.${changes.unchanged ? ` Marks that are already here: ${changes.unchanged}.` : ""}`),
    notices(changes.notices),
    group("Lessons", changes.lessons, "present"),
    group("New lessons", changes.new_lessons, "late"),
    group("On the course from an earlier day", changes.backdated, "excused"),
    group("Replaced", changes.replaced, "absent"),
    group("Different in the file, but kept", changes.kept, "absent"),
    skippedGroups(changes.skipped),
  ];
}

async function showPreview(warning) {
  const [values, requestNumber] = [formValues(sheetForm), ++latestRequest];
  const send = (more) => callApi("POST", sheetForm.dataset.url, multipart({ ...values, ...more }));
  if (!values.file) return;
  fill(preview, el("h2", {}, "Preview"), el("p", { class: "working" }, "Reading the file…")).hidden = false;
  const changes = await withErrorDisplay(() => send({ dry_run: true }), preview);
  if (requestNumber !== latestRequest) return;
  if (!changes) return $(".working", preview).remove();

  async function commit() {
    if (preview.ariaBusy === "true") return;
    preview.ariaBusy = "true";
    const outdated = (error) => (error.status === 409 ? void showPreview(OUTDATED) : Promise.reject(error));
    const done = await withErrorDisplay(() => send({ expect: changes.preview }).catch(outdated), preview);
    preview.ariaBusy = "false";
    const gridLink = el("div", {}, el("a", { class: "button primary", href: `/reports/grid${location.search}` }, "See the term grid"));
    if (done) fill(preview, el("h2", {}, "Imported"), describeChanges({ ...done, notices: [] }), gridLink);
  }
  const hasChanges = Object.keys(changes.imported).length > 0;
  const footer = hasChanges ? el("div", {}, el("button", { class: "primary", onclick: commit }, "Import")) : el("p", {}, "Nothing would change.");
  fill(preview, el("h2", {}, "Preview"), notices(warning ? [warning] : [], "bad"), describeChanges(changes), footer);
}

on("change", "#mark-sheet", () => showPreview());
on("submit", "#mark-sheet, #lesson-photos", (_, event) => event.preventDefault());

function rollRow({ lesson, location: href, message, files, notices: lines }) {
  return el("li", {}, el("div", { class: "grow" }, el("a", { href }, lesson), el("small", {}, `${message} · ${files.join(", ")}`), notices(lines)));
}

on("change", "#lesson-photos [type=file]", async (input) => {
  const files = [...input.files].filter((file) => !isSystemFile(file));
  input.value = "";
  if (!files.length) return;
  fill(rolls, el("h2", {}, "Lessons"), el("p", { class: "working" }, "Looking at the faces…")).hidden = false;
  const result = await withErrorDisplay(() => callApi("POST", photoForm.dataset.url, multipart({ ...formValues(photoForm), files })), rolls);
  if (!result) return $(".working", rolls)?.remove();
  const unused = result.unused.length > 0 && [el("h3", {}, "Not used"), notices(result.unused, "bad")];
  fill(rolls, el("h2", {}, result.rolls.length ? "Recorded" : "Nothing was recorded"), el("ul", { class: "rows" }, result.rolls.map(rollRow)), unused);
});
