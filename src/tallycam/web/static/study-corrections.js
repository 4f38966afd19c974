// The dialogs in which an event is watched and corrected, or a missed one is added.
import { request, formValues } from "./api.js";
import { $, closeButton, el, field, fill, modal, notices, select } from "./dom.js";
import { timeOfDay } from "./study-figures.js";

const noteField = () => field("Note", el("input", { name: "note" }));

/** Our classes, those that the study holds, and any other that is typed in. */
function classField(view, selectedClass) {
  const kinds = new Set([...JSON.parse($("#study").dataset.kinds), ...view.events.map((event) => event.class)]);
  function onchange({ target }) {
    if (target.value) return;
    const typed = el("input", { name: "kind", required: true, placeholder: "Such as van" });
    target.replaceWith(typed);
    typed.focus();
  }
  return field("Class", select([...kinds, ["", "Another…"]], selectedClass, { name: "kind", onchange }));
}

const legFields = (view, from, to) => {
  const names = [["", "Not known"], ...view.legs.map((leg) => leg.name)];
  return [field("From", select(names, from, { name: "from_leg" })), field("To", select(names, to, { name: "to_leg" }))];
};

export const describeDirection = (view, event) =>
  event.line ? `${event.line}, ${view.directions[event.line][Number(event.direction === "backward")]}` : `${event.from || "?"} to ${event.to || "?"}`;

function openFormDialog(title, above, fields, buttons, submit) {
  const onsubmit = (event) => (event.preventDefault(), submit(formValues(form), event.submitter.value));
  const form = el("form", { class: "stack", onsubmit }, el("div", { class: "line" }, fields, noteField()), el("div", { class: "buttons" }, closeButton(), buttons));
  return modal(title, [above, form], above ? "wide" : "");
}

/** `correct` takes a list of corrections. */
export async function showEventDialog(api, view, event, correct) {
  const screen = el("div", {}, el("p", { class: "working" }, "Cutting the clip…"));
  const isRemoved = event.correction === "removed";
  const fields = !isRemoved && [classField(view, event.class), !event.line && legFields(view, event.from, event.to)];
  const buttons = [el("button", { class: "primary", value: "save" }, "Save"), !isRemoved && el("button", { class: "danger", value: "remove" }, "Remove from the count")];
  const notes = (event.notes ?? []).map((note) => el("p", { class: "muted" }, `Note: ${note}`));
  const title = `${event.id}: ${event.class} at ${timeOfDay(event.time)} (${describeDirection(view, event)})${isRemoved ? ", removed" : ""}`;
  const dialog = openFormDialog(title, [screen, notes], fields, buttons, ({ note, kind = event.class, from_leg = "", to_leg = "" }, choice) => {
    const common = { event: event.id, note };
    const changes = [
      kind !== event.class && { ...common, action: "reclassify", kind },
      !event.line && !isRemoved && (from_leg !== event.from || to_leg !== event.to) && { ...common, action: "reroute", from_leg, to_leg },
    ].filter(Boolean);
    if (!changes.length && note?.trim()) changes.push({ ...common, action: "annotate" });
    correct(choice === "remove" ? [{ ...common, action: "remove" }] : changes);
  });
  try {
    const src = URL.createObjectURL(await (await request("GET", `${api}/events/${event.id}/clip`)).blob());
    dialog.addEventListener("close", () => URL.revokeObjectURL(src));
    const video = el("video", { src, controls: true, autoplay: true, loop: true, playsinline: true });
    video.muted = true;
    fill(screen, video);
  } catch (error) {
    fill(screen, notices([error.message], "bad"));
  }
}

export function showAddEventDialog(view, strip, timeS, position, correct) {
  const directionFields = strip.kind === "line" ? field("Direction", select(view.directions[strip.name], null, { name: "direction" })) : legFields(view, strip.name, "");
  const when = field("Seconds from the start", el("input", { name: "at", type: "number", step: "any", min: 0, required: true, value: timeS.toFixed(2) }));
  const fields = [when, classField(view, "car"), directionFields];
  openFormDialog(`Add one that was missed at ${strip.name}`, null, fields, el("button", { class: "primary" }, "Add"), (values) =>
    correct([{ ...values, action: "add", position: Math.min(Math.max(position, 0), 1), line: strip.kind === "line" ? strip.name : null }]),
  );
}
