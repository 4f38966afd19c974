// Calling the JSON API, and showing the user the result.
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

const fetchOrExplain = (url, options) =>
  fetch(url, options).catch(async () => {
    const bodyParts = options?.body instanceof FormData ? [...options.body.values()] : [options?.body];
    for (const file of bodyParts) if (file instanceof File) await checkUnchanged(file);
    throw new Error("The server cannot be reached. Check the connection, and try again.");
  });

const LONG_WAIT_MS = 700;
const pendingChanges = new Set();

/** Whether the server has been working on a request of this page for a while. */
export const isWaitingLong = () => [...pendingChanges].some(({ since }) => Date.now() - since > LONG_WAIT_MS);

/** The server's response, or an error with its message. */
export async function request(method, url, body, headers = {}) {
  if (body !== undefined && !(body instanceof FormData || body instanceof Blob)) {
    [body, headers] = [JSON.stringify(body), { ...headers, "Content-Type": "application/json" }];
  }
  const pending = { since: Date.now() };
  if (method === "POST") pendingChanges.add(pending);
  const response = await fetchOrExplain(url, { method, body, headers }).finally(() => pendingChanges.delete(pending));
  if (response.ok) return response;
  if (response.status === 401 && !headers.Authorization) {
    location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  const { detail, link } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? "The server could not do that."), { status: response.status, link });
}

export const callApi = async (...args) => (await request(...args)).json();

/** A form's values. Empty ones are left out unless marked `data-blank`, and so are unchanged ones that are
 * marked `data-if-changed`. `data-list` makes a list. */
export function formValues(form) {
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
    for (const item of [value].flat()) if (item != null) body.append(name, item);
  }
  return body;
}

/** A plain message fades. A warning or an error stays until it has been read. */
export function toast(message, kind = "") {
  const element = el("div", { class: `toast ${kind || "plain"}` }, el("span", {}, message));
  if (kind === "bad" || kind === "warning") element.append(el("button", { class: "small", onclick: () => element.remove() }, "OK"));
  else if (kind !== "working") setTimeout(() => element.remove(), 4000);
  if (!kind) $(".toast.plain")?.remove();
  $("#toasts").append(element);
  return element;
}

/** An error's text, and its link to the page that solves it. That opens in a new tab, so that no form is lost. */
export const errorContent = ({ message, link }) => [message, link && [" ", el("a", { href: link.url, target: "_blank" }, link.label)]];

/** Runs some work, and shows its error in the open dialog, or `near` a form, or else at the foot of the screen. */
export async function withErrorDisplay(work, near = null) {
  const container = $("dialog[open] .stack") ?? near;
  for (const old of document.querySelectorAll(".fault, .toast.bad")) old.remove();
  try {
    return await work();
  } catch (error) {
    $(".toast.plain")?.remove(); // An earlier "Saved" would contradict this.
    if (!container?.isConnected) return void toast(errorContent(error), "bad");
    const errorNotice = el("p", { class: "notice bad fault", role: "alert" }, errorContent(error));
    container.insertBefore(errorNotice, $(":scope > .buttons, :scope > button", container));
    errorNotice.scrollIntoView({ block: "nearest" });
  }
}

let [lastChange, waitingChanges] = [Promise.resolve(), 0];

/** Sends changes one at a time, so that the server gets them in the order in which they were made. */
export function enqueueChange(change) {
  waitingChanges++;
  const result = lastChange.then(change).finally(() => waitingChanges--);
  lastChange = result.catch(() => {});
  return result;
}
addEventListener("beforeunload", (event) => (waitingChanges || $(".toast.working")) && event.preventDefault());

/** A page as the server would show it now. */
export async function readPage(url = location.href) {
  const response = await fetchOrExplain(url);
  if (response.status >= 500) throw new Error("The server cannot show this page just now, so it may be out of date.");
  if (!response.redirected) return new DOMParser().parseFromString(await response.text(), "text/html");
  location.assign(response.url);
  throw new Error("Sign in first.");
}

let latestRefresh;

/** Shows the page as it now is, without a reload. "refreshing" carries the fresh page, and "refreshed" follows it. */
export function refresh(url = location.href) {
  async function show() {
    let freshPage, awaitedChange;
    // A page that was read before the latest change would show that change as lost.
    while (awaitedChange !== lastChange) {
      await (awaitedChange = lastChange);
      if (thisRefresh === latestRefresh && awaitedChange === lastChange) freshPage = await readPage(url);
    }
    if (thisRefresh !== latestRefresh) return latestRefresh;
    const focused = document.activeElement;
    const ids = [focused.id, focused.closest("form")?.id];
    document.dispatchEvent(new CustomEvent("refreshing", { detail: freshPage }));
    patch($("main"), $("main", freshPage));
    document.title = freshPage.title;
    const focusTarget = focused.isConnected ? focused : ids.map((id) => document.getElementById(id)).find(Boolean);
    focusTarget?.focus({ preventScroll: true });
    document.dispatchEvent(new Event("refreshed"));
  }
  const thisRefresh = (latestRefresh = show());
  return thisRefresh;
}
