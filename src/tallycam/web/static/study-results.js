// Exploring a count. The choice of place, class and interval narrows the chart, the strips and the list alike.
import { callApi, request, toast, withErrorDisplay } from "./api.js";
import { $, el, field, fill, notices, select, capitalise, table } from "./dom.js";
import { saveFile } from "./forms.js";
import { describeDirection, showAddEventDialog, showEventDialog, showExcludeDialog } from "./study-corrections.js";
import { plainTimes, stripLegend, stripRow, turningDiagram, volumeChart } from "./study-figures.js";

const TABLE_ROWS_PER_PAGE = 16;
const HEADERS = { motor_total: "Motor vehicles", occupancy: "Occupied (%)", mean_headway_s: "Headway (s)", raw_total: "Uncorrected" };
const FIRST_PAGES = { eventPage: 0, stripPage: 0, intervalsPage: 0, lanesPage: 0, zonesPage: 0, correctionPage: 0 };

const card = (title, tools, ...content) =>
  el("section", { class: "card stack" }, el("div", { class: "head" }, el("h2", {}, title), el("div", { class: "actions" }, tools)), content);
const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));

export async function startExplorer(api, study, explorer) {
  const fetchView = () => callApi("GET", `${api}/results?events=false`);
  let view = await withErrorDisplay(fetchView);
  if (!view) return;
  // `place` is a strip's number, or "junction", or "unmatched"; `movement` narrows the junction to one arrow.
  let choice = { place: view.legs.length ? "junction" : "0", movement: null, kind: "", period: null, ...FIRST_PAGES };
  let [listed, strip, latestLoad] = []; // the pages of events and of the strip's rows
  const speedUnit = () => view.speed_unit ?? { label: "km/h", per_kmh: 1 };
  const convertSpeed = (kmh) => kmh && Math.round(10 * kmh * speedUnit().per_kmh) / 10;

  async function load() {
    const { place, movement, kind, period, eventPage, stripPage } = (latestLoad = choice);
    const wanted = choice;
    if (view.strips.length) {
      const leg = movement?.from ?? view.legs[0]?.name;
      const number = view.strips[place] ? Number(place) : view.strips.findIndex((candidate) => candidate.kind === "leg" && candidate.name === leg);
      const [events, rows] = await Promise.all([
        callApi("GET", `${api}/events?${query({ place, from_leg: movement?.from, to_leg: movement?.to, kind, period, page: eventPage })}`),
        callApi("GET", `${api}/strips/${number}?${query({ period, page: stripPage })}`),
      ]);
      if (wanted !== latestLoad) return;
      [listed, strip] = [events, { ...view.strips[number], ...rows, number }];
    }
    render();
  }

  function choose(changes, pages = FIRST_PAGES) {
    choice = { ...choice, ...pages, ...changes };
    return withErrorDisplay(load);
  }

  function correct(corrections) {
    const progressToast = toast("Saving…", "working");
    withErrorDisplay(async () => {
      const form = $("dialog[open] form");
      if (form) form.inert = true;
      try {
        for (const correction of corrections) {
          const { message, revision } = await callApi("POST", `${api}/corrections`, { ...correction, revision: view.revision });
          view.revision = revision;
          toast(plainTimes(message));
        }
        $("dialog[open]")?.close();
      } finally {
        if (form) form.inert = false;
        view = await fetchView();
        await load();
      }
    }).then(() => progressToast.remove());
  }

  const watch = (event) => showEventDialog(api, view, event, correct);

  function pager(name, total, size) {
    const page = choice[name];
    const pageButton = (words, to, disabled) => el("button", { class: "small", id: `${name}-${words}`, disabled, onclick: () => choose({ [name]: to }, {}) }, words);
    const where = el("span", { class: "muted" }, `${page * size + 1} to ${Math.min(total, (page + 1) * size)} of ${total.toLocaleString()}`);
    return total > size && [pageButton("Previous", page - 1, !page), where, pageButton("Next", page + 1, (page + 1) * size >= total)];
  }

  function figures() {
    const peak = view.junction_peak_hour ?? (view.lines.length === 1 ? view.lines[0].peak_hour : null);
    const seconds = Math.round(view.duration_s);
    const values = {
      "Video counted": [Math.floor(seconds / 3600), ...[(seconds / 60) % 60, seconds % 60].map((part) => String(Math.floor(part)).padStart(2, "0"))].join(":"),
      Crossings: view.lines.length ? view.lines.every((line) => !line.forward) ? "excluded" : view.crossings : null,
      "Turning movements": view.legs.length ? view.movements.every((movement) => movement.total == null) ? "excluded" : view.movements.reduce((total, movement) => total + movement.total, 0) : null,
      "Fit no movement": view.unmatched_share == null ? null : `${Math.round(100 * view.unmatched_share)}%`,
      ...(peak && { [`Peak hour, from ${plainTimes(peak.start).slice(0, -3)}`]: peak.volume }),
      Corrections: view.undoable.length,
    };
    const presentValues = Object.entries(values).filter(([, value]) => value != null);
    return el("dl", { class: "figures" }, presentValues.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value.toLocaleString()))));
  }

  function recordsTable(rows, ...excludedColumns) {
    const hidden = [...excludedColumns, "end", "coverage", "mean_speed_mph", "p85_speed_mph", ...(view.undoable.length ? [] : ["raw_total"])];
    const columns = Object.keys(rows[0]).filter((name) => !hidden.includes(name) && rows.some((row) => row[name] != null && row[name] !== ""));
    const headers = { ...HEADERS, mean_speed_kmh: `Mean ${speedUnit().label}`, p85_speed_kmh: `85% ${speedUnit().label}` };
    function formatCell(name, value) {
      if (typeof value === "string") return plainTimes(value);
      return name.endsWith("_speed_kmh") ? convertSpeed(value) : name === "occupancy" && value != null ? Math.round(100 * value) : value;
    }
    return table(columns.map((name) => headers[name] ?? capitalise(name.replaceAll("_", " "))), rows.map((row) => columns.map((name) => formatCell(name, row[name]))));
  }

  /** A table with a row for each interval, narrowed to the chosen one. */
  function intervalTable(title, name, allRows = []) {
    const rows = allRows.filter((row) => choice.period == null || row.start === view.periods[choice.period].label);
    const page = rows.slice(choice[name] * TABLE_ROWS_PER_PAGE).slice(0, TABLE_ROWS_PER_PAGE);
    return page.length > 0 && el("div", { id: name.replace("Page", "") }, card(title, pager(name, rows.length, TABLE_ROWS_PER_PAGE), recordsTable(page, "movement")));
  }

  function intervalTables() {
    const { kind, name } = view.strips[choice.place] ?? {};
    if (kind === "line") {
      const atLine = (rows) => rows?.filter((row) => row.line === name);
      return [intervalTable("Intervals", "intervalsPage", atLine(view.intervals)), intervalTable("Lanes", "lanesPage", atLine(view.lanes))];
    }
    const isMade = new Set(view.turns.filter((turn) => turn.raw_total !== 0 || turn.total).map((turn) => JSON.stringify([turn.from, turn.to])));
    const isChosen = ({ from, to }) => (choice.movement ? from === choice.movement.from && to === choice.movement.to : isMade.has(JSON.stringify([from, to])) && (!name || from === name));
    return choice.place !== "unmatched" && intervalTable("Intervals", "intervalsPage", view.movement_intervals?.filter(isChosen));
  }

  function filters() {
    const places = view.strips.map((strip, index) => [String(index), strip.kind === "leg" ? `Junction: at ${strip.name}` : strip.name]);
    const junction = view.legs.length ? [["junction", "Junction: all movements"], ["unmatched", "Junction: unmatched tracks"]] : [];
    const kinds = [["", "All"], ...view.kinds];
    const periods = [["", "All"], ...view.periods.map((period, index) => [String(index), plainTimes(period.label)])];
    const control = (label, options, value, change) => field(label, select(options, value, { id: `choose-${label}`, onchange: (event) => choose(change(event.target.value)) }));
    return el("div", { class: "card line" }, [
      control("Place", [...junction, ...places], choice.place, (place) => ({ place, movement: null })),
      control("Class", kinds, choice.kind, (kind) => ({ kind })),
      control("Interval", periods, String(choice.period ?? ""), (period) => ({ period: period ? Number(period) : null })),
      choice.movement && el("button", { onclick: () => choose({ movement: null }) }, `${choice.movement.from} to ${choice.movement.to} ✕`),
    ]);
  }

  function chart() {
    const place = view.strips[choice.place];
    const legs = choice.movement && [choice.movement.from, choice.movement.to];
    const appliesHere = ([, [line, leg]]) => !(line || leg) || (place ? place.name === (place.kind === "line" ? line : leg) : legs ? legs.includes(leg) : leg);
    const periods = view.periods.map((period) => {
      // A page that the release wrote has only `flags`.
      const raised = period.raised?.filter(appliesHere) ?? period.flags.map((flag) => [flag, []]);
      const isExcluded = raised.some(([flag, [, leg]]) => flag === "excluded" && (!leg || place || legs));
      return { ...period, flags: [...new Set(raised.map(([flag]) => flag))], isExcluded };
    });
    const coveredS = view.covered_s ?? periods.filter((period) => period.covered_s).map((period) => [period.start_s, period.end_s]);
    const pick = (period) => choose({ period: period === choice.period ? null : period });
    const exclude = el("button", { class: "small", onclick: () => showExcludeDialog(view, choice.period, correct) }, "Do not use…");
    return card("Volumes", exclude, volumeChart(periods, coveredS, listed.series, choice.period, pick, Math.max(300, explorer.clientWidth - 42)));
  }

  function junction() {
    const isPicked = (arrow) => arrow.from === choice.movement?.from && arrow.to === choice.movement?.to;
    const diagram = turningDiagram(view, isPicked, (arrow) => choose({ place: "junction", movement: isPicked(arrow) ? null : arrow }));
    const turns = view.turns.filter((row) => row.total !== 0 || row.raw_total);
    const onclick = () => choose({ place: "unmatched", movement: null }).then(() => $("#events").scrollIntoView());
    const check = view.unmatched > 0 && el("button", { class: "small", onclick }, `Check ${view.unmatched} unmatched`);
    return el("div", { class: "columns" }, card("Turning diagram", null, diagram), card("Turning movements", check, turns.length ? recordsTable(turns, "movement", "raw_total") : "None."));
  }

  function proofStrip() {
    const add = (timeS, position) => showAddEventDialog(api, view, timeS, { strip, position }, correct);
    const countId = view.revision.split("_")[0];
    const stripRows = strip.rows.map((row) => stripRow(`${api}/strips/${strip.number}/${row.number}?v=${countId}`, row, strip.longest_s, row.events, watch, add));
    const [forward, backward] = strip.kind === "line" ? view.directions[strip.name] : ["entering", "fits no movement"];
    const keys = stripLegend({ forward, backward, ...(view.undoable.length && { added: "added or changed", removed: "removed" }) });
    const addButton = el("button", { class: "small", onclick: () => showAddEventDialog(api, view, strip.rows[0]?.start_s ?? 0, null, correct) }, "Add a missed one");
    const dots = strip.kind === "line" ? "Each road user should carry one dot." : "Each road user that enters the junction here should carry one dot. Those that leave have none.";
    const explanation = `What passed over the line, with time running to the right. ${dots} Click a dot to watch it, or a missed road user to add it.`;
    return card(`Proof strip: ${strip.name}`, [pager("stripPage", strip.total, strip.page_size), addButton], el("p", { class: "muted" }, explanation), el("div", { class: "actions" }, keys), stripRows);
  }

  function eventList() {
    const { events, total, page_size: pageSize } = listed;
    const hasSpeeds = events.some((event) => event.speed_kmh != null);
    const watchButton = (event) => el("button", { class: "small", id: `watch-${event.id}`, "aria-label": `Watch ${event.id}`, onclick: () => watch(event) }, `▶ ${event.id}`);
    const state = (event) => [event.correction, event.is_excluded && "excluded"].filter(Boolean).join(", ");
    const rows = events.map((event) => [watchButton(event), plainTimes(event.time), event.class, describeDirection(view, event), ...(hasSpeeds ? [convertSpeed(event.speed_kmh)] : []), state(event)]);
    const eventTable = table(["Watch", "Time", "Class", "Way", ...(hasSpeeds ? [speedUnit().label] : []), "Correction"], rows);
    events.forEach((event, row) => ($("tbody", eventTable).rows[row].className = event.correction));
    const title = `${choice.place === "unmatched" ? "Unmatched tracks" : "Events"} (${total.toLocaleString()})`;
    return el("div", { id: "events" }, card(title, pager("eventPage", total, pageSize), total ? eventTable : el("p", { class: "muted" }, "None.")));
  }

  function correctionLog() {
    const undo = (number) => el("button", { class: "small", onclick: () => correct([{ action: "undo", number }]) }, "Undo");
    const row = ({ number, made_at, by, correction, note, status }) =>
      el("li", {}, el("div", { class: "grow" }, plainTimes(correction), " ", status && status !== "applied" && el("span", { class: "badge review" }, status), el("small", {}, [by, made_at.slice(0, 16).replace("T", " "), note].filter(Boolean).join(" · "))), view.undoable.includes(number) && undo(number));
    const page = view.corrections.toReversed().slice(choice.correctionPage * TABLE_ROWS_PER_PAGE).slice(0, TABLE_ROWS_PER_PAGE);
    return card("Corrections", pager("correctionPage", view.corrections.length, TABLE_ROWS_PER_PAGE), el("ul", { class: "rows" }, page.map(row)));
  }

  /** A plain link would show neither the wait for the files nor an error. */
  async function download(click, name) {
    click.preventDefault();
    const progressToast = toast("Writing the files…", "working");
    await withErrorDisplay(async () => saveFile(await (await request("GET", `${api}/files/${name}`)).blob(), name === "all.zip" ? `${study().name}.zip` : name));
    progressToast.remove();
  }

  const downloadLink = (name, words = name, kind = "small") => el("a", { class: `button ${kind}`, href: `${api}/files/${name}`, onclick: (click) => download(click, name) }, words);

  function downloads() {
    const note = view.corrections.length > 0 && el("p", { class: "muted" }, "Every file holds all the corrections. They are written when you ask, so the first may take some seconds.");
    return card("Download", downloadLink("all.zip", "Everything as a zip", "small primary"), note, el("div", { class: "actions" }, [...view.files, "scene.toml"].map((name) => downloadLink(name))));
  }

  function render() {
    const focused = explorer.contains(document.activeElement) && document.activeElement.id;
    const [first, last] = [view.periods[0], view.periods.at(-1)].map((period) => plainTimes(period.label).split(" ").at(-2));
    const gallery = el("a", { class: "button", href: `/studies/${study().id}/gallery` }, "Check the classes");
    const pdf = view.files.includes("report.pdf") && downloadLink("report.pdf", "Download the PDF", "primary");
    fill(explorer, [
      el("div", { class: "top" }, el("h2", {}, first && (first === last ? first : `${first} to ${last}`)), el("div", { class: "actions" }, view.strips.length > 0 && gallery, pdf)),
      figures(),
      notices(view.notices.map(plainTimes)),
      view.totals.length > 0 && card("Totals", null, recordsTable(view.totals)),
      view.legs.length > 0 && junction(),
      view.strips.length > 0 && [filters(), chart(), intervalTables(), proofStrip(), eventList()],
      intervalTable("Zones", "zonesPage", view.zones),
      view.corrections.length > 0 && correctionLog(),
      downloads(),
    ]);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  let drawnWidth = explorer.clientWidth;
  await withErrorDisplay(load);
  new ResizeObserver(() => {
    if (!explorer.clientWidth || explorer.clientWidth === drawnWidth) return;
    drawnWidth = explorer.clientWidth;
    requestAnimationFrame(render);
  }).observe(explorer);
}
