// What every page does: forms that call the API, dialogs, searching and dropping files.
import { call, multipart, refresh, request, toast, trying, valuesOf } from "./api.js";
import { $, closer, el, fill, modal, on } from "./dom.js";

on("submit", "form[data-api]", async (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  if (form.ariaBusy === "true" || (form.dataset.confirm && !(await agrees(form.dataset.confirm, button.textContent)))) return;
  const [method, url] = (button?.dataset.api ?? form.dataset.api).split(" ");
  const values = { ...valuesOf(form), ...(button?.name && { [button.name]: button.value }) };
  const body = method === "DELETE" ? undefined : $("[type=file]", form) ? multipart(values) : values;
  form.ariaBusy = "true";
  await trying(async () => settle(form, await request(method, url, body)), form.matches(".stack") ? form : null);
  form.ariaBusy = "false";
});

async function settle(form, answer) {
  const attachment = answer.headers.get("Content-Disposition");
  form.closest("dialog")?.close();
  if (attachment) return saveFile(await answer.blob(), decodeURIComponent(attachment.split("''")[1]));
  const result = await answer.json();
  if (result.file) saveFile(new Blob([Uint8Array.from(atob(result.file.base64), (byte) => byte.charCodeAt(0))]), result.file.name);
  if (result.location && result.location !== location.pathname + location.search) {
    sessionStorage.setItem("told", JSON.stringify(result));
    return location.assign(result.location);
  }
  await refresh();
  if (result.secret) showSecret(result);
  else if (!("quiet" in form.dataset)) tell(result);
}

function saveFile(blob, download) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function tell({ message, notices }) {
  if (message) toast(message);
  if (notices?.length) toast(notices.join("\n"), "warning");
}

function showSecret({ message, secret }) {
  const text = el("input", { id: "secret", value: secret, readonly: true, "aria-label": "To copy", onfocus: () => text.select() });
  const onclick = (event) => navigator.clipboard.writeText(secret).then(() => fill(event.target, "Copied"));
  const copy = navigator.clipboard && el("button", { class: "primary", onclick }, "Copy");
  modal("Shown only once", [el("p", {}, message), text, el("div", { class: "buttons" }, closer("Done"), copy)]);
}

function agrees(question, verb) {
  const yes = el("button", { class: "primary", onclick: () => dialog.close("yes") }, verb);
  const dialog = modal(question, el("div", { class: "buttons" }, closer("Go back"), yes));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("keydown", "svg [role=button]", (shape, event) => {
  if (event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  shape.dispatchEvent(new MouseEvent("click", { bubbles: true }));
});

let typing;
function soon(work) {
  clearTimeout(typing);
  typing = setTimeout(work, 200);
}

on("input", "form[data-filter]", (form) => {
  const url = `${location.pathname}?${new URLSearchParams(new FormData(form))}`;
  soon(() => trying(() => refresh(url).then(() => history.replaceState(null, "", url))));
});

function suggest(input, options) {
  const list = $("#suggestions") ?? document.body.appendChild(el("datalist", { id: "suggestions" }));
  fill(list, options.map(([value, words]) => el("option", { value }, words)));
  input.setAttribute("list", list.id);
}

for (const type of ["focusin", "input"]) {
  on(type, "[data-suggest]", (input) =>
    soon(async () => {
      const found = await call("GET", `${input.dataset.suggest}?limit=20&q=${encodeURIComponent(input.value)}`).catch(() => []);
      suggest(input, found.map((one) => [one.code ?? one.id, one.title ?? one.name]));
    }),
  );
}
on("focusin", "[data-zones]", (input) => suggest(input, Intl.supportedValuesOf("timeZone").map((zone) => [zone])));

// A file that is dropped goes to the first file input of the area under it.
on("dragover", "[data-drop]", (area) => area.classList.add("dragged-over"));
on("dragleave", "[data-drop]", (area) => area.classList.remove("dragged-over"));
on("drop", "[data-drop]", (area, event) => {
  area.classList.remove("dragged-over");
  const input = $("[type=file]", area);
  if (!input || !event.dataTransfer.files.length) return;
  input.files = event.dataTransfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

let shownAt = Date.now();
setInterval(() => {
  const everyS = $("[data-refresh-s]")?.dataset.refreshS;
  if (!everyS || document.hidden || $("dialog[open]") || Date.now() - shownAt < 1000 * everyS) return;
  shownAt = Date.now();
  refresh().catch(() => {});
}, 500);

tell(JSON.parse(sessionStorage.getItem("told") ?? "{}"));
sessionStorage.removeItem("told");
