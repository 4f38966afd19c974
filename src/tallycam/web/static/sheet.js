// A lesson's sheet and reviews: every tap is saved, and nothing moves under the finger.
import { callApi, enqueueChange, refresh, toast } from "./api.js";
import { $, $$, el, fill, on } from "./dom.js";
import { offerUndo } from "./forms.js";

let [otherRowsJson, otherRows] = ["", new Map()];

const findShownRow = (id, page = document) => $(`[data-person="${CSS.escape(id)}"]`, page);

/** A long sheet is shown in pages. For someone on another page, this gives a stand-in with their name and mark. */
export function findRow(id) {
  const json = $("#other-rows")?.textContent ?? "{}";
  if (json !== otherRowsJson) [otherRowsJson, otherRows] = [json, new Map(Object.entries(JSON.parse(json)))];
  if (!otherRows.has(id)) return findShownRow(id);
  const [name, saved, inReview] = otherRows.get(id);
  const row = el("li");
  Object.assign(row.dataset, { person: id, name, saved, status: inReview ? "review" : saved, note: "" });
  return row;
}

function showStatus(row, status) {
  for (const button of $$("[data-mark]", row)) button.ariaPressed = button.dataset.mark === status;
}

// The mark shows at once, and is faint until the server has it.
on("click", "[data-mark]", async (button) => {
  const [row, status] = [button.closest("[data-person]"), button.dataset.mark];
  const url = `${$("#lesson").dataset.apiRoot}/marks`;
  const saving = (row.saving = enqueueChange(() => callApi("POST", url, { people: [row.dataset.person], status })));
  showStatus(row, status);
  row.classList.add("saving");
  try {
    const result = await saving;
    row.dataset.saved = status;
    if (result.undo) offerUndo(result, true);
  } catch (error) {
    toast(`${row.dataset.name} was not marked ${status}. ${error.message}`, "warning");
  }
  if (row.saving !== saving) return;
  showStatus(row, row.dataset.saved);
  row.classList.remove("saving");
  refresh().catch(() => {}); // The row is right already, and the next refresh brings the totals.
});

export function showMark(row) {
  const [dialog, { person, name, note, evidence }] = [$("#one-mark"), row.dataset];
  const form = $("form", dialog);
  form.dataset.values = JSON.stringify({ people: [person] });
  form.elements.note.defaultValue = note;
  form.elements.note.disabled = false;
  form.reset();
  form.elements.status.value = $("[aria-pressed=true]", row)?.dataset.mark ?? row.dataset.saved;
  fill($("h2", dialog), name);
  fill($("#evidence"), evidence && `Evidence for the absence: ${evidence}.`);
  const figures = Object.entries({ seen: "In the room", portrait: "Portrait" }).map(([which, caption]) => {
    const src = `${$("#lesson").dataset.apiRoot}/faces/${which}?person=${encodeURIComponent(person)}`;
    const image = el("img", { src, alt: "", onerror: () => image.parentNode.remove() });
    return el("figure", {}, image, el("figcaption", {}, caption));
  });
  fill($(".faces", dialog), figures);
  dialog.showModal();
}

on("click", "[data-more]", (button) => showMark(button.closest("[data-person]")));
// The camera's marks have no notes.
on("change", "#one-mark select", (select) => (select.form.elements.note.disabled = select.value === "camera"));

/** An answered review keeps its place until the page is loaded again, or else the next would move under the finger. */
function preserveAnsweredReviews(fresh) {
  if ($("#lesson", fresh)?.dataset.apiRoot !== $("#lesson")?.dataset.apiRoot) return;
  const reviews = $(".reviews", fresh);
  for (const [place, card] of $$("[data-review]").entries()) {
    const { review } = card.dataset;
    const row = findShownRow(review, fresh);
    if (!row?.matches("[data-decided]:not([data-status=review])") || !$("[data-mark]", row)) continue;
    const { name, saved } = row.dataset;
    const faces = el("div", { class: "faces", id: $(".faces", card).id, "data-keep": true });
    const answer = el("p", { class: `badge ${saved}` }, `Marked ${saved}`);
    const attributes = { class: "card answered", "data-review": review, id: card.id, tabindex: -1 };
    reviews.insertBefore(el("div", attributes, el("h2", {}, `Is this ${name}?`), faces, answer), reviews.children[place] ?? null);
  }
}

// The row or the reviews that were last tapped stay where they are on the screen, whatever changes above them.
let [anchor, anchorTop] = [null, 0];
document.addEventListener("click", (event) => (anchor = event.target.closest?.("[data-person], .reviews")));

document.addEventListener("refreshing", ({ detail: fresh }) => {
  preserveAnsweredReviews(fresh);
  anchorTop = anchor?.getBoundingClientRect().top;
});

document.addEventListener("refreshed", () => {
  if (!anchor?.isConnected || anchorTop < 0 || anchorTop > innerHeight) return;
  const main = $("main");
  main.style.marginTop = "";
  const top = scrollY + anchor.getBoundingClientRect().top - anchorTop;
  // A short page cannot scroll that far down, and no page can scroll above its top.
  main.style.minHeight = `${Math.max(top + innerHeight - main.offsetTop, 0)}px`;
  main.style.marginTop = `${Math.max(-top, 0)}px`;
  scrollTo(scrollX, top);
});
