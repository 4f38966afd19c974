// A preview of a list of leavers, and then their erasure.
import { callApi, formValues, multipart, withErrorDisplay } from "./api.js";
import { $, el, fill, notices, on } from "./dom.js";
import { confirmAction } from "./forms.js";
import { group, skippedGroups } from "./previews.js";

const [form, preview] = [$("#leavers"), $("#preview")];
const describe = ({ code, name }) => (name ? `${name} (${code})` : code);
let latestRequest = 0;

function show(title, ...content) {
  fill(preview, el("h2", {}, title), content).hidden = false;
}

async function showPreview() {
  const requestNumber = ++latestRequest;
  show("Preview", el("p", { class: "working" }, "Looking them up…"));
  const list = await withErrorDisplay(() => callApi("POST", "/api/leavers/preview", multipart(formValues(form))), preview);
  if (requestNumber !== latestRequest) return;
  if (!list) return $(".working", preview).remove();
  const who = `${list.people.length.toLocaleString()} ${list.people.length === 1 ? "person" : "people"}`;
  const button = el("button", { class: "danger", onclick: () => erase(list, who, button) }, `Erase ${who}`);
  show(
    "Preview",
    group("To be erased", list.people.map(describe), "absent"),
    group("Of those, at a lesson in the last 30 days", list.attending.map(describe), "late", true),
    skippedGroups(list.skipped),
    notices(list.notices),
    list.people.length ? el("div", {}, button) : el("p", {}, "Nobody would be erased."),
  );
  preview.scrollIntoView({ block: "nearest" });
}

async function erase(list, who, button) {
  const details = [`Their faces, their consents and their marks (${list.marks.toLocaleString()}) go. This cannot be undone.`];
  const warnings = list.attending.length ? [`${list.attending.length.toLocaleString()} of them came to a lesson in the last 30 days.`] : [];
  if (!(await confirmAction({ question: `Erase ${who} for good?`, details, warnings }, "Erase"))) return;
  const working = el("p", { class: "working" }, "Erasing. A long list takes some minutes, and others can go on working.");
  button.replaceWith(working);
  const values = { ids: list.people.map(({ code }) => code), expect: list.preview };
  const result = await withErrorDisplay(() => callApi("POST", "/api/leavers/erase", values), preview);
  working.remove();
  if (!result) return;
  form.reset();
  show("Done", el("p", {}, result.message), notices(result.notices), skippedGroups(list.skipped));
}

// A preview must not stay beside a list that has changed since.
on("input", "#leavers", () => (latestRequest++, (preview.hidden = true)));
on("submit", "#leavers", (_, event) => (event.preventDefault(), showPreview()));
