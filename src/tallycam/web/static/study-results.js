// Exploring a count. The choice of place, class and interval narrows the chart, the strips and the list alike.
import { callApi, toast, withErrorDisplay } from "./api.js";
import { $, el, field, fill, notices, select, capitalise, table } from "./dom.js";
import { showAddEventDialog, showEventDialog, describeDirection } from "./study-corrections.js";
import { timeOfDay, stripLegend, stripRow, turningDiagram, volumeChart } from "./study-figures.js";

const EVENTS_PER_PAGE = 25;
const STRIP_ROWS_PER_PAGE = 4;
const HEADERS = { occupancy: "Occupied (%)", mean_speed_kmh: "Mean km/h", p85_speed_kmh: "85% km/h", mean_headway_s: "Headway (s)", raw_total: "Uncorrected" };

const card = (title, tools, ...content) =>
  el("section", { class: "card stack" }, el("div", { class: "head" }, el("h2", {}, title), el("div", { class: "actions" }, tools)), content);
const plainTimes = (text) => text.replace(/(\d{4}-\d\d-\d\d)T([\d:]{8})[-+][\d:]{5}/g, "$1 $2");
const formatCell = (name, value) => (typeof value === "string" ? plainTimes(value) : name === "occupancy" && value != null ? Math.round(100 * value) : value);
const isUnmatched = (event) => !event.line && !(event.from && event.to);

export async function startExplorer(api, _study, explorer) {
  let view = await withErrorDisplay(() => callApi("GET", `${api}/results`));
  if (!view) return;
  // `place` is a strip's number, or "junction", or "unmatched"; `movement` narrows the junction to one arrow.
  let choice = { place: view.legs.length ? "junction" : "0", movement: null, kind: "", period: null, eventPage: 0, stripPage: 0 };

  function choose(changes) {
    choice = { ...choice, eventPage: 0, stripPage: 0, ...changes };
    render();
  }

  function correct(corrections) {
    const progressToast = toast("Counting again…", "working");
    withErrorDisplay(async () => {
      const form = $("dialog[open] form");
      if (form) form.inert = true;
      try {
        for (const correction of corrections) {
          const { message } = await callApi("POST", `${api}/corrections`, { ...correction, revision: view.revision });
          view = await callApi("GET", `${api}/results`);
          toast(plainTimes(message));
        }
      } finally {
        if (form) form.inert = false;
        render();
      }
      $("dialog[open]")?.close();
    }).then(() => progressToast.remove());
  }

  const watch = (event) => showEventDialog(api, view, event, correct);
  const isOnStrip = (strip, event) => (strip.kind === "line" ? event.line === strip.name : !event.line && (event.from || event.to) === strip.name);

  function matchesFilters(event) {
    const { place, movement, kind } = choice;
    if (kind && event.class !== kind) return false;
    if (place === "unmatched") return isUnmatched(event);
    if (place === "junction") return !event.line && !isUnmatched(event) && (!movement || (event.from === movement.from && event.to === movement.to));
    return isOnStrip(view.strips[place], event);
  }

  function pager(name, total, size) {
    const page = choice[name];
    const pageButton = (words, to, disabled) =>
      el("button", { class: "small", id: `${name}-${words}`, disabled, onclick: () => ((choice[name] = to), render()) }, words);
    const where = el("span", { class: "muted" }, `${page * size + 1} to ${Math.min(total, (page + 1) * size)} of ${total}`);
    return total > size && [pageButton("Earlier", page - 1, !page), where, pageButton("Later", page + 1, (page + 1) * size >= total)];
  }

  function figures() {
    const countedEvents = view.events.filter((event) => event.correction !== "removed");
    const peak = view.junction_peak_hour ?? (view.lines.length === 1 ? view.lines[0].peak_hour : null);
    const seconds = Math.round(view.duration_s);
    const values = {
      "Video counted": [Math.floor(seconds / 3600), ...[(seconds / 60) % 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0"))].join(":"),
      Crossings: view.lines.length ? countedEvents.filter((event) => event.line).length : null,
      "Turning movements": view.legs.length ? view.movements.reduce((total, movement) => total + movement.total, 0) : null,
      "Fit no movement": view.unmatched_share == null ? null : `${Math.round(100 * view.unmatched_share)}%`,
      ...(peak && { [`Peak hour, from ${timeOfDay(peak.start).slice(0, 5)}`]: peak.volume }),
      Corrections: view.undoable.length,
    };
    const presentValues = Object.entries(values).filter(([, value]) => value != null);
    return el("dl", { class: "figures" }, presentValues.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value.toLocaleString()))));
  }

  function recordsTable(rows, ...excludedColumns) {
    const hidden = [...excludedColumns, "end", "coverage", ...(view.undoable.length ? [] : ["raw_total"])];
    const columns = Object.keys(rows[0]).filter((name) => !hidden.includes(name) && rows.some((row) => row[name] != null && row[name] !== ""));
    return table(columns.map((name) => HEADERS[name] ?? capitalise(name.replaceAll("_", " "))), rows.map((row) => columns.map((name) => formatCell(name, row[name]))));
  }

  function filters() {
    const places = view.strips.map((strip, index) => [String(index), strip.kind === "leg" ? `Junction: at ${strip.name}` : strip.name]);
    const junction = view.legs.length ? [["junction", "Junction: all movements"], ["unmatched", "Junction: unmatched tracks"]] : [];
    const kinds = [["", "All"], ...new Set(view.events.map((event) => event.class))];
    const periods = [["", "All"], ...view.periods.map((period, index) => [String(index), timeOfDay(period.label)])];
    const control = (label, options, value, change) => field(label, select(options, value, { id: `choose-${label}`, onchange: (event) => choose(change(event.target.value)) }));
    return el("div", { class: "card line" }, [
      control("Place", [...junction, ...places], choice.place, (place) => ({ place, movement: null })),
      control("Class", kinds, choice.kind, (kind) => ({ kind })),
      control("Interval", periods, String(choice.period ?? ""), (period) => ({ period: period ? Number(period) : null })),
      choice.movement && el("button", { onclick: () => choose({ movement: null }) }, `${choice.movement.from} to ${choice.movement.to} ✕`),
    ]);
  }

  function chart(events) {
    const series = new Map();
    for (const event of events.filter((event) => event.correction !== "removed")) {
      const name = event.line ? describeDirection(view, event) : choice.place === "junction" ? `from ${event.from || "?"}` : describeDirection(view, event);
      if (!series.has(name)) series.set(name, view.periods.map(() => 0));
      series.get(name)[event.period]++;
    }
    const strip = view.strips[choice.place];
    const appliesHere = ([, [line, leg]]) => !(line || leg) || (strip ? strip.name === (strip.kind === "line" ? line : leg) : leg);
    // A page that an earlier version wrote has only `flags`.
    const periods = view.periods.map((period) => ({ ...period, flags: period.raised?.filter(appliesHere).map(([flag]) => flag) ?? period.flags }));
    const pick = (period) => choose({ period: period === choice.period ? null : period });
    return card("Volumes", null, volumeChart(periods, [...series].sort(), choice.period, pick, Math.max(300, explorer.clientWidth - 42)));
  }

  function junction() {
    const isPicked = (arrow) => arrow.from === choice.movement?.from && arrow.to === choice.movement?.to;
    const diagram = turningDiagram(view, isPicked, (arrow) => choose({ place: "junction", movement: isPicked(arrow) ? null : arrow }));
    const turns = view.turns.filter((row) => row.total || row.raw_total);
    const unmatched = view.events.filter((event) => isUnmatched(event) && event.correction !== "removed").length;
    const onclick = () => (choose({ place: "unmatched", movement: null }), $("#events").scrollIntoView());
    const check = unmatched > 0 && el("button", { class: "small", onclick }, `Check ${unmatched} unmatched`);
    return el("div", { class: "columns" }, card("Turning diagram", null, diagram), card("Turning movements", check, turns.length ? recordsTable(turns, "movement", "raw_total") : "None."));
  }

  function proofStrip() {
    const leg = choice.movement?.from ?? view.legs[0]?.name;
    const index = view.strips[choice.place] ? Number(choice.place) : view.strips.findIndex((candidate) => candidate.kind === "leg" && candidate.name === leg);
    const [strip, period] = [view.strips[index], view.periods[choice.period]];
    const rows = [...strip.rows.entries()].filter(([, row]) => !period || (row.start_s < period.end_s && row.start_s + row.length_s > period.start_s));
    const [longestS, stripEvents] = [Math.max(...strip.rows.map((row) => row.length_s)), view.events.filter((event) => isOnStrip(strip, event))];
    const add = (timeS, position) => showAddEventDialog(view, strip, timeS, position, correct);
    const page = rows.slice(choice.stripPage * STRIP_ROWS_PER_PAGE).slice(0, STRIP_ROWS_PER_PAGE);
    const stripRows = page.map(([number, row]) => {
      const rowEvents = stripEvents.filter((event) => event.time_s >= row.start_s && event.time_s <= row.start_s + row.length_s);
      return stripRow(`${api}/strips/${index}/${number}?v=${view.revision}`, row, longestS, rowEvents, watch, add);
    });
    const [forward, backward] = strip.kind === "line" ? view.directions[strip.name] : ["entering", "fits no movement"];
    const keys = stripLegend({ forward, backward, ...(view.undoable.length && { added: "added or changed", removed: "removed" }) });
    const addButton = el("button", { class: "small", onclick: () => add(page[0]?.[1].start_s ?? 0, 0.5) }, "Add a missed one");
    const explanation = "What passed over the line, with time running to the right. Each road user should carry one dot. Click a dot to watch it, or a blob without one to add it.";
    return card(`Proof strip: ${strip.name}`, [pager("stripPage", rows.length, STRIP_ROWS_PER_PAGE), addButton], el("p", { class: "muted" }, explanation), el("div", { class: "actions" }, keys), stripRows);
  }

  function eventList(events) {
    const page = events.slice(choice.eventPage * EVENTS_PER_PAGE).slice(0, EVENTS_PER_PAGE);
    const hasSpeeds = events.some((event) => event.speed_kmh != null);
    const watchButton = (event) => el("button", { class: "small", id: `watch-${event.id}`, "aria-label": `Watch ${event.id}`, onclick: () => watch(event) }, `▶ ${event.id}`);
    const rows = page.map((event) => [watchButton(event), timeOfDay(event.time), event.class, describeDirection(view, event), ...(hasSpeeds ? [event.speed_kmh] : []), event.correction]);
    const eventTable = table(["Watch", "Time", "Class", "Way", ...(hasSpeeds ? ["km/h"] : []), "Correction"], rows);
    page.forEach((event, row) => ($("tbody", eventTable).rows[row].className = event.correction));
    const title = `${choice.place === "unmatched" ? "Unmatched tracks" : "Events"} (${events.length})`;
    return el("div", { id: "events" }, card(title, pager("eventPage", events.length, EVENTS_PER_PAGE), events.length ? eventTable : el("p", { class: "muted" }, "None.")));
  }

  function correctionLog() {
    const undo = (number) => el("button", { class: "small", onclick: () => correct([{ action: "undo", number }]) }, "Undo");
    const row = ({ number, made_at, by, correction, note, status }) =>
      el("li", {}, el("div", { class: "grow" }, plainTimes(correction), " ", status && status !== "applied" && el("span", { class: "badge review" }, status), el("small", {}, [by, made_at.slice(0, 16).replace("T", " "), note].filter(Boolean).join(" · "))), view.undoable.includes(number) && undo(number));
    return card("Corrections", null, el("ul", { class: "rows" }, view.corrections.toReversed().map(row)));
  }

  function downloads() {
    const link = (name, words = name, kind = "") => el("a", { class: `button small ${kind}`, href: `${api}/files/${name}`, download: true }, words);
    return card("Download", link("all.zip", "Everything as a zip", "primary"), el("div", { class: "actions" }, [...view.files, "scene.toml"].map((name) => link(name))));
  }

  function render() {
    const focused = explorer.contains(document.activeElement) && document.activeElement.id;
    const events = view.events.filter(matchesFilters);
    const inPeriod = choice.period == null ? events : events.filter((event) => event.period === choice.period);
    fill(explorer, [
      figures(),
      notices(view.notices),
      view.totals.length > 0 && card("Totals", null, recordsTable(view.totals)),
      view.legs.length > 0 && junction(),
      view.strips.length > 0 && [filters(), chart(events), proofStrip(), eventList(inPeriod)],
      view.zones.length > 0 && card("Zones", null, el("div", { class: "tall" }, recordsTable(view.zones))),
      view.corrections.length > 0 && correctionLog(),
      downloads(),
    ]);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (!explorer.clientWidth || explorer.clientWidth === drawnWidth) return;
    drawnWidth = explorer.clientWidth;
    requestAnimationFrame(render);
  }).observe(explorer);
}
