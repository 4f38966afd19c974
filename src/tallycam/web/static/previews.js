// The lists in the preview of a roster or a timetable.
import { el, fill } from "./dom.js";

const [MOST_OPEN, MOST_AT_ONCE] = [12, 300];

/** A count and a title that open into the whole list. */
export function group(title, items, tone, open = items.length <= MOST_OPEN) {
  if (!items.length) return null;
  const summary = el("summary", {}, el("span", { class: `badge ${tone}` }, items.length.toLocaleString()), ` ${title}`);
  const list = el("div", { class: "muted tall", tabindex: items.length > MOST_OPEN && 0 });
  function showFirst(count) {
    const more = el("button", { type: "button", class: "small", onclick: () => showFirst(10 * count) }, "Show more");
    fill(list, items.slice(0, count).map((item) => el("p", {}, item)), items.length > count && more);
  }
  showFirst(MOST_AT_ONCE);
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
