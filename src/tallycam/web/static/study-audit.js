// Counting an audit's periods by hand, by keys or by touch. The server sends nothing of the automatic count.
import { callApi, enqueueChange, refresh, withErrorDisplay } from "./api.js";
import { $, el, fill, on, svg } from "./dom.js";
import { createPlayer } from "./study-player.js";

// Each line or leg has a run of neighbouring keys. They are places on the keyboard, so any language's layout works.
const KEY_RUNS = ["QWER", "ASDF", "UIOP", "HJKL", "ZXCV"];
const DRAFT_EVERY_MS = 1500;
const api = $("#audit").dataset.apiRoot;
const panel = $("#tally");
const layout = await navigator.keyboard?.getLayoutMap().catch(() => null);
const keyLabel = (code) => code && el("kbd", {}, layout?.get(code) ?? code.at(-1));

/** Groups the flows by their line or leg, and gives each flow a key while there are any left. */
function assignKeys(flows) {
  const places = [...Map.groupBy(flows, (flow) => `${Boolean(flow.turn)} ${flow.place}`).values()];
  const fitsRuns = places.length <= KEY_RUNS.length && places.every((place) => place.length <= 4);
  const spare = [..."QWERTYUIOPASDFGHJKLZXCVBNM"];
  const key = (row, column) => (fitsRuns ? KEY_RUNS[row][column] : spare.shift());
  return places.map((place, row) => place.map((flow, column) => ({ ...flow, code: key(row, column)?.replace(/^/, "Key") })));
}

async function countPeriods(firstNumber) {
  const audit = await callApi("GET", `${api}/audit`);
  if (!audit.periods.length) return refresh();
  const places = assignKeys(audit.flows);
  const routeName = (flow) => (flow.turn ? `${flow.place} to ${flow.route}` : `${flow.place}, ${flow.route}`);
  let [period, tallies, watchedS, kind, savedJson, isSending] = [null, [], 0, audit.classes[0], "", false];
  const isWatched = () => watchedS >= Math.min(period.played_s[1], player.playback.end_s) - 0.3;
  const body = () => ({ tallies, watched_s: Math.round(10 * watchedS) / 10 });

  const [title, lastTally, stage] = [el("h2"), el("p", { class: "muted grow", role: "status" }), el("div", { class: "tally-video" })];
  const button = (label, onclick, more = {}) => el("button", { type: "button", onclick, ...more }, label);
  const classButtons = audit.classes.map((name, row) => button([name, el("small", {}, keyLabel(row < 10 && `Digit${(row + 1) % 10}`))], () => chooseClass(name), { "aria-label": name }));
  const routeButtons = new Map(
    places.flat().map((flow) => {
      const total = el("span");
      const label = [flow.turn || flow.route, flow.turn && el("small", {}, `to ${flow.route}`), el("small", {}, keyLabel(flow.code), " ", total)];
      return [flow, { total, element: button(label, () => add(flow), { "aria-label": routeName(flow) }) }];
    }),
  );
  const placeRows = places.map((flows) =>
    el("div", { class: "tally-place" }, el("h3", {}, `${flows[0].turn ? "From " : ""}${flows[0].place}`), el("div", { class: "tally-routes" }, flows.map((flow) => routeButtons.get(flow).element))),
  );
  const keepClass = el("input", { type: "checkbox" });
  const [undoButton, finishButton] = [button("Undo", undo), button("Finish this period", finish, { class: "primary" })];
  const controls = el(
    "div",
    { class: "stack" },
    audit.classes.length > 1 && el("div", { class: "tally-classes", role: "group", "aria-label": "Class of the next road user" }, classButtons),
    placeRows,
    el("div", { class: "actions" }, undoButton, lastTally, finishButton),
    audit.classes.length > 1 && el("label", { class: "tick" }, keepClass, `Keep the class, instead of going back to ${audit.classes[0]}`),
    el("p", { class: "muted" }, "Press a route as a road user passes its line, or as soon as you see its turn. For another class, choose that first. Count all that you see, and play the period again for each busy approach."),
    el("p", { class: "muted tally-keys" }, "Space plays, ← and → go 2 s, ↑ and ↓ change the speed, Backspace undoes, and Enter finishes."),
  );
  fill(panel, el("div", { class: "head" }, title, button("Stop for now", stop, { class: "small" })), el("div", { class: "tally-layout" }, stage, controls));
  const [startS, endS] = audit.periods[firstNumber - 1].played_s;
  const player = await createPlayer(api, stage, { startS, endS });
  const { video } = player;
  markForwardDirections(player, audit.flows);

  function show() {
    classButtons.forEach((element, row) => (element.ariaPressed = String(audit.classes[row] === kind)));
    for (const [flow, { total, element }] of routeButtons) {
      total.textContent = tallies.filter((tally) => tally.flow === flow.key).length;
      element.disabled = period.left_out.includes(flow.key);
    }
    const last = tallies.at(-1);
    const lastFlow = last && audit.flows.find((flow) => flow.key === last.flow);
    const words = last ? `Last: ${last.kind}, ${routeName(lastFlow)}, ${player.clock(last.time_s).slice(-8)}` : "Nothing yet.";
    if (lastTally.textContent !== words) fill(lastTally, words);
    [undoButton.disabled, finishButton.disabled] = [!last, isSending || !isWatched()];
  }

  function open(number) {
    period = audit.periods[number - 1];
    [tallies, watchedS, kind] = [period.draft, period.watched_s ?? Math.max(period.played_s[0], 0), audit.classes[0]];
    savedJson = JSON.stringify(body());
    fill(title, `Period ${number} of ${audit.periods.length}`);
    video.pause();
    player.setStretch(...period.played_s, watchedS);
    show();
  }

  function chooseClass(name) {
    kind = name ?? kind;
    show();
  }

  function add(flow) {
    if (isSending || period.left_out.includes(flow.key)) return;
    tallies.push({ flow: flow.key, kind, time_s: Math.round(100 * video.currentTime) / 100 });
    chooseClass(keepClass.checked ? kind : audit.classes[0]);
  }

  function undo() {
    if (!isSending) tallies.pop();
    show();
  }

  const hasUnsaved = () => savedJson !== JSON.stringify(body());
  async function saveDraft() {
    if (isSending || !hasUnsaved()) return;
    const [url, json] = [`${api}/audit/periods/${period.number}/draft`, JSON.stringify(body())];
    await enqueueChange(() => callApi("PUT", url, JSON.parse(json)));
    savedJson = json;
  }

  async function finish() {
    if (isSending || !isWatched()) return;
    isSending = true;
    show();
    const isStored = await withErrorDisplay(() => enqueueChange(() => callApi("PUT", `${api}/audit/periods/${period.number}`, body())));
    isSending = false;
    if (!isStored) return show();
    const wasCounted = period.counted_by;
    [period.counted_by, savedJson] = ["you", JSON.stringify(body())];
    const next = !wasCounted && audit.periods.find((other) => !other.counted_by);
    if (next) open(next.number);
    else await stop();
  }

  const listening = new AbortController();
  const draftTimer = setInterval(() => hasUnsaved() && withErrorDisplay(saveDraft), DRAFT_EVERY_MS);
  async function stop() {
    video.pause();
    await withErrorDisplay(async () => {
      await saveDraft();
      await refresh();
      listening.abort();
      clearInterval(draftTimer);
      player.close();
      panel.hidden = true;
    });
  }

  // A period can be finished only once all of it has been played: dragging the slider past a part does not count.
  function noteProgress() {
    const gapEndS = player.playback.covered_s.find(([, untilS]) => watchedS + 0.2 < untilS)?.[0] ?? Infinity;
    watchedS = Math.max(watchedS, Math.min(gapEndS, period.played_s[1]));
    for (let row = 0; row < video.played.length; row++) {
      if (video.played.start(row) <= watchedS + 0.5) watchedS = Math.max(watchedS, Math.min(video.played.end(row), video.currentTime));
    }
    show();
  }

  function changeSpeed(step) {
    const menu = $("select", stage);
    menu.selectedIndex = Math.min(Math.max(menu.selectedIndex + step, 0), menu.length - 1);
    video.playbackRate = Number(menu.value);
  }

  const actions = {
    Space: player.toggle,
    Backspace: undo,
    Enter: finish,
    ArrowLeft: () => player.seek(video.currentTime - 2),
    ArrowRight: () => player.seek(video.currentTime + 2),
    ArrowUp: () => changeSpeed(1),
    ArrowDown: () => changeSpeed(-1),
    ...Object.fromEntries(audit.classes.slice(0, 10).flatMap((name, row) => ["Digit", "Numpad"].map((pad) => [pad + ((row + 1) % 10), () => chooseClass(name)]))),
    ...Object.fromEntries(places.flat().map((flow) => [flow.code, () => add(flow)])),
  };
  let isTabbing = false; // Space and Enter then press the button that was tabbed to.
  function onKey(event) {
    isTabbing = event.key === "Tab" || (isTabbing && ["Space", "Enter", "ShiftLeft", "ShiftRight"].includes(event.code));
    if (isTabbing || event.ctrlKey || event.metaKey || event.altKey || !actions[event.code]) return;
    event.preventDefault();
    if (event.target.matches("button, select, input")) event.target.blur();
    if (!event.repeat || event.key.startsWith("Arrow")) actions[event.code]();
  }
  const options = { signal: listening.signal };
  document.addEventListener("keydown", onKey, options);
  document.addEventListener("pointerdown", () => (isTabbing = false), options);
  addEventListener("beforeunload", (event) => JSON.stringify(JSON.parse(savedJson).tallies) !== JSON.stringify(tallies) && event.preventDefault(), options);
  for (const type of ["timeupdate", "pause", "seeked"]) video.addEventListener(type, noteProgress, options);
  open(firstNumber);
  panel.hidden = false;
  panel.scrollIntoView();
}

/** Draws an arrow on each audited line, with the name of the direction in which it points. */
function markForwardDirections({ overlay, playback }, flows) {
  const size = playback.width / 45;
  const arrows = playback.gates.flatMap(({ kind, name, points }) => {
    const flow = kind === "line" && flows.find((other) => other.place === name && other.direction === "forward");
    if (!flow) return [];
    const [[x1, y1], [x2, y2]] = points;
    const [x, y, angle] = [(3 * x1 + x2) / 4, (3 * y1 + y2) / 4, Math.atan2(x2 - x1, y1 - y2)];
    const at = (distance, turn = 0) => [x + distance * size * Math.cos(angle + turn), y + distance * size * Math.sin(angle + turn)];
    const [labelX, labelY] = at(3.2);
    const shaft = svg("polyline", { points: [at(0), at(2), at(1.5, 0.3), at(2), at(1.5, -0.3)].join(" ") });
    return svg("g", { class: "lines" }, shaft, svg("text", { x: labelX, y: labelY, "font-size": size }, flow.route));
  });
  fill(overlay, arrows);
}

let isOpening = false;
on("click", "[data-count-period]", async (target) => {
  if (isOpening) return;
  isOpening = true;
  await withErrorDisplay(() => countPeriods(Number(target.dataset.countPeriod)));
  isOpening = false;
});
