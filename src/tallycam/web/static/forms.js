// Forms that call the API: asking first, sending once, and showing the answer with its undo.
import { callApi, enqueueChange, multipart, readPage, refresh, request, toast, withErrorDisplay, formValues } from "./api.js";
import { $, $$, closeButton, el, fill, modal, notices, on } from "./dom.js";
import { previewTimetable } from "./previews.js";

const BRIEF_UNDO_MS = 8000;
const MAX_NOTICES_IN_TOAST = 3;

on("input", "form[data-api]", (form) => (form.dataset.unsaved = "typing"));

on("submit", "form[data-api]", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  const isLeaving = await withErrorDisplay(() => send(form, event.submitter), form.matches(".stack") ? form : null);
  form.ariaBusy = String(isLeaving === true);
});
// The server makes this file on request, which takes a while.
on("click", "a[data-download]", async (link, event) => {
  event.preventDefault();
  const waiting = toast(link.dataset.download, "working");
  await withErrorDisplay(async () => handleResponse(link, await request("GET", link.href)));
  waiting.remove();
});
// The Back button can bring back a page as it was left.
addEventListener("pageshow", (event) => event.persisted && location.reload());

async function send(form, button) {
  const [method, url] = (button?.dataset.api ?? form.dataset.api).split(" ");
  const submittedJson = JSON.stringify(formValues(form));
  let values = { ...formValues(form), ...(button?.name && { [button.name]: button.value }) };
  const question = form.dataset.ask ? await fetchConfirmation(form.dataset, values) : form.dataset.confirm && { question: form.dataset.confirm };
  if (question && !(await confirmAction(question, button.textContent))) return false;
  if ("edit" in form.dataset) values = await mergeConcurrentEdits(form, values, method);
  if (question?.warnings?.length) values.anyway = true;
  const isFile = Boolean($("[type=file]", form));
  const body = (more) => (method === "DELETE" ? undefined : isFile ? multipart({ ...values, ...more }) : { ...values, ...more });
  const dryRun = async (more) => (await callApi(method, url, body({ ...more, dry_run: true }))).changes;
  const previewChoice = "timetable" in form.dataset ? await previewTimetable(dryRun, isFile) : {};
  if (!previewChoice) return false;
  const response = await enqueueChange(() => request(method, url, body(previewChoice)));
  // The next refresh replaces a saved form, but not one in which more has been typed meanwhile.
  if (form.dataset.unsaved && JSON.stringify(formValues(form)) === submittedJson) form.dataset.unsaved = "saved";
  return handleResponse(form, response);
}

/** Addresses end up in logs, so `data-ask-with` can name the one value that the question needs. */
function fetchConfirmation({ ask: url, askWith }, values) {
  const query = new URLSearchParams(askWith ? { [askWith]: values[askWith] } : values);
  return callApi("GET", `${url}${url.includes("?") ? "&" : "?"}${query}`);
}

export function confirmAction({ question, details = [], warnings = [] }, verb) {
  const confirmButton = el("button", { class: "primary", disabled: warnings.length > 0, onclick: () => dialog.close("yes") }, verb);
  const checkbox = el("input", { type: "checkbox", onchange: () => (confirmButton.disabled = !checkbox.checked) });
  const dialog = modal(question, [
    details.map((line) => el("p", {}, line)),
    notices(warnings, "bad"),
    warnings.length > 0 && el("label", { class: "tick" }, checkbox, "I have checked this, and it is right"),
    el("div", { class: "buttons" }, closeButton("Go back"), confirmButton),
  ]);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/** A form saves only what was changed in it. Where someone else has changed the same field, the user is told first. */
async function mergeConcurrentEdits(form, formState, method) {
  const pristineForm = form.cloneNode(true);
  pristineForm.reset();
  const initialState = formValues(pristineForm);
  const fresh = $$("form[data-edit]", await readPage()).find((other) => other.dataset.api === form.dataset.api);
  const serverState = fresh ? formValues(fresh) : initialState;
  const differ = (name, left, right) => JSON.stringify(left[name]) !== JSON.stringify(right[name]);
  const editedNames = Object.keys({ ...initialState, ...formState }).filter((name) => differ(name, initialState, formState));
  const knownState = { ...initialState, ...form.reportedEdits };
  const clashes = editedNames.filter((name) => differ(name, knownState, serverState) && differ(name, formState, serverState));
  const pick = (names, values) => Object.fromEntries(names.map((name) => [name, values[name]]));
  // The server checks these again as it saves, since another save can still come in between.
  const expected = method === "PATCH" ? pick(editedNames, serverState) : serverState;
  if (!clashes.length) return { ...(method !== "PATCH" && serverState), ...pick(editedNames, formState), expected };
  form.reportedEdits = { ...form.reportedEdits, ...pick(clashes, serverState) };
  const labelOf = (name) => $("span", form.elements[name].closest?.("label") ?? form)?.textContent ?? name;
  const changes = clashes.map((name) => `“${labelOf(name)}” to “${[serverState[name]].flat().join(", ")}”`).join(" and ");
  throw new Error(`Nothing was saved, because someone else has just changed ${changes}. Save again to replace that with yours.`);
}

/** Returns whether another page is being opened. */
async function handleResponse(form, response) {
  const attachment = response.headers.get("Content-Disposition");
  form.closest("dialog")?.close();
  if (attachment) return saveFile(await response.blob(), decodeURIComponent(attachment.split("''")[1]));
  const result = await response.json();
  if (result.file) saveFile(new Blob([Uint8Array.from(atob(result.file.base64), (byte) => byte.charCodeAt(0))]), result.file.name);
  if (result.location && result.location !== location.pathname + location.search) {
    sessionStorage.setItem("pendingResult", JSON.stringify(result));
    location.assign(result.location);
    return true;
  }
  try {
    await refresh();
  } finally {
    if (result.secret) showSecret(result);
    else showResult(result);
  }
}

export function saveFile(blob, download) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showResult(result) {
  if (result.undo) offerUndo(result);
  else if (result.message) toast(result.message);
  const lines = result.notices ?? [];
  if (lines.length > MAX_NOTICES_IN_TOAST) modal(`${lines.length} notices`, [notices(lines), el("div", { class: "buttons" }, closeButton("OK"))]).scrollTo(0, 0);
  else if (lines.length) toast(lines.join("\n"), "warning");
}

/** The offer stays until the next one. A brief one, for a single mark, fades and leaves the other standing. */
export function offerUndo({ message, undo: { method, url, values } }, isBrief = false) {
  async function undo() {
    offer.ariaBusy = "true";
    await withErrorDisplay(async () => {
      const result = await enqueueChange(() => callApi(method, url, values));
      offer.remove();
      showResult({ ...result, undo: null });
      await refresh();
    });
    offer.ariaBusy = "false";
  }
  const kind = isBrief ? "brief" : "lasting";
  const close = !isBrief && el("button", { class: "small", "aria-label": "Dismiss", onclick: () => offer.remove() }, "×");
  const offer = el("div", { class: `toast undo ${kind}` }, el("button", { class: "small", onclick: undo }, "Undo"), el("span", {}, message), close);
  $(`.toast.${kind}`)?.remove();
  $("#toasts").append(offer);
  if (isBrief) setTimeout(() => offer.remove(), BRIEF_UNDO_MS);
}

function showSecret({ message, secret }) {
  const text = el("input", { id: "secret", value: secret, readonly: true, "aria-label": "To copy", onfocus: () => text.select() });
  const onclick = (event) => navigator.clipboard.writeText(secret).then(() => fill(event.target, "Copied"));
  const copy = navigator.clipboard && el("button", { class: "primary", onclick }, "Copy");
  modal("Shown only once", [el("p", {}, message), text, el("div", { class: "buttons" }, closeButton("Done"), copy)]);
}

showResult(JSON.parse(sessionStorage.getItem("pendingResult") ?? "{}"));
sessionStorage.removeItem("pendingResult");
