// A roster's preview, and then its import.
import { callApi, multipart, withErrorDisplay, formValues } from "./api.js";
import { $, el, fill, notices, on } from "./dom.js";
import { group, skippedGroups } from "./previews.js";

const OUTDATED = "Nothing was imported, because the register changed after your preview. This is what would happen now.";
const SINGULARS = { people: "person", courses: "course", campuses: "campus", groups: "group" };
const NO_COURSE = "This puts nobody on a course. To take a roll of these people, type a code such as BIO101 under “Course”. A new course is added for you.";
const [form, preview] = [$("#roster"), $("#preview")];
const isFromFile = !form.dataset.url; // Otherwise the server reads it from Moodle.
let latestRequest = 0;
let answers = new Map(); // By status or role: whether those who have it are current students.

function changeGroups(changes, done) {
  const names = new Map(Object.entries(changes.names));
  const person = (id) => (names.has(id) ? `${names.get(id)} (${id})` : id);
  const membership = ([course, id]) => `${person(id)} on ${course}`;
  const added = { ...changes.added, people: changes.added.people.map(person) };
  return [
    ...Object.entries(added).map(([kind, items]) => group(`New ${(items.length === 1 && SINGULARS[kind]) || kind}`, items, "present")),
    group("Changed", changes.changed.map(([code, how]) => `${person(code)}: ${how}`), "late"),
    group("Joining a course", changes.joined.map(membership), "excused"),
    group(done ? "Dropped" : "On a course, but not listed for it", changes.dropped.map(membership), "absent", true),
    group("Not listed, but kept on", changes.kept.map(membership), "absent"),
  ].filter(Boolean);
}

function questionBox({ column, value, people }) {
  const answer = (words, yes) => el("button", { class: "small", onclick: () => (answers.set(value, yes), showPreview()) }, words);
  const questionText = `Are those with the ${column} “${value}” current students?`;
  const buttons = el("div", { class: "actions" }, answer("Yes, import them", true), answer("No, skip them", false));
  return el("div", { class: "notice stack", role: "group", "aria-label": questionText }, el("strong", {}, questionText), group("People", people, ""), buttons);
}

function answersSummary() {
  const words = [...answers].map(([word, yes]) => `“${word}” is ${yes ? "imported" : "skipped"}`).join(", ");
  const changeButton = el("button", { class: "small", onclick: () => (answers.clear(), showPreview()) }, "Change");
  return answers.size ? el("p", { class: "muted" }, `Your answers: ${words}. `, changeButton) : null;
}

async function showPreview(warning) {
  const valuesAnswered = (wanted) => [...answers].filter(([, yes]) => yes === wanted).map(([word]) => word);
  const [values, requestNumber] = [{ ...formValues(form), include: valuesAnswered(true), exclude: valuesAnswered(false) }, ++latestRequest];
  const send = (more) => callApi("POST", form.dataset.url ?? "/api/roster", multipart({ ...values, ...more }));
  if (isFromFile && !values.file) return;
  fill(preview, el("h2", {}, "Preview"), el("p", { class: "working" }, isFromFile ? "Reading the file…" : "Reading from Moodle…"));
  const changes = await withErrorDisplay(() => send({ dry_run: true, drop: true }), preview);
  if (requestNumber !== latestRequest) return;
  if (!changes) return $(".working", preview).remove();

  async function commit(drop) {
    if (preview.ariaBusy === "true") return;
    preview.ariaBusy = "true";
    const outdated = (error) => (error.status === 409 ? void showPreview(OUTDATED) : Promise.reject(error));
    const done = await withErrorDisplay(() => send({ drop, expect: changes.preview }).catch(outdated), preview);
    preview.ariaBusy = "false";
    const href = values.course ? `/enrol?course=${encodeURIComponent(values.course)}` : "/enrol";
    const next = el("div", {}, el("a", { class: "button primary", href }, "Next: enrol portraits"));
    if (done) fill(preview, el("h2", {}, "Imported"), notices(done.notices), changeGroups(done, true), skippedGroups(done.skipped), next);
  }
  const button = (words, drop, kind) => el("button", { class: kind, onclick: () => commit(drop) }, words);
  const dropCount = changes.dropped.length;
  const choices = dropCount
    ? [button("Import, and keep them on", false, "primary"), button(`Import, and drop ${dropCount}`, true, "danger")]
    : button("Import", false, "primary");
  const groups = changeGroups(changes);
  let footer = groups.length ? el("div", { class: "actions" }, choices) : el("p", {}, "Nothing would change.");
  if (changes.questions.length) footer = el("p", {}, "Answer the questions above to import.");
  const joinsNoCourse = isFromFile && !values.course && changes.added.people.length > 0 && !changes.joined.length;
  const warnings = [joinsNoCourse && notices([NO_COURSE]), notices(warning ? [warning] : [], "bad"), changes.questions.map(questionBox), answersSummary(), notices(changes.notices)];
  fill(preview, el("h2", {}, "Preview"), warnings, groups, skippedGroups(changes.skipped), footer);
}

if (!isFromFile) showPreview();
on("change", "#roster", () => showPreview());
on("submit", "#roster", (_, event) => (event.preventDefault(), showPreview()));
