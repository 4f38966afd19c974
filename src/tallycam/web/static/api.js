// Calling the JSON API, and telling the user what came of it.
import { $, $$, el } from "./dom.js";
import { patch } from "./patch.js";

/** A browser will not read a file that was saved again after it was chosen, and reports that as a network fault.
 * Only the user can give it the new one, so the chooser is opened. */
const checkUnchanged = (file) =>
  file.slice(0, 1).arrayBuffer().catch(() => {
    for (const input of $$("[type=file]").filter(({ files }) => [...files].includes(file))) {
      input.value = "";
      input.click();
    }
    throw new Error(`${file.name} has changed since you chose it. Choose it again.`);
  });

const reach = (url, options) =>
  fetch(url, options).catch(async () => {
    const sent = options?.body instanceof FormData ? [...options.body.values()] : [options?.body];
    for (const file of sent) if (file instanceof File) await checkUnchanged(file);
    throw new Error("The server cannot be reached. Check the connection, and try again.");
  });

/** The server's answer, or an error with its message. */
export async function request(method, url, body, headers = {}) {
  if (body !== undefined && !(body instanceof FormData || body instanceof Blob)) {
    [body, headers] = [JSON.stringify(body), { ...headers, "Content-Type": "application/json" }];
  }
  const answer = await reach(url, { method, body, headers });
  if (answer.ok) return answer;
  if (answer.status === 401 && !headers.Authorization) {
    location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  const detail = (await answer.json().catch(() => ({}))).detail;
  throw Object.assign(new Error(detail ?? "The server could not do that."), { status: answer.status });
}

export const call = async (...what) => (await request(...what)).json();

/** A form's values. Empty ones are left out unless marked `data-blank`, and so are unchanged ones that are
 * marked `data-if-changed`. `data-list` makes a list. */
export function valuesOf(form) {
  const values = JSON.parse(form.dataset.values ?? "{}");
  for (const control of form.elements) {
    const { name, type, value, dataset } = control;
    if (!name || control.matches("button, :disabled") || ("ifChanged" in dataset && value === control.defaultValue)) continue;
    if (type === "file") values[name] = control.files[0];
    else if (type === "checkbox" && "list" in dataset) values[name] = [...(values[name] ?? []), ...(control.checked ? [value] : [])];
    else if (type === "checkbox") values[name] = control.checked;
    else if ("list" in dataset) values[name] = value.split(dataset.list || ",").map((part) => part.trim()).filter(Boolean);
    else if (value !== "" || "blank" in dataset) values[name] = value;
  }
  return values;
}

export function multipart(values) {
  const body = new FormData();
  for (const [name, value] of Object.entries(values)) {
    for (const one of [value].flat()) if (one != null) body.append(name, one);
  }
  return body;
}

/** A plain message fades. A warning or an error stays until it has been read. */
export function toast(message, kind = "") {
  const shown = el("div", { class: `toast ${kind || "plain"}` }, el("span", {}, message));
  if (kind === "bad" || kind === "warning") shown.append(el("button", { class: "small", onclick: () => shown.remove() }, "OK"));
  else if (kind !== "working") setTimeout(() => shown.remove(), 4000);
  if (!kind) $(".toast.plain")?.remove();
  $("#toasts").append(shown);
  return shown;
}

/** Runs some work, and shows its error in the open dialog, or `near` a form, or else at the foot of the screen. */
export async function trying(work, near = null) {
  const place = $("dialog[open] .stack") ?? near;
  for (const old of document.querySelectorAll(".fault, .toast.bad")) old.remove();
  try {
    return await work();
  } catch (error) {
    $(".toast.plain")?.remove(); // An earlier "Saved" would contradict this.
    if (!place?.isConnected) return void toast(error.message, "bad");
    const fault = el("p", { class: "notice bad fault", role: "alert" }, error.message);
    place.insertBefore(fault, $(":scope > .buttons, :scope > button", place));
    fault.scrollIntoView({ block: "nearest" });
  }
}

let [lastChange, waitingChanges] = [Promise.resolve(), 0];

/** Sends changes one at a time, so that the server gets them in the order in which they were made. */
export function inTurn(change) {
  waitingChanges++;
  const result = lastChange.then(change).finally(() => waitingChanges--);
  lastChange = result.catch(() => {});
  return result;
}
addEventListener("beforeunload", (event) => (waitingChanges || $(".toast.working")) && event.preventDefault());

/** A page as the server would show it now. */
export async function readPage(url = location.href) {
  const answer = await reach(url);
  if (answer.status >= 500) throw new Error("The server cannot show this page just now, so it may be out of date.");
  if (!answer.redirected) return new DOMParser().parseFromString(await answer.text(), "text/html");
  location.assign(answer.url);
  throw new Error("Sign in first.");
}

let latestRefresh;

/** Shows the page as it now is, without a reload. "refreshing" carries the fresh page, and "refreshed" follows it. */
export function refresh(url = location.href) {
  async function show() {
    let fresh, upTo;
    // A page that was read before the latest change would show that change as lost.
    while (upTo !== lastChange) {
      await (upTo = lastChange);
      if (mine === latestRefresh && upTo === lastChange) fresh = await readPage(url);
    }
    if (mine !== latestRefresh) return latestRefresh;
    const focused = document.activeElement;
    const ids = [focused.id, focused.closest("form")?.id];
    document.dispatchEvent(new CustomEvent("refreshing", { detail: fresh }));
    patch($("main"), $("main", fresh));
    document.title = fresh.title;
    const again = focused.isConnected ? focused : ids.map((id) => document.getElementById(id)).find(Boolean);
    again?.focus({ preventScroll: true });
    document.dispatchEvent(new Event("refreshed"));
  }
  const mine = (latestRefresh = show());
  return mine;
}
