// Enrolling from files, a few at a time, or from the webcam with advice as it runs.
import { callApi, enqueueChange, errorContent, multipart, withErrorDisplay, formValues } from "./api.js";
import { $, el, field, fill, isSystemFile, notices, select, on, pause, capitalise } from "./dom.js";
import { captureFrame, startCamera } from "./webcam.js";

const BATCH_FILES = 60;
const BATCH_BYTES = 60e6;
const [consentForm, outcome, video] = [$("#terms"), $("#outcome"), $("video")];

/** Names the file with its subfolder, if it has one. The folder that was chosen is left out, since it is no id. */
const withUploadName = (file) => new File([file], file.webkitRelativePath.split("/").slice(1).slice(-2).join("/") || file.name);

/** One person's photos stay together, or replacing would keep only the last of them. */
function splitIntoBatches(files, person) {
  const owner = (file) => person ?? file.name.replace(/\/.*|([ _-]\(?\d\d?\)?)?\.[^./]*$/, "");
  const batches = [[]];
  for (const file of files.sort((a, b) => owner(a).localeCompare(owner(b)))) {
    const last = batches.at(-1);
    const isFull = last.length >= BATCH_FILES || last.reduce((sum, photo) => sum + photo.size, 0) > BATCH_BYTES;
    if (isFull && owner(file) !== owner(last.at(-1))) batches.push([file]);
    else last.push(file);
  }
  return batches;
}

/** Uses the consent and the id that are in the form now, even if earlier files are still on their way. */
function enrol(files) {
  const values = formValues(consentForm);
  return enqueueChange(() => send(files, values));
}

/** Asks whom each unclear name means. The answered files are sent again, each under its id. */
function questionForm(questions, files, values, earlier) {
  const lists = questions.map(({ candidates }) => select([["", "Leave it out"], ...Object.entries(candidates)]));
  function onsubmit(event) {
    event.preventDefault();
    const answers = questions.map(({ file }, index) => [file, lists[index].value]).filter(([, id]) => id);
    const answered = files.filter(({ name }) => answers.some(([file]) => file === name || file.startsWith(`${name}/`)));
    const unanswered = questions.filter((_, index) => !lists[index].value);
    const only = JSON.stringify(Object.fromEntries(answers));
    if (answered.length) enqueueChange(() => send(answered, { ...values, only }, { ...earlier, questions: unanswered }));
  }
  const fields = questions.map(({ file }, index) => field(`Who is in ${file}?`, lists[index]));
  return el("form", { class: "stack", onsubmit }, fields, el("div", {}, el("button", { class: "primary" }, "Enrol these")));
}

async function send(files, values, { enrolled = new Set(), refused = [], advice = [], questions = [], allFiles = files } = {}) {
  const bar = el("progress", { max: files.length, value: 0 });
  const failures = new Map(); // Every batch may fail for the same reason.
  fill(outcome, el("h2", {}, "Enrolling…"), bar).hidden = false;
  outcome.scrollIntoView({ block: "nearest" });
  for (const batch of splitIntoBatches(files, values.person)) {
    try {
      const result = await callApi("POST", "/api/enrolments", multipart({ ...values, files: batch, list_refused: true }));
      result.enrolled.forEach((id) => enrolled.add(id));
      refused.push(...result.refused);
      advice.push(...result.advice);
      questions.push(...result.questions);
    } catch (error) {
      failures.set(error.message, errorContent(error));
    }
    bar.value += batch.length;
  }
  const title = `Enrolled ${enrolled.size === 1 ? [...enrolled][0] : `${enrolled.size} people`}`;
  const tips = advice.length > 0 && el("details", { open: advice.length < 4 }, el("summary", {}, `${advice.length} could be better`), notices(advice));
  const form = questions.length > 0 && questionForm(questions, allFiles, values, { enrolled, refused, advice, allFiles });
  const next = enrolled.size > 0 && !form && el("div", {}, el("a", { class: "button", href: "/today" }, "Next: take the roll"));
  fill(outcome, el("h2", {}, enrolled.size ? title : "Nobody was enrolled"), form, notices([...failures.values(), ...new Set(refused)], "bad"), tips, next);
  return enrolled.size;
}

on("submit", "#terms", (_, event) => event.preventDefault());
on("click", "[type=file]", (_, event) => consentForm.reportValidity() || event.preventDefault());
on("change", "[type=file]", (input) => {
  const files = [...input.files].filter((file) => !isSystemFile(file));
  const portraits = files.map(withUploadName);
  input.value = "";
  if (portraits.length && consentForm.reportValidity()) enrol(portraits);
});

on("click", "#start-camera", (button) =>
  withErrorDisplay(async () => {
    await startCamera(video);
    button.hidden = true;
    $("#viewfinder").hidden = $("#shoot").hidden = false;
    for (; ; await pause(300)) {
      if (document.hidden) continue;
      const errorAsAdvice = (error) => ({ usable: false, advice: [error.message] });
      const { usable, advice } = await callApi("POST", "/api/enrolments/advice", captureFrame(video, 640)).catch(errorAsAdvice);
      fill($("#advice"), advice.map(capitalise).join(". ") || "This will do well").className = advice.length ? "" : "good";
      $("#shoot").disabled = !usable;
    }
  }, button.closest(".stack")),
);

on("click", "#shoot", async (button) => {
  const person = consentForm.elements.person;
  person.required = true;
  const isComplete = consentForm.reportValidity();
  person.required = false;
  if (!isComplete) return;
  const id = person.value;
  button.parentNode.ariaBusy = "true";
  // The next person's id may have been typed meanwhile.
  if ((await enrol([new File([captureFrame(video)], "webcam.jpg")])) && person.value === id) person.value = "";
  button.parentNode.ariaBusy = "false";
});
