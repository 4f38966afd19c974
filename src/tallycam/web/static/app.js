// What every page does: forms that call the API, dialogs, searching and dropping files.
import { callApi, refresh, withErrorDisplay } from "./api.js";
import { $, el, fill, on } from "./dom.js";
import "./double-tap.js";
import "./downloads.js";
import "./forms.js";

on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("keydown", "svg [role=button]", (shape, event) => {
  if (event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  shape.dispatchEvent(new MouseEvent("click", { bubbles: true }));
});

let debounceTimer;
function debounce(work) {
  clearTimeout(debounceTimer);
  debounceTimer = setTimeout(work, 200);
}

on("input", "form[data-filter]", (form) => {
  const url = `${location.pathname}?${new URLSearchParams(new FormData(form))}`;
  debounce(() => withErrorDisplay(() => refresh(url).then(() => history.replaceState(null, "", url))));
});

function suggest(input, options) {
  const list = $("#suggestions") ?? document.body.appendChild(el("datalist", { id: "suggestions" }));
  fill(list, options.map(([value, label]) => el("option", { value }, label)));
  input.setAttribute("list", list.id);
}

for (const type of ["focusin", "input"]) {
  on(type, "[data-suggest]", (input) =>
    debounce(async () => {
      const matches = await callApi("GET", `${input.dataset.suggest}?limit=20&q=${encodeURIComponent(input.value)}`).catch(() => []);
      suggest(input, matches.map((match) => [match.code ?? match.id, match.title ?? match.name]));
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

let refreshedAt = Date.now();
setInterval(() => {
  const intervalS = $("[data-refresh-s]")?.dataset.refreshS;
  if (!intervalS || document.hidden || $("dialog[open]") || Date.now() - refreshedAt < 1000 * intervalS) return;
  refreshedAt = Date.now();
  refresh().catch(() => {});
}, 500);
