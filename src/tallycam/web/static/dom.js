// Building elements. Text always goes in as text, so nothing that a user wrote can become markup.

function configure(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(9).filter((child) => child != null && child !== false));
  return element;
}

export const el = (tag, attributes = {}, ...children) => configure(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  configure(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const notices = (lines, kind = "") => lines.map((line) => el("p", { class: `notice ${kind}` }, line));
export const isSystemFile = (file) => /(^|\/)(\.|thumbs\.db|desktop\.ini)/i.test(file.webkitRelativePath || file.name);
export const capitalise = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Handles an event on whatever matches, now or after the page has been refreshed. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

export const field = (label, control, kind = "") => el("label", { class: `field ${kind}` }, el("span", {}, label), control);

/** Each option is a value, or a value and its label. */
export function select(options, selectedValue, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return el("select", attributes, pairs.map(([value, label]) => el("option", { value, selected: value === selectedValue }, label)));
}

export function table(header, rows) {
  const kinds = header.map((_, column) => rows.some((row) => typeof row[column] === "number") && "number");
  const head = el("tr", {}, header.map((name, column) => el("th", { scope: "col", class: kinds[column] }, name)));
  const body = rows.map((row) => el("tr", {}, row.map((cell, column) => el("td", { class: kinds[column] }, cell))));
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
}

/** Opens a dialog that goes away when it is closed. */
export function modal(title, content, kind = "") {
  const body = el("div", { class: "stack" }, el("h2", {}, title), content);
  const dialog = el("dialog", { class: kind, "aria-label": title, onclose: () => dialog.remove() }, body);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closeButton = (label = "Close") => el("button", { type: "button", "data-close": true }, label);

/** Where a pointer is, in a drawing's own units. */
export function pointerPosition(drawing, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
  const { width, height } = drawing.viewBox.baseVal;
  return [Math.round(Math.min(Math.max(x, 0), width)), Math.round(Math.min(Math.max(y, 0), height))];
}
