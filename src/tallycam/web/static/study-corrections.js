// The dialogs in which an event is watched and corrected, a missed one is added, or a time is excluded.
import { request, formValues } from "./api.js";
import { $, closeButton, el, field, fill, modal, notices, select, svg } from "./dom.js";
import { plainTimes } from "./study-figures.js";
import { createPlayer } from "./study-player.js";

const noteField = () => field("Note", el("input", { name: "note" }));

/** Our classes, those that the study holds, and any other that is typed in. */
function classField(view, selectedClass) {
  const kinds = new Set([...JSON.parse($("#study").dataset.kinds), ...view.kinds]);
  function onchange({ target }) {
    if (target.value) return;
    const typed = el("input", { name: "kind", required: true, placeholder: "Such as rickshaw" });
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
export function showEventDialog(api, view, event, correct) {
  const screen = el("div");
  const isRemoved = event.correction === "removed";
  const fields = !isRemoved && [classField(view, event.class), !event.line && legFields(view, event.from, event.to)];
  const buttons = [el("button", { class: "primary", value: "save" }, "Save"), !isRemoved && el("button", { class: "danger", value: "remove" }, "Remove from the count")];
  const notes = (event.notes ?? []).map((note) => el("p", { class: "muted" }, `Note: ${note}`));
  const title = `${event.id}: ${event.class} at ${plainTimes(event.time)} (${describeDirection(view, event)})${isRemoved ? ", removed" : ""}`;
  const dialog = openFormDialog(title, [screen, notes], fields, buttons, ({ note, kind = event.class, from_leg = "", to_leg = "" }, choice) => {
    const common = { event: event.id, note };
    // The movement goes first, so that nothing is saved if it lacks a leg.
    const changes = [
      !event.line && !isRemoved && (from_leg !== event.from || to_leg !== event.to) && { ...common, action: "reroute", from_leg, to_leg },
      kind !== event.class && { ...common, action: "reclassify", kind },
    ].filter(Boolean);
    if (!changes.length && note?.trim()) changes.push({ ...common, action: "annotate" });
    correct(choice === "remove" ? [{ ...common, action: "remove" }] : changes);
  });
  showClip(api, event.id, screen, dialog);
}

export async function showClip(api, eventId, screen, dialog) {
  fill(screen, el("p", { class: "working" }, "Cutting the clip…"));
  try {
    const src = URL.createObjectURL(await (await request("GET", `${api}/events/${eventId}/clip`)).blob());
    dialog.addEventListener("close", () => URL.revokeObjectURL(src));
    const video = el("video", { src, controls: true, autoplay: true, loop: true, playsinline: true });
    video.muted = true;
    fill(screen, video);
  } catch (error) {
    fill(screen, notices([error.message], "bad"));
  }
}

/** The point at a share of a gate's length. A gate may have bends. */
function pointOnGate({ points }, share) {
  const path = svg("path", { d: `M${points.join(" ")}` });
  const { x, y } = path.getPointAtLength(share * path.getTotalLength());
  return [x, y];
}

/** The gate nearest to a point, and the share of its length at which the point lies. */
function findNearestGate(gates, [x, y]) {
  const places = gates.flatMap((gate) =>
    Array.from({ length: 201 }, (_, step) => {
      const [gateX, gateY] = pointOnGate(gate, step / 200);
      return { gate, position: step / 200, distance: Math.hypot(gateX - x, gateY - y) };
    }),
  );
  return places.reduce((nearest, place) => (place.distance < nearest.distance ? place : nearest));
}

/** The two directions of a line, each with the way that it goes in the picture. */
function describeDirections(view, { name, points }) {
  const [across, down] = [points[0][1] - points.at(-1)[1], points.at(-1)[0] - points[0][0]];
  const ways = Math.abs(across) > Math.abs(down) ? ["to the right", "to the left"] : ["down the picture", "up the picture"];
  if ((Math.abs(across) > Math.abs(down) ? across : down) < 0) ways.reverse();
  return view.directions[name].map((direction, row) => [direction, `${direction} (${ways[row]})`]);
}

/** Plays the study from `timeS`. A click on a road user adds it at that moment. `start` is a strip and a position on it. */
export async function showAddEventDialog(api, view, timeS, start, correct) {
  const [screen, way, hint] = [el("div", {}, el("p", { class: "working" }, "Loading…")), el("div", { class: "line grow", style: "flex-basis:14rem" }), el("p", { class: "muted" })];
  const addButton = el("button", { class: "primary", disabled: true }, "Add");
  let [player, place, mark, rings] = [null, null, svg("g", { class: "added" }), svg("g", { class: "forward" })];
  const dialog = openFormDialog("Add one that was missed", [hint, screen], [classField(view, "car"), way], addButton, (values) =>
    correct([{ ...values, action: "add", at: place.timeS.toFixed(2), position: place.position, line: place.gate.kind === "line" ? place.gate.name : null }]),
  );
  const ring = ([cx, cy]) => svg("circle", { cx, cy, r: player.playback.width / 60 });

  function choosePlace({ gate, position }, atS) {
    const direction = () => field(`Direction at ${gate.name}`, select([["", "Choose…"], ...describeDirections(view, gate)], "", { name: "direction", required: true }));
    if (gate !== place?.gate) fill(way, gate.kind === "line" ? direction() : legFields(view, gate.name, ""));
    place = { gate, position, timeS: atS };
    addButton.disabled = false;
    fill(mark, ring(pointOnGate(gate, position)));
    fill(hint, `It will be added at ${player.clock(atS)}, where the green ring is. Click again to change that.`);
  }

  let [counted, countedPage] = [[], null];
  async function showCounted() {
    const nowS = player.video.currentTime;
    const page = Math.floor(nowS / 10);
    if (page !== countedPage) {
      countedPage = page;
      counted = await (await request("GET", `${api}/events/between?start_s=${10 * page - 1}&end_s=${10 * page + 11}`)).json();
    }
    const gateOf = (event) => player.playback.gates.find(({ kind, name }) => (kind === "line" ? event.line : event.from || event.to) === name);
    fill(rings, counted.filter((event) => Math.abs(event.time_s - nowS) < 0.4).map((event) => ring(pointOnGate(gateOf(event), event.position))));
  }

  try {
    const onClick = (x, y, atS) => (player.video.pause(), choosePlace(findNearestGate(player.playback.gates, [x, y]), atS));
    player = await createPlayer(api, screen, { atS: timeS, onClick });
    if (!dialog.open) return player.close();
    dialog.addEventListener("close", player.close);
    fill(player.overlay, rings, mark);
    fill(hint, "Yellow rings show what was counted. Click a road user without one, at its wheels, just as it crosses the line.");
    player.video.addEventListener("timeupdate", () => showCounted().catch(() => {}));
    const gate = start && player.playback.gates.find(({ kind, name }) => kind === start.strip.kind && name === start.strip.name);
    if (gate) choosePlace({ gate, position: Math.min(Math.max(start.position, 0), 1) }, timeS);
  } catch (error) {
    fill(screen, notices([error.message], "bad"));
  }
}

export function showExcludeDialog(view, chosenPeriod, correct) {
  const periods = view.periods.flatMap((period, row) => (period.covered_s ? [[String(row), plainTimes(period.label)]] : []));
  const places = [["", "All lines and legs"], ...view.strips.map((strip, row) => [String(row), `The ${strip.kind} ${strip.name}`])];
  const last = select(periods, String(chosenPeriod ?? periods.at(-1)[0]), { name: "last" });
  const fields = [
    field("Where", select(places, "", { name: "place" })),
    field("First interval", select(periods, String(chosenPeriod ?? ""), { name: "first" })),
    field("Last interval", last),
  ];
  const explanation = el("p", { class: "muted" }, "These intervals will read as excluded, with empty cells, and the totals will leave them out. For a leg, that is every movement from or to it. Say why in the note.");
  openFormDialog("Do not use", explanation, fields, el("button", { class: "primary" }, "Exclude"), ({ place, first, last, note }) => {
    const strip = view.strips[place];
    const isThroughout = strip && first === periods[0][0] && last === periods.at(-1)[0];
    const times = { start: Math.max(0, view.periods[first].start_s).toFixed(3), end: view.periods[last].end_s.toFixed(3) };
    correct([{ action: "exclude", note, ...(strip && { [strip.kind]: strip.name }), ...(!isThroughout && times) }]);
  });
}
