// The gallery: choose thumbnails by pointer or keyboard, and give them all a class with one key.
import { callApi, enqueueChange, toast, withErrorDisplay } from "./api.js";
import { $, $$, closeButton, el, field, fill, modal } from "./dom.js";
import { showClip } from "./study-corrections.js";
import { plainTimes } from "./study-figures.js";

const REFRESH_AFTER_MS = 10_000;
const gallery = $("#gallery");
const api = gallery.dataset.apiRoot;
const kinds = JSON.parse(gallery.dataset.kinds); // Classes keep their keys while the page is open.
const undoable = []; // this page's changes, each with its correction's number and its tiles as they were
let choice = { kind: new URLSearchParams(location.search).get("kind") ?? "", isProposals: false, page: 0 };
let [data, cursor, anchor, refreshTimer, latestLoad] = [null, 0, 0];

const tiles = () => $$("#thumbnails > div");
const selectedRows = () => data.road_users.flatMap((user, row) => (user.isSelected ? [row] : []));
const button = (words, key, onclick, more = {}) => el("button", { class: "small", "aria-label": words, onclick, ...more }, key && el("kbd", {}, key), words);

/** Tiles stay where they are until the next load, so that nothing moves under the user's hand. */
async function load(changes = {}) {
  const wanted = (latestLoad = { ...choice, page: 0, ...changes });
  const waiting = toast(wanted.isProposals ? "Comparing the thumbnails…" : "Loading…", "working");
  await enqueueChange(() => {});
  const loaded = await withErrorDisplay(() => fetchPage(wanted, waiting));
  waiting.remove();
  if (!loaded && !data) fill(gallery);
  if (!loaded || wanted !== latestLoad) return;
  [data, choice, cursor, anchor] = [loaded, { ...wanted, kind: loaded.kind }, 0, 0];
  for (const [kind] of data.classes) if (!kinds.includes(kind) && kind !== "vehicle") kinds.push(kind);
  history.replaceState(null, "", `?${new URLSearchParams({ kind: choice.kind })}`);
  render();
  tiles()[0]?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** A long study's thumbnails are compared in steps, which stop if the user turns to something else. */
async function fetchPage(wanted, waiting) {
  const query = new URLSearchParams({ kind: wanted.kind, page: wanted.page });
  if (!wanted.isProposals) return callApi("GET", `${api}/gallery?${query}`);
  for (let compared = 0; wanted === latestLoad; ) {
    const answer = await callApi("GET", `${api}/proposals?${query}&compared=${compared}`);
    if (answer.road_users) return answer;
    compared = answer.compared;
    fill(waiting, el("span", {}, `Comparing the thumbnails, which is slow only the first time: ${Math.floor((100 * compared) / answer.to_compare)}%`));
  }
}

function correct(correction) {
  return enqueueChange(async () => {
    const result = await callApi("POST", `${api}/corrections`, { ...correction, revision: data.revision });
    data.revision = result.revision;
    toast(plainTimes(result.message));
    // The results page is brought up to date once the user pauses.
    clearTimeout(refreshTimer);
    refreshTimer = setTimeout(() => callApi("GET", `${api}/results?events=false`).catch(() => {}), REFRESH_AFTER_MS);
    return result;
  });
}

/** Gives the chosen road users, or else the one under the cursor, a class. Without a class they are removed. */
function decide(kind, users = chosenUsers()) {
  if (!users.length) return;
  const before = users.map((user) => [user, { class: user.class, state: user.state }]);
  const change = { before };
  for (const user of users) Object.assign(user, { isSelected: false, class: kind ?? user.class, state: kind ? "decided" : "decided removed" });
  cursor = Math.min(data.road_users.indexOf(users.at(-1)) + 1, data.road_users.length - 1);
  undoable.push(change);
  show(true);
  change.sent = correct({ action: kind ? "reclassify" : "remove", event: users.flatMap((user) => user.events), ...(kind && { kind }) });
  withErrorDisplay(() => change.sent.catch((error) => (restore(change), Promise.reject(error))));
}

function chosenUsers() {
  const rows = selectedRows().length ? selectedRows() : [cursor];
  return rows.map((row) => data.road_users[row]).filter((user) => user && !user.state?.includes("removed"));
}

function keepClasses() {
  const users = chosenUsers();
  for (const kind of new Set(users.map((user) => user.class))) decide(kind, users.filter((user) => user.class === kind));
}

function restore(change) {
  for (const [user, before] of change.before) Object.assign(user, before);
  if (undoable.includes(change)) undoable.splice(undoable.indexOf(change), 1);
  show();
}

function undo() {
  const change = undoable.pop();
  if (!change) return;
  withErrorDisplay(async () => {
    await correct({ action: "undo", number: (await change.sent).number });
    restore(change);
    if (!data.road_users.includes(change.before[0][0])) await load({ page: choice.page });
  });
}

function nameClass() {
  const input = el("input", { required: true, maxlength: 24, placeholder: "Such as rickshaw or OGV2" });
  function onsubmit(event) {
    event.preventDefault();
    const kind = input.value.trim().toLowerCase();
    if (!kind) return;
    dialog.close();
    if (!kinds.includes(kind)) kinds.push(kind);
    render();
    decide(kind);
  }
  const buttons = el("div", { class: "buttons" }, closeButton("Cancel"), el("button", { class: "primary" }, "Give this class"));
  const dialog = modal("A class of your own", el("form", { class: "stack", onsubmit }, field("Its name", input), buttons));
}

function watch() {
  const user = data.road_users[cursor];
  if (!user) return;
  const screen = el("div");
  showClip(api, user.events[0], screen, modal(`${user.class} at ${plainTimes(user.time)} (${user.way})`, [screen, el("div", { class: "buttons" }, closeButton())], "wide"));
}

function selectRange(from, to) {
  data.road_users.forEach((user, row) => (user.isSelected = row >= Math.min(from, to) && row <= Math.max(from, to)));
}

function selectAll() {
  const open = data.road_users.filter((user) => !user.state);
  const isSelected = !open.every((user) => user.isSelected);
  for (const user of data.road_users) user.isSelected = isSelected && !user.state;
  show();
}

function toggle(row, extend) {
  if (extend) selectRange(anchor, row);
  else if (data.road_users[row]) [data.road_users[row].isSelected, anchor] = [!data.road_users[row].isSelected, row];
  cursor = row;
  show(true);
}

function move(step, extend) {
  if (!extend || !selectedRows().length) anchor = cursor;
  cursor = Math.min(Math.max(cursor + step, 0), data.road_users.length - 1);
  if (extend) selectRange(anchor, cursor);
  show(true);
}

/** Road users that were decided have left this place in the order, so the page's number may already show the next ones. */
function turnPage(step) {
  const page = choice.page + (step > 0 && data.road_users.some((user) => user.state) ? 0 : step);
  if (page >= 0 && page * data.page_size < data.total) load({ page });
}

function show(focus = false) {
  tiles().forEach((tile, row) => {
    const user = data.road_users[row];
    Object.assign(tile, { ariaSelected: String(Boolean(user.isSelected)), tabIndex: row === cursor ? 0 : -1, className: user.state ?? "" });
    fill($("small", tile), user.state || choice.isProposals ? user.class : user.is_reviewed ? "checked" : `${Math.round(100 * user.certainty)}% sure`);
  });
  fill($("#changes output"), `${selectedRows().length} chosen`);
  $("#undo").disabled = !undoable.length;
  if (focus) tiles()[cursor]?.focus();
}

function render() {
  const { kind, isProposals, page } = choice;
  const counts = new Map([...data.classes, ...kinds.slice(JSON.parse(gallery.dataset.kinds).length).map((name) => [name, new Map(data.classes).get(name)])]);
  const classButton = ([name, count]) => button(count ? `${name} (${count.toLocaleString()})` : name, null, () => load({ kind: name, isProposals: false }), { "aria-pressed": String(name === kind) });
  const tile = (user, row) => {
    const title = `${user.events.join(", ")}: ${plainTimes(user.time)}, ${user.way}`;
    const picture = user.jpeg ? el("img", { src: `data:image/jpeg;base64,${user.jpeg}`, alt: "", draggable: "false" }) : el("span", {}, "No picture");
    return el("div", { role: "option", title, onclick: (click) => toggle(row, click.shiftKey), ondblclick: watch }, picture, el("small"));
  };
  const first = page * data.page_size;
  const explanation = isProposals
    ? `The most like your ${data.examples} examples come first, and many will be wrong. Accept the right ones. Keeping the class of wrong ones improves the next proposals.`
    : "The least certain come first. Choose the wrong ones, and give them their class.";
  const other = isProposals ? button("Propose again", null, () => load()) : data.examples > 0 && button(`Find more like the checked ${kind}`, null, () => load({ isProposals: true }), { class: "small primary" });
  fill(gallery, [
    el("div", { id: "classes", class: "actions", role: "group", "aria-label": "Classes" }, [...counts].map(classButton)),
    el("div", { class: "head" }, el("div", { class: "grow" }, el("h2", {}, isProposals ? `Proposed as ${kind}` : `Counted as ${kind}`), el("p", { class: "muted" }, explanation)), other),
    el("div", { id: "changes", class: "card actions", role: "toolbar", "aria-label": "Change the chosen ones" }, [
      el("output"),
      isProposals && button(`Accept as ${kind}`, "Y", () => decide(kind), { class: "small primary" }),
      kinds.map((name, row) => button(name, row < 10 && String((row + 1) % 10), () => decide(name))),
      button("Another class…", "N", nameClass),
      button("Keep the class", "K", keepClasses),
      button("Remove", "Del", () => decide(null), { class: "small danger" }),
      button("All", "A", selectAll),
      button("Watch", "W", watch),
      button("Undo", "U", undo, { id: "undo" }),
    ]),
    data.road_users.length ? el("div", { id: "thumbnails", role: "listbox", "aria-multiselectable": "true", "aria-label": "Road users" }, data.road_users.map(tile)) : el("p", { class: "muted" }, "None."),
    data.total > data.page_size &&
      el("div", { class: "actions" }, [
        button("Previous", "PgUp", () => turnPage(-1), { disabled: !page }),
        el("span", { class: "muted" }, `${first + 1} to ${first + data.road_users.length} of ${data.total.toLocaleString()}`),
        button("Next", "PgDn", () => turnPage(1), { disabled: first + data.page_size >= data.total }),
      ]),
    el("p", { class: "muted keys" }, "Arrow keys move, Space chooses, and Shift chooses a range. With none chosen, a key changes the one that you are on."),
  ]);
  show();
}

document.addEventListener("keydown", (event) => {
  if (!data || $("dialog[open]") || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const columns = tiles().filter((tile, _, [first]) => tile.offsetTop === first.offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[key];
  const kind = /^\d$/.test(key) && kinds[(Number(key) + 9) % 10];
  const actions = event.ctrlKey || event.metaKey ? { a: selectAll, z: undo } : {
    [key]: step ? () => move(step, event.shiftKey) : kind && (() => decide(kind)),
    " ": !event.target.matches("button") && (() => toggle(cursor, event.shiftKey)),
    Escape: () => (selectRange(-1, -1), show()),
    Delete: () => decide(null),
    Backspace: () => decide(null),
    PageUp: () => turnPage(-1),
    PageDown: () => turnPage(1),
    y: choice.isProposals && (() => decide(choice.kind)),
    a: selectAll, k: keepClasses, n: nameClass, u: undo, w: watch,
  };
  if (!actions[key]) return;
  event.preventDefault();
  if (step || !event.repeat) actions[key]();
});

load();
