// A study's pictures: the volumes, the turning diagram and the proof strips. Each can be clicked.
import { el, svg } from "./dom.js";

// These stay apart for readers with any of the common kinds of colour blindness.
const PALETTE = ["#1668a8", "#e08a00", "#0b8a66", "#c8442b", "#a8609a", "#56b4e9", "#c9b800", "#8794a1"];
const colour = (index) => PALETTE[index % PALETTE.length];

export const timeOfDay = (label) => label.replace(/.*T/, "").slice(0, 8);
const legendKey = (words, attributes) => el("span", { class: "key", ...attributes }, words);
const button = (label, onclick, more = {}) => ({ role: "button", tabindex: 0, "aria-label": label, onclick, ...more });

/** `series` holds a name and a count for each period. A period without video is shaded, never drawn as zero. */
export function volumeChart(periods, series, selection, onSelect, width) {
  const [height, left, bottom] = [210, 34, 22];
  const maxCount = Math.max(1, ...series.flatMap(([, counts]) => counts));
  const power = 10 ** Math.floor(Math.log10(Math.max(1, maxCount / 4)));
  const step = [1, 2, 5, 10].map((times) => times * power).find((size) => maxCount / size <= 4);
  const ticks = Array.from({ length: Math.ceil(maxCount / step) + 1 }, (_, index) => index * step);
  const y = (count) => 8 + (height - bottom - 8) * (1 - count / ticks.at(-1));
  const slot = (width - left) / periods.length;
  const bar = Math.min(44, (0.8 * slot) / series.length);
  const grid = ticks.map((tick) => [
    svg("line", { x1: left, x2: width, y1: y(tick), y2: y(tick), stroke: "#dde3e9" }),
    svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tick),
  ]);
  const columns = periods.map((period, index) => {
    const x = left + index * slot;
    const counts = period.covered_s ? series.map(([name, seriesCounts]) => `${name} ${seriesCounts[index]}`).join(", ") : "no video";
    const description = `${timeOfDay(period.label)}: ${counts}${period.flags.length ? ` (${period.flags.join(", ")})` : ""}`;
    const area = { x, y: 0, width: slot, height: height - bottom };
    const bars = series.map(([, seriesCounts], row) =>
      svg("rect", { x: x + slot / 2 + (row - series.length / 2) * bar, width: bar * 0.92, y: y(seriesCounts[index]), height: y(0) - y(seriesCounts[index]), fill: colour(row) }),
    );
    const buttonAttributes = button(description, () => onSelect(index), { id: `period-${index}`, "aria-pressed": String(index === selection) });
    return [
      period.flags.length > 0 && svg("rect", { ...area, fill: period.covered_s ? "#e08a0014" : "#8794a144" }),
      bars,
      index % Math.ceil(70 / slot) === 0 && svg("text", { x: x + slot / 2, y: height - 6, "text-anchor": "middle" }, timeOfDay(period.label)),
      svg("rect", { ...area, class: "period", fill: "transparent", ...buttonAttributes }, svg("title", {}, description)),
    ];
  });
  const keys = series.map(([name], row) => legendKey(name, { style: `--tone:${colour(row)}` }));
  if (periods.some((period) => period.flags.length && period.covered_s)) keys.push(legendKey("partial or flagged", { style: "--tone:#fcf3e4" }));
  if (periods.some((period) => !period.covered_s)) keys.push(legendKey("no video", { style: "--tone:#dfe2e6" }));
  return [el("div", { class: "actions" }, keys), svg("svg", { class: "volumes", viewBox: `0 0 ${width} ${height}` }, grid, columns)];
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
  const image = svg("image", { href, width: `${(100 * row.length_s) / longestS}%`, height: "100%", preserveAspectRatio: "none", onclick: addHere });
  const dots = events.map((event) => {
    const tone = event.correction || ((event.line ? event.direction === "forward" : event.from && event.to) ? "forward" : "backward");
    const description = `${event.id}: ${event.class} at ${timeOfDay(event.time)}`;
    const place = { cx: `${(100 * (event.time_s - row.start_s)) / longestS}%`, cy: `${100 * event.position}%`, r: 6 };
    return svg("circle", { ...place, class: tone, ...button(description, () => watch(event), { tabindex: -1 }) }, svg("title", {}, description));
  });
  return el("div", { class: "strip scroll" }, el("small", {}, timeOfDay(row.label)), svg("svg", {}, image, dots));
}
