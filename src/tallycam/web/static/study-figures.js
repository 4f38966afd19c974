// A study's pictures: the volumes, the turning diagram and the proof strips. Each can be clicked.
import { el, svg } from "./dom.js";

// These stay apart for readers with any of the common kinds of colour blindness.
const PALETTE = ["#1668a8", "#e08a00", "#0b8a66", "#c8442b", "#a8609a", "#56b4e9", "#c9b800", "#8794a1"];
const colour = (index) => PALETTE[index % PALETTE.length];

export const plainTimes = (text) => text.replace(/(\d{4}-\d\d-\d\d)T([\d:]{8})[-+][\d:]{5}/g, "$1 $2");
const legendKey = (words, attributes) => el("span", { class: "key", ...attributes }, words);
const button = (label, onclick, more = {}) => ({ role: "button", tabindex: 0, "aria-label": label, onclick, ...more });

/** The spans of the chart's time that have no video. */
function findGaps(periods, coveredS) {
  const edges = [periods[0].start_s, ...coveredS.flat(), periods.at(-1).end_s];
  return edges.flatMap((startS, row) => (row % 2 === 0 && edges[row + 1] - startS > 1 ? [[startS, edges[row + 1]]] : []));
}

/** `series` holds a name and a count for each period. Time is to scale. What is missing or excluded is shaded, never zero. */
export function volumeChart(periods, coveredS, series, selection, onSelect, width) {
  const [height, left, bottom] = [224, 38, 36];
  const maxCount = series.flatMap(([, counts]) => counts).reduce((most, count) => Math.max(most, count), 1);
  const power = 10 ** Math.floor(Math.log10(Math.max(1, maxCount / 4)));
  const step = [1, 2, 5, 10].map((times) => times * power).find((size) => maxCount / size <= 4);
  const ticks = Array.from({ length: Math.ceil(maxCount / step) + 1 }, (_, index) => index * step);
  const y = (count) => 8 + (height - bottom - 8) * (1 - count / ticks.at(-1));
  const x = (timeS) => left + ((width - left) * (timeS - periods[0].start_s)) / (periods.at(-1).end_s - periods[0].start_s);
  const span = (startS, endS) => ({ x: x(startS), y: 0, width: Math.max(1, x(endS) - x(startS)), height: height - bottom });
  const grid = ticks.map((tick) => [
    svg("line", { x1: left, x2: width, y1: y(tick), y2: y(tick), stroke: "#dde3e9" }),
    svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tick),
  ]);
  let [lastLabelX, lastDate] = [-Infinity, ""];
  function axisLabel(period) {
    const [time, date = ""] = plainTimes(period.label).split(" ").reverse();
    const at = x(period.start_s);
    const stepS = [10, 30, 60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200].find((seconds) => x(seconds) - x(0) >= 76) ?? 86_400;
    const isRound = time.split(":").reduce((seconds, part) => 60 * seconds + Number(part), 0) % stepS === 0;
    if (at - lastLabelX < 72 || (!isRound && date === lastDate && lastLabelX > 0) || (lastLabelX > 0 && at > width - 30)) return null;
    const shownDate = date !== lastDate && svg("text", { x: Math.min(at, width - 66), y: height - 4 }, date);
    [lastLabelX, lastDate] = [at, date];
    return [svg("line", { x1: at, x2: at, y1: y(0), y2: y(0) + 5, stroke: "#8794a1" }), svg("text", { x: at, y: height - 19 }, time.replace(/:00$/, "")), shownDate];
  }
  const columns = periods.map((period, index) => {
    const area = span(period.start_s, period.end_s);
    const bar = Math.min(44, (0.8 * area.width) / series.length);
    const counts = !period.covered_s ? "no video" : period.isExcluded ? "not used" : series.map(([name, seriesCounts]) => `${name} ${seriesCounts[index]}`).join(", ");
    const description = `${plainTimes(period.label)}: ${counts}${period.flags.length ? ` (${period.flags.join(", ")})` : ""}`;
    const bars = series.map(([, seriesCounts], row) =>
      svg("rect", { x: area.x + area.width / 2 + (row - series.length / 2) * bar, width: Math.max(0.6, bar * 0.92), y: y(seriesCounts[index]), height: y(0) - y(seriesCounts[index]), fill: colour(row) }),
    );
    const buttonAttributes = button(description, () => onSelect(index), { id: `period-${index}`, "aria-pressed": String(index === selection) });
    return [
      period.covered_s > 0 && period.flags.length > 0 && svg("rect", { ...area, fill: period.flags.includes("excluded") ? "#b93a2233" : "#e08a0014" }),
      bars,
      axisLabel(period),
      svg("rect", { ...area, class: "period", fill: "transparent", ...buttonAttributes }, svg("title", {}, description)),
    ];
  });
  const gaps = findGaps(periods, coveredS).map((gap) => svg("rect", { ...span(...gap), class: "gap", fill: "#8794a144" }));
  const keys = series.map(([name], row) => legendKey(name, { style: `--tone:${colour(row)}` }));
  const flags = periods.flatMap((period) => (period.covered_s ? period.flags : []));
  if (flags.some((flag) => flag !== "excluded")) keys.push(legendKey("partial or flagged", { style: "--tone:#fcf3e4" }));
  if (flags.includes("excluded")) keys.push(legendKey("excluded", { style: "--tone:#f1d8d3" }));
  if (gaps.length) keys.push(legendKey("no video", { style: "--tone:#dfe2e6" }));
  return [el("div", { class: "actions" }, keys), svg("svg", { class: "volumes", viewBox: `0 0 ${width} ${height}` }, grid, gaps, columns)];
}

export function turningDiagram({ legs, arrows }, selection, onSelect) {
  const tip = { id: "tip", viewBox: "0 0 2 2", refX: 0.2, refY: 1, markerWidth: 6, markerHeight: 8, markerUnits: "userSpaceOnUse", preserveAspectRatio: "none", orient: "auto" };
  const roads = legs.map(({ way: [x, y] }) => svg("path", { d: `M0,0 L${70 * x},${70 * y}`, stroke: "#dde3e9", "stroke-width": 64 }));
  const names = legs.map(({ name, compass, way: [x, y] }) =>
    svg("text", { x: 84 * x, y: 80 * y, "font-weight": 700, transform: Math.abs(y) < 0.1 && name !== compass && `rotate(${90 * x} ${84 * x} 0)` }, name === compass ? name : `${name} (${compass})`),
  );
  const arrowShapes = arrows.map((arrow, index) => {
    const description = `${arrow.from} to ${arrow.to}: ${arrow.total}`;
    const stroke = colour(legs.findIndex((leg) => leg.name === arrow.from));
    const buttonAttributes = button(description, () => onSelect(arrow), { id: `arrow-${index}`, "aria-pressed": String(selection(arrow)) });
    return [
      svg("path", { d: arrow.path, fill: "none", stroke, "stroke-width": arrow.width, "marker-end": "url(#tip)", ...buttonAttributes }, svg("title", {}, description)),
      svg("text", { x: arrow.label_at[0], y: arrow.label_at[1] }, arrow.total),
    ];
  });
  const marker = svg("marker", tip, svg("path", { d: "M0,0 2,1 0,2z", fill: "#5b6875" }));
  return svg("svg", { class: "turning", viewBox: "-100 -90 200 180", "aria-label": "Turning movements" }, marker, roads, names, arrowShapes);
}

export const stripLegend = (words) => Object.entries(words).map(([tone, name]) => el("span", { class: `key ${tone}` }, name));

/** A minute of one line, with a dot for each event. A click between the dots is for one that was missed. */
export function stripRow(href, row, longestS, events, watch, add) {
  function addHere(click) {
    const box = click.target.getBoundingClientRect();
    add(row.start_s + (row.length_s * (click.clientX - box.left)) / box.width, (click.clientY - box.top) / box.height);
  }
  const label = el("small", {}, plainTimes(row.label));
  const onerror = () => label.append(" · Its picture needs the stored tracks. Choose “Save and count” to make them again.");
  const image = svg("image", { href, width: `${(100 * row.length_s) / longestS}%`, height: "100%", preserveAspectRatio: "none", onclick: addHere, onerror });
  const dots = events.map((event) => {
    const tone = event.correction || ((event.line ? event.direction === "forward" : event.from && event.to) ? "forward" : "backward");
    const description = `${event.id}: ${event.class} at ${plainTimes(event.time)}`;
    const place = { cx: `${(100 * (event.time_s - row.start_s)) / longestS}%`, cy: `${100 * event.position}%`, r: 6 };
    return svg("circle", { ...place, class: tone, ...button(description, () => watch(event), { tabindex: -1 }) }, svg("title", {}, description));
  });
  return el("div", { class: "strip scroll" }, label, svg("svg", {}, image, dots));
}
