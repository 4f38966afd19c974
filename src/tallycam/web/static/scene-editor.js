// Drawing a scene on a frame, by pointer or by keyboard. Once tracks are stored, each change is counted at once.
import { callApi, errorContent, multipart, refresh, withErrorDisplay, formValues } from "./api.js";
import { $, $$, el, field, fill, notices, pointerPosition, select, svg, table } from "./dom.js";
import { whenDraftSaved, saveDraft } from "./study-draft.js";

const KINDS = {
  lines: { word: "Line", hint: "Drag across the road. Its arrow points forward." },
  legs: { word: "Leg", hint: "Drag across one arm of the junction, over both its directions. Draw one for each arm." },
  ground: { word: "Point", hint: "Click a spot on the road whose place in metres you know. Four or more give speeds." },
  lanes: { word: "Lane", hint: "Click each corner, and then the first one again.", isArea: true },
  zones: { word: "Zone", hint: "Click each corner, and then the first one again.", isArea: true },
};
const IDLE_HINT = "Drag a line or its ends to move it, or a + to bend it. With the keyboard, tab to a point and use the arrow keys; Delete removes a bend.";
const TURNS = ["left", "through", "right", "U-turn"];
const canBend = (kind) => kind === "lines" || kind === "legs";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const shapePoints = (shape) => shape.points ?? [shape.pixel];
const mean = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
const sum = (counts) => !counts ? "excluded" : Object.values(counts).reduce((total, count) => total + count, 0);

export function startEditor(api, study, editor) {
  const canvas = $("#canvas");
  const { width, height } = study().videos[0];
  const compass = JSON.parse($("#study").dataset.compass);
  const [image, routes, layer] = [svg("image", { width, height }), svg("g"), svg("g")];
  const withAllKinds = (scene) => ({ ...Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, []])), ...scene });
  const currentScene = () => Object.fromEntries(Object.entries(scene).filter(([, value]) => value.length !== 0));
  const options = () => ({ ...study().options, detector: null, ...formValues($("#options", editor)) });
  const screenPixel = () => 1 / (canvas.getScreenCTM()?.a || 1); // one pixel of the screen, in the picture's
  let scene = withAllKinds(study().draft ?? study().scene);
  let savedJson = JSON.stringify(currentScene());
  let [tool, corners] = [null, []];

  function selectTool(kind) {
    [tool, corners] = [kind, []];
    for (const button of $$("[data-tool]")) button.ariaPressed = String(button.dataset.tool === kind);
    canvas.classList.toggle("drawing", Boolean(kind));
    fill($("#hint"), KINDS[kind]?.hint ?? IDLE_HINT);
    draw();
  }

  /** A leg's first compass point is the side of the picture that it is on. */
  function guessCompassPoint(points) {
    const [x, y] = mean(points);
    const quarter = Math.round(Math.atan2(x / width - 0.5, 0.5 - y / height) / (Math.PI / 2));
    const around = [0, 1, -1, 2, -2, 3, -3, 4].map((step) => compass[(2 * quarter + step + 16) % 8]);
    return around.find((side) => !scene.legs.some((leg) => leg.compass === side)) ?? around[0];
  }

  function add(kind, points) {
    let number = 1;
    while (scene[kind].some((shape) => shape.name === `${KINDS[kind].word} ${number}`)) number++;
    const shape = { name: `${KINDS[kind].word} ${number}`, points, ...(kind === "legs" && { compass: guessCompassPoint(points) }) };
    scene[kind].push(kind === "ground" ? { pixel: points[0], metres: [0, 0] } : shape);
    selectTool(null);
    onSceneChanged();
  }

  function outline(kind, shape, index) {
    const [points, px, grip] = [shapePoints(shape), screenPixel(), `${kind}-${index}`];
    const middle = canBend(kind) ? points.slice((points.length >> 1) - 1, (points.length >> 1) + 1) : points;
    const [x, y] = mean(middle);
    const tag = KINDS[kind].isArea ? "polygon" : "polyline";
    const name = shape.name ?? `${KINDS[kind].word} ${index + 1}`;
    const parts = [svg(tag, { class: "outline", points: points.join(" ") }), svg(tag, { class: "reach", points: points.join(" "), "data-grip": grip })];
    let labelY = y - 12 * px;
    if (kind === "lines") {
      const [[x1, y1], [x2, y2]] = middle;
      const transform = `translate(${x} ${y}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI}) scale(${px})`;
      parts.push(svg("path", { class: "outline", d: "M0 0V26M-7 18 0 26 7 18", transform }));
      if (x2 < x1) labelY = y + 22 * px;
    }
    parts.push(svg("text", { x, y: labelY, "font-size": 14 * px }, name));
    const handle = ([cx, cy], at) =>
      svg("circle", { cx, cy, r: 8 * px, tabindex: 0, id: `${grip}-${at}`, "data-grip": `${grip}-${at}`, "aria-label": `${name}, point ${at + 1}, at ${cx}, ${cy}` });
    // It sits off the middle of its segment, which is where the whole line is dragged and where its arrow is.
    const bendHandle = (point, at) => {
      const [cx, cy] = mean([point, points[at], points[at], points[at]]);
      const attributes = { class: "bend", transform: `translate(${cx} ${cy}) scale(${px})`, "data-bend": `${grip}-${at + 1}` };
      const isRoomy = Math.hypot(point[0] - points[at][0], point[1] - points[at][1]) > 64 * px;
      return isRoomy && svg("g", attributes, svg("circle", { r: 6 }), svg("path", { d: "M-4 0H4M0-4V4", stroke: "#000", "stroke-width": 1.5 }));
    };
    return svg("g", { class: kind }, parts, canBend(kind) ? points.slice(1).map(bendHandle).filter(Boolean) : [], points.map(handle));
  }

  function draw(pointer = null) {
    const focused = layer.contains(document.activeElement) && document.activeElement.id;
    const sketch = [...corners, ...(pointer && corners.length ? [pointer] : [])];
    const shapes = Object.keys(KINDS).reverse().map((kind) => scene[kind].map((shape, index) => outline(kind, shape, index)));
    const dots = corners.map(([cx, cy]) => svg("circle", { cx, cy, r: 6 * screenPixel() }));
    fill(layer, shapes, svg("g", { class: tool }, svg("polyline", { class: "outline", points: sketch.join(" ") }), dots));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  function controls(kind, shape, index) {
    const text = (label, key, fallback, wide) =>
      field(label, el("input", { value: shape[key] ?? fallback, onchange: (event) => edit(key, event.target.value.trim() || fallback) }), wide);
    const metres = (label, axis) =>
      field(label, el("input", { type: "number", step: "any", value: shape.metres[axis], onchange: (event) => edit("metres", shape.metres.with(axis, Number(event.target.value))) }));
    const edit = (key, value) => ((shape[key] = value), draw(), recount());
    const remove = () => (scene[kind].splice(index, 1), onSceneChanged());
    const removeButton = el("button", { class: "small danger", "aria-label": `Remove ${shape.name ?? "the point"}`, onclick: remove }, "✕");
    const name = (wide) => text(KINDS[kind].word, "name", shape.name, wide);
    const bends = () =>
      el(
        "div",
        { class: "actions", style: "grid-column:1/-1" },
        el("button", { class: "small", onclick: () => addBend(kind, index, 1, mean(shape.points.slice(0, 2))) }, "Add a bend"),
        shape.points.length > 2 && el("button", { class: "small", onclick: () => (shape.points.splice(1, shape.points.length - 2), onSceneChanged()) }, "Straighten"),
      );
    const ban = (turn) => {
      const others = () => (shape.banned ?? []).filter((name) => name.toLowerCase() !== turn.toLowerCase());
      const onchange = (event) => edit("banned", event.target.checked ? [...others(), turn] : others());
      return el("label", { class: "tick" }, el("input", { type: "checkbox", checked: others().length < (shape.banned ?? []).length, onchange }), ` ${turn}`);
    };
    const banned = () =>
      el("div", { class: "actions", style: "grid-column:1/-1", role: "group", "aria-label": `Banned turns from ${shape.name}` }, "Banned:", [...new Set([...TURNS, ...(shape.banned ?? [])])].map(ban));
    const rows = {
      lines: () => [name("whole"), removeButton, text("With the arrow", "forward", "forward"), text("Against it", "backward", "backward"), bends()],
      legs: () => [name(), field("Its side", select(compass, shape.compass, { onchange: (event) => edit("compass", event.target.value) })), removeButton, banned(), bends()],
      ground: () => [metres(`Point ${index + 1}: x (m)`, 0), metres("y (m)", 1), removeButton],
    };
    return el("div", { class: `shape ${kind}` }, rows[kind]?.() ?? [name("whole"), removeButton]);
  }

  function addBend(kind, index, at, point) {
    scene[kind][index].points.splice(at, 0, point.map(Math.round));
    onSceneChanged();
    document.getElementById(`${kind}-${index}-${at}`).focus({ preventScroll: true });
  }

  function removeBend(grip) {
    const [kind, index, at] = grip.split("-");
    const { points } = scene[kind][index];
    if (canBend(kind) && at > 0 && at < points.length - 1) (points.splice(at, 1), onSceneChanged());
  }

  function onSceneChanged() {
    const rows = Object.keys(KINDS).flatMap((kind) => scene[kind].map((shape, index) => controls(kind, shape, index)));
    fill($("#shapes"), rows.length ? rows : el("p", { class: "muted" }, "Nothing yet. A line counts what crosses it; legs count turns."));
    draw();
    recount();
  }

  let [isCounting, isStale, hasFailed] = [false, false, false];
  async function recount() {
    const panel = $("#live-counts");
    isStale = true;
    if (savedJson !== (savedJson = JSON.stringify(currentScene()))) saveDraft(api, currentScene());
    if (isCounting) return;
    panel.hidden = !study().was_counted && !Object.keys(currentScene()).some((kind) => KINDS[kind]);
    if (panel.hidden) return;
    if (!panel.firstChild) fill(panel, el("p", { class: "working" }, study().was_counted ? "Counting…" : "Checking the first minute…"));
    panel.ariaBusy = isCounting = true;
    while (isStale) {
      isStale = false;
      // Stored tracks answer for the whole study, but only with the options that they were made with.
      const isWhole = study().was_counted && ["detector", "follow"].every((name) => options()[name] === study().options[name]);
      const answer = isWhole ? callApi("POST", `${api}/preview`, currentScene()) : callApi("POST", `${api}/check`, { scene: currentScene(), options: options() });
      // An earlier drawing's error would stand there for as long as the detector runs.
      if (hasFailed) fill(panel, el("p", { class: "working" }, isWhole ? "Counting…" : "Checking the first minute…"));
      hasFailed = false;
      const content = await answer.then(liveCounts, (error) => ((hasFailed = true), notices([errorContent(error)])));
      fill(panel, el("h2", {}, isWhole ? "With this drawing" : "In the first minute"), content);
    }
    panel.ariaBusy = isCounting = false;
  }

  function liveCounts(totals) {
    fill(routes, totals.routes.map((points) => svg("polyline", { class: "route", points: points.join(" ") })));
    const lines = totals.lines.map((line) => [line.name, sum(line.forward), sum(line.backward)]);
    const turns = totals.movements.filter((movement) => movement.total).map((movement) => [movement.from, movement.to, movement.total]);
    return [
      lines.length > 0 && table(["Line", "With the arrow", "Against it"], lines),
      turns.length > 0 && table(["From", "To", "Count"], turns),
      totals.unmatched_share != null && el("p", { class: "muted" }, `${Math.round(100 * totals.unmatched_share)}% fit no movement.`),
      totals.notices.length ? notices(totals.notices) : el("p", { class: "muted" }, "Nothing casts doubt on this."),
    ];
  }

  /** The points that a drag moves: one end, or the whole shape. */
  function handlePoints(grip) {
    const [kind, index, at] = grip.split("-");
    const points = shapePoints(scene[kind][index]);
    return at === undefined ? points : [points[at]];
  }

  function shift(points, by) {
    [width, height].forEach((limit, axis) => {
      const values = points.map((point) => point[axis]);
      const step = Math.min(Math.max(by[axis], -Math.min(...values)), limit - Math.max(...values));
      for (const point of points) point[axis] += step;
    });
    draw();
  }

  let drag = null;
  const isNear = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) < 12 * screenPixel();
  canvas.onpointerdown = (event) => {
    const [at, bend] = [pointerPosition(canvas, event), !tool && event.target.closest("[data-bend]")?.dataset.bend];
    const grip = bend || event.target.dataset.grip;
    if (bend) addBend(...bend.split("-"), at);
    canvas.setPointerCapture(event.pointerId);
    if (!tool) drag = grip && { points: handlePoints(grip), at };
    else if (!KINDS[tool].isArea && tool !== "ground" && !corners.length) corners = [at];
  };
  canvas.onpointermove = (event) => {
    const at = pointerPosition(canvas, event);
    if (drag) {
      shift(drag.points, [at[0] - drag.at[0], at[1] - drag.at[1]]);
      drag.at = at;
    } else if (corners.length) draw(at);
  };
  canvas.onpointerup = (event) => {
    const at = pointerPosition(canvas, event);
    if (drag) recount();
    else if (tool === "ground") add(tool, [at]);
    else if (KINDS[tool]?.isArea) corners.length > 2 && isNear(at, corners[0]) ? add(tool, corners) : (corners.push(at), draw());
    else if (corners.length && !isNear(at, corners[0])) add(tool, [corners[0], at]);
    drag = null;
  };
  editor.onkeydown = (event) => {
    if (event.key === "Escape") selectTool(null);
    if (["Delete", "Backspace"].includes(event.key) && event.target.dataset.grip) removeBend(event.target.dataset.grip);
    if (!ARROWS[event.key] || !event.target.dataset.grip) return;
    event.preventDefault();
    shift(handlePoints(event.target.dataset.grip), ARROWS[event.key].map((step) => step * (event.shiftKey ? 20 : 2)));
    recount();
  };

  for (const button of $$("[data-tool]")) {
    button.onclick = (event) => {
      const kind = button.dataset.tool;
      if (event.detail) return selectTool(kind === tool && (corners.length || scene[kind].length) ? null : kind);
      // By keyboard, the shape appears in the middle, to be moved from there.
      const shares = kind === "ground" ? [[0.5, 0.5]] : KINDS[kind].isArea ? [[0.4, 0.4], [0.6, 0.4], [0.6, 0.6], [0.4, 0.6]] : [[0.2, 0.6], [0.8, 0.6]];
      add(kind, shares.map(([x, y]) => [Math.round(x * width), Math.round(y * height)]));
      document.getElementById(`${kind}-${scene[kind].length - 1}-0`).focus();
    };
  }
  function showFrame() {
    const moment = $("#moment", editor);
    moment.max = Math.max(0, Math.floor($("#study").dataset.endS - 1));
    // Another video may have become the first.
    if (editor.isConnected) image.setAttribute("href", `${api}/frame?at_s=${moment.value}&videos=${study().videos.length}`);
  }
  $("#moment").onchange = showFrame;
  document.addEventListener("refreshed", showFrame);
  $("#scene-file").onchange = (event) =>
    withErrorDisplay(async () => {
      scene = withAllKinds(await callApi("POST", `${api}/scene-file`, multipart({ file: event.target.files[0] })));
      selectTool(null);
      onSceneChanged();
    }, $("#options")).then(() => (event.target.value = ""));
  $("#discard-draft").onclick = () => ((scene = withAllKinds(study().scene)), onSceneChanged());
  $("#options").onchange = (event) => event.target.name && recount();
  $("#options").onsubmit = (event) => {
    event.preventDefault();
    withErrorDisplay(async () => {
      await whenDraftSaved();
      await callApi("POST", `${api}/count`, { scene: currentScene(), options: options() });
      $("#draft").hidden = true;
      $("#explorer")?.remove();
      await refresh();
      location.hash = "results";
    }, event.target);
  };

  canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
  fill(canvas, image, routes, layer);
  new ResizeObserver(() => draw()).observe(canvas);
  addEventListener("hashchange", () => canvas.isConnected && location.hash === "#scene" && recount());
  showFrame();
  selectTool(Object.keys(currentScene()).length ? null : "lines");
  onSceneChanged();
}
