// Forms that call the API: asking first, sending once, and showing the answer with its undo.
import { call, inTurn, multipart, readPage, refresh, request, toast, trying, valuesOf } from "./api.js";
import { $, $$, closer, el, fill, modal, notices, on } from "./dom.js";
import { previewTimetable } from "./previews.js";

const BRIEF_UNDO_MS = 8000;
const MOST_IN_A_TOAST = 3;

on("input", "form[data-api]", (form) => (form.dataset.unsaved = "typing"));

on("submit", "form[data-api]", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  const isLeaving = await trying(() => send(form, event.submitter), form.matches(".stack") ? form : null);
  form.ariaBusy = String(isLeaving === true);
});
// The Back button can bring back a page as it was left.
addEventListener("pageshow", (event) => event.persisted && location.reload());

async function send(form, button) {
  const [method, url] = (button?.dataset.api ?? form.dataset.api).split(" ");
  const entered = JSON.stringify(valuesOf(form));
  let values = { ...valuesOf(form), ...(button?.name && { [button.name]: button.value }) };
  const question = form.dataset.ask ? await ask(form.dataset, values) : form.dataset.confirm && { question: form.dataset.confirm };
  if (question && !(await agrees(question, button.textContent))) return false;
  if ("edit" in form.dataset) values = await withOthersEdits(form, values, method);
  if (question?.warnings?.length) values.anyway = true;
  const isFile = Boolean($("[type=file]", form));
  const body = (more) => (method === "DELETE" ? undefined : isFile ? multipart({ ...values, ...more }) : { ...values, ...more });
  const dryRun = async (more) => (await call(method, url, body({ ...more, dry_run: true }))).changes;
  const chosen = "timetable" in form.dataset ? await previewTimetable(dryRun, isFile) : {};
  if (!chosen) return false;
  const answer = await inTurn(() => request(method, url, body(chosen)));
  // The next refresh replaces a saved form, but not one in which more has been typed meanwhile.
  if (form.dataset.unsaved && JSON.stringify(valuesOf(form)) === entered) form.dataset.unsaved = "no longer";
  return settle(form, answer);
}

/** Addresses end up in logs, so `data-ask-with` can name the one value that the question needs. */
function ask({ ask: url, askWith }, values) {
  const query = new URLSearchParams(askWith ? { [askWith]: values[askWith] } : values);
  return call("GET", `${url}${url.includes("?") ? "&" : "?"}${query}`);
}

export function agrees({ question, details = [], warnings = [] }, verb) {
  const yes = el("button", { class: "primary", disabled: warnings.length > 0, onclick: () => dialog.close("yes") }, verb);
  const tick = el("input", { type: "checkbox", onchange: () => (yes.disabled = !tick.checked) });
  const dialog = modal(question, [
    details.map((line) => el("p", {}, line)),
    notices(warnings, "bad"),
    warnings.length > 0 && el("label", { class: "tick" }, tick, "I have checked this, and it is right"),
    el("div", { class: "buttons" }, closer("Go back"), yes),
  ]);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/** A form saves only what was changed in it. Where someone else has changed the same field, the user is told first. */
async function withOthersEdits(form, mine, method) {
  const untouched = form.cloneNode(true);
  untouched.reset();
  const shown = valuesOf(untouched);
  const fresh = $$("form[data-edit]", await readPage()).find((other) => other.dataset.api === form.dataset.api);
  const theirs = fresh ? valuesOf(fresh) : shown;
  const differ = (name, left, right) => JSON.stringify(left[name]) !== JSON.stringify(right[name]);
  const edited = Object.keys({ ...shown, ...mine }).filter((name) => differ(name, shown, mine));
  const known = { ...shown, ...form.reportedEdits };
  const clashes = edited.filter((name) => differ(name, known, theirs) && differ(name, mine, theirs));
  const only = (names, values) => Object.fromEntries(names.map((name) => [name, values[name]]));
  // The server checks these again as it saves, since another save can still come in between.
  const expected = method === "PATCH" ? only(edited, theirs) : theirs;
  if (!clashes.length) return { ...(method !== "PATCH" && theirs), ...only(edited, mine), expected };
  form.reportedEdits = { ...form.reportedEdits, ...only(clashes, theirs) };
  const labelOf = (name) => $("span", form.elements[name].closest?.("label") ?? form)?.textContent ?? name;
  const changes = clashes.map((name) => `“${labelOf(name)}” to “${[theirs[name]].flat().join(", ")}”`).join(" and ");
  throw new Error(`Nothing was saved, because someone else has just changed ${changes}. Save again to replace that with yours.`);
}

/** Returns whether another page is being opened. */
async function settle(form, answer) {
  const attachment = answer.headers.get("Content-Disposition");
  form.closest("dialog")?.close();
  if (attachment) return saveFile(await answer.blob(), decodeURIComponent(attachment.split("''")[1]));
  const result = await answer.json();
  if (result.file) saveFile(new Blob([Uint8Array.from(atob(result.file.base64), (byte) => byte.charCodeAt(0))]), result.file.name);
  if (result.location && result.location !== location.pathname + location.search) {
    sessionStorage.setItem("told", JSON.stringify(result));
    location.assign(result.location);
    return true;
  }
  try {
    await refresh();
  } finally {
    if (result.secret) showSecret(result);
    else tell(result);
  }
}

function saveFile(blob, download) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function tell(result) {
  if (result.undo) offerUndo(result);
  else if (result.message) toast(result.message);
  const lines = result.notices ?? [];
  if (lines.length > MOST_IN_A_TOAST) modal(`${lines.length} notices`, [notices(lines), el("div", { class: "buttons" }, closer("OK"))]).scrollTo(0, 0);
  else if (lines.length) toast(lines.join("\n"), "warning");
}

/** The offer stays until the next one. A brief one, for a single mark, fades and leaves the other standing. */
export function offerUndo({ message, undo: { method, url, values } }, isBrief = false) {
  async function undo() {
    offer.ariaBusy = "true";
    await trying(async () => {
      const result = await inTurn(() => call(method, url, values));
      offer.remove();
      tell({ ...result, undo: null });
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
  modal("Shown only once", [el("p", {}, message), text, el("div", { class: "buttons" }, closer("Done"), copy)]);
}

tell(JSON.parse(sessionStorage.getItem("told") ?? "{}"));
sessionStorage.removeItem("told");
