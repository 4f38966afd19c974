// A roster's preview, and then its import.
import { call, multipart, trying, valuesOf } from "./api.js";
import { $, el, fill, notices, on, sentence } from "./dom.js";
import { group, skippedGroups } from "./previews.js";

const OUTDATED = "Nothing was imported, because the register changed after your preview. This is what would happen now.";
const [form, preview] = [$("#roster"), $("#preview")];
let latest = 0;
let answers = new Map(); // By status or role: whether those who have it are current students.

function groupsOf(changes, done) {
  const names = new Map(Object.entries(changes.names));
  const person = (id) => (names.has(id) ? `${names.get(id)} (${id})` : id);
  const seat = ([course, id]) => `${person(id)} on ${course}`;
  const added = { ...changes.added, people: changes.added.people.map(person) };
  return [
    ...Object.entries(added).map(([kind, items]) => group(sentence(`new ${kind}`), items, "present")),
    group("Changed", changes.changed.map(([code, how]) => `${person(code)}: ${how}`), "late"),
    group("Joining a course", changes.joined.map(seat), "excused"),
    group(done ? "Dropped" : "On a course, but not listed for it", changes.dropped.map(seat), "absent", true),
    group("Not listed, but kept on", changes.kept.map(seat), "absent"),
  ].filter(Boolean);
}

function question({ column, value, people }) {
  const answer = (words, yes) => el("button", { class: "small", onclick: () => (answers.set(value, yes), show()) }, words);
  const asked = `Are those with the ${column} “${value}” current students?`;
  const buttons = el("div", { class: "actions" }, answer("Yes, import them", true), answer("No, skip them", false));
  return el("div", { class: "notice stack", role: "group", "aria-label": asked }, el("strong", {}, asked), group("People", people, ""), buttons);
}

function answered() {
  const words = [...answers].map(([word, yes]) => `“${word}” is ${yes ? "imported" : "skipped"}`).join(", ");
  const again = el("button", { class: "small", onclick: () => (answers.clear(), show()) }, "Change");
  return answers.size ? el("p", { class: "muted" }, `Your answers: ${words}. `, again) : null;
}

async function show(warning) {
  const wordsFor = (wanted) => [...answers].filter(([, yes]) => yes === wanted).map(([word]) => word);
  const [values, turn] = [{ ...valuesOf(form), include: wordsFor(true), exclude: wordsFor(false) }, ++latest];
  const send = (more) => call("POST", "/api/roster", multipart({ ...values, ...more }));
  if (!values.file) return;
  fill(preview, el("h2", {}, "Preview"), el("p", { class: "working" }, "Reading the file…"));
  const changes = await trying(() => send({ dry_run: true, drop: true }), preview);
  if (turn !== latest) return;
  if (!changes) return $(".working", preview).remove();

  async function commit(drop) {
    if (preview.ariaBusy === "true") return;
    preview.ariaBusy = "true";
    const outdated = (error) => (error.status === 409 ? void show(OUTDATED) : Promise.reject(error));
    const done = await trying(() => send({ drop, expect: changes.preview }).catch(outdated), preview);
    preview.ariaBusy = "false";
    const href = values.course ? `/enrol?course=${encodeURIComponent(values.course)}` : "/enrol";
    const next = el("div", {}, el("a", { class: "button primary", href }, "Next: enrol portraits"));
    if (done) fill(preview, el("h2", {}, "Imported"), notices(done.notices), groupsOf(done, true), skippedGroups(done.skipped), next);
  }
  const button = (words, drop, kind) => el("button", { class: kind, onclick: () => commit(drop) }, words);
  const leaving = changes.dropped.length;
  const choices = leaving
    ? [button("Import, and keep them on", false, "primary"), button(`Import, and drop ${leaving}`, true, "danger")]
    : button("Import", false, "primary");
  const groups = groupsOf(changes);
  let ending = groups.length ? el("div", { class: "actions" }, choices) : el("p", {}, "Nothing would change.");
  if (changes.questions.length) ending = el("p", {}, "Answer the questions above to import.");
  const warnings = [notices(warning ? [warning] : [], "bad"), changes.questions.map(question), answered(), notices(changes.notices)];
  fill(preview, el("h2", {}, "Preview"), warnings, groups, skippedGroups(changes.skipped), ending);
}

on("change", "#roster", () => show());
on("submit", "#roster", (_, event) => (event.preventDefault(), show()));
