// A roster's preview, and then its import.
import { call, multipart, trying, valuesOf } from "./api.js";
import { $, el, fill, notices, on, sentence } from "./dom.js";

const MOST_SHOWN = 300;
const [form, preview] = [$("#roster"), $("#preview")];
const seat = ([course, person]) => `${person} (${course})`;
let latest = 0;

function group(title, items, tone) {
  const more = items.length > MOST_SHOWN ? ` and ${items.length - MOST_SHOWN} more` : "";
  const summary = el("summary", {}, el("span", { class: `badge ${tone}` }, items.length.toLocaleString()), ` ${title}`);
  const list = el("p", { class: "muted" }, items.slice(0, MOST_SHOWN).join(", ") + more);
  return items.length ? el("details", { open: items.length <= 12 }, summary, list) : null;
}

const groupsOf = (changes) =>
  [
    ...Object.entries(changes.added).map(([kind, codes]) => group(sentence(`new ${kind}`), codes, "present")),
    group("Changed", changes.changed.map(([code, how]) => `${code} (${how})`), "late"),
    group("Joining a course", changes.joined.map(seat), "excused"),
    group("Not in the file", [...changes.dropped, ...changes.kept].map(seat), "absent"),
  ].filter(Boolean);

async function show() {
  const [values, turn] = [valuesOf(form), ++latest];
  const send = (more) => call("POST", "/api/roster", multipart({ ...values, ...more }));
  if (!values.file) return;
  fill(preview, el("h2", {}, "Preview"), el("p", { class: "working" }, "Reading the file…"));
  const changes = await trying(() => send({ dry_run: true, drop: true }), preview);
  if (turn !== latest) return;
  if (!changes) return $(".working", preview).remove();

  async function commit(drop) {
    preview.ariaBusy = "true";
    const done = await trying(() => send({ drop }), preview);
    preview.ariaBusy = "false";
    const href = values.course ? `/enrol?course=${encodeURIComponent(values.course)}` : "/enrol";
    const next = el("div", {}, el("a", { class: "button primary", href }, "Next: enrol portraits"));
    if (done) fill(preview, el("h2", {}, "Imported"), notices(done.notices), groupsOf(done), next);
  }
  const button = (words, drop, kind) => el("button", { class: kind, onclick: () => commit(drop) }, words);
  const leaving = changes.dropped.length;
  const choices = leaving
    ? [button("Import, and keep them on", false, "primary"), button(`Import, and drop ${leaving}`, true, "danger")]
    : button("Import", false, "primary");
  const groups = groupsOf(changes);
  const ending = groups.length ? el("div", { class: "actions" }, choices) : el("p", {}, "Nothing would change.");
  fill(preview, el("h2", {}, "Preview"), notices(changes.notices), groups, ending);
}

on("change", "#roster", show);
on("submit", "#roster", (_, event) => (event.preventDefault(), show()));
