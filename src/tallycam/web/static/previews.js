// Previews of a roster or a timetable.
import { closeButton, el, fill, modal, notices } from "./dom.js";

const [MAX_ITEMS_EXPANDED, FIRST_PAGE_ITEMS] = [12, 300];

/** A count and a title that open into the whole list. */
export function group(title, items, tone, open = items.length <= MAX_ITEMS_EXPANDED) {
  if (!items.length) return null;
  const summary = el("summary", {}, el("span", { class: `badge ${tone}` }, items.length.toLocaleString()), ` ${title}`);
  const list = el("div", { class: "muted tall", tabindex: items.length > MAX_ITEMS_EXPANDED && 0 });
  function showFirst(count) {
    const more = el("button", { type: "button", class: "small", onclick: () => showFirst(10 * count) }, "Show more");
    fill(list, items.slice(0, count).map((item) => el("p", {}, item)), items.length > count && more);
  }
  showFirst(FIRST_PAGE_ITEMS);
  return el("details", { open }, summary, list);
}

export function skippedGroups(skipped) {
  const reasons = new Map();
  for (const { what, reason, line, file } of skipped) {
    const place = [file, line && `line ${line}`].filter(Boolean).join(", ");
    if (!reasons.has(reason)) reasons.set(reason, []);
    reasons.get(reason).push(place ? `${place}: ${what}` : what);
  }
  return [...reasons].map(([reason, rows]) => group(`Skipped, because ${reason}`, rows, ""));
}

/** Resolves to the value of the button that is pressed, or to nothing. Each choice is its words, value and class. */
function choose(title, content, choices) {
  let chosenValue;
  const button = ([label, value, kind]) => el("button", { class: kind, onclick: () => ((chosenValue = value), dialog.close()) }, label);
  const dialog = modal(title, [content, el("div", { class: "buttons" }, closeButton("Go back"), choices.map(button))]);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(chosenValue)));
}

/** Shows what a change of timetable would do. Resolves to the values that apply just that, or to nothing. */
export async function previewTimetable(dryRun, isFile) {
  let [changes, correct] = [await dryRun({ correct: false }), false];
  if (changes.earlier.length) {
    const lessons = [group("Earlier lessons", changes.earlier, "late"), el("p", {}, "A lesson that has marks is never removed.")];
    correct = await choose("Do the new lessons replace earlier ones?", lessons, [["Keep both", false], ["Replace them", true, "primary"]]);
    if (correct === undefined) return;
    if (correct) changes = await dryRun({ correct });
  }
  const values = { correct, expect: changes.preview };
  const tones = { added: "present", changed: "late", cancelled: "absent", removed: "absent" };
  const onlyAdds = ![changes.changed, changes.cancelled, changes.removed, changes.notices].some((list) => list.length);
  if (onlyAdds && !isFile) return values;
  const groups = Object.entries(tones).map(([kind, tone]) => group(`To be ${kind}`, changes[kind], tone)).filter(Boolean);
  const summary = groups.length ? groups : el("p", {}, "No lesson would change.");
  return choose("Preview", [notices(changes.notices), summary, skippedGroups(changes.skipped)], [["Apply", values, "primary"]]);
}
