// Calling the JSON API, and telling the user what came of it.
import { $, el } from "./dom.js";

/** The server's answer, or an error with its message. */
export async function request(method, url, body, headers = {}) {
  if (body !== undefined && !(body instanceof FormData || body instanceof Blob)) {
    [body, headers] = [JSON.stringify(body), { ...headers, "Content-Type": "application/json" }];
  }
  const answer = await fetch(url, { method, body, headers }).catch(() => {
    throw new Error("The server cannot be reached. Check the connection, and try again.");
  });
  if (answer.ok) return answer;
  if (answer.status === 401 && !headers.Authorization) {
    location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  const detail = (await answer.json().catch(() => ({}))).detail;
  throw Object.assign(new Error(detail ?? "The server could not do that."), { status: answer.status });
}

export const call = async (...what) => (await request(...what)).json();

/** A form's values. Empty ones are left out unless marked `data-blank`; `data-list` makes a list. */
export function valuesOf(form) {
  const values = JSON.parse(form.dataset.values ?? "{}");
  for (const control of form.elements) {
    const { name, type, value, dataset } = control;
    if (!name || control.matches("button, :disabled")) continue;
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
    if (!place?.isConnected) return void toast(error.message, "bad");
    const fault = el("p", { class: "notice bad fault", role: "alert" }, error.message);
    place.insertBefore(fault, $(":scope > .buttons, :scope > button", place));
    fault.scrollIntoView({ block: "nearest" });
  }
}

let latestRefresh = 0;

/** Shows the page as it now is, without a reload. Focus stays, as do elements marked `data-keep`. */
export async function refresh(url = location.href) {
  const turn = ++latestRefresh;
  const answer = await fetch(url);
  if (answer.redirected) return location.assign(answer.url);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (turn !== latestRefresh) return;
  const [main, focused] = [$("main"), document.activeElement];
  for (const slot of fresh.querySelectorAll("main [data-keep]")) slot.replaceWith(document.getElementById(slot.id) ?? slot);
  main.replaceChildren(...$("main", fresh).childNodes);
  document.title = fresh.title;
  const again = focused.isConnected ? focused : focused.id ? document.getElementById(focused.id) : $("[data-next]");
  again?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}
