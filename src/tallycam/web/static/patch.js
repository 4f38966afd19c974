// Updating a page in place. Replacing it would lose the tap that is under way, an open dialog and half-typed text.
import { $$ } from "./dom.js";

const IDENTIFYING = ["id", "name", "data-api", "data-person", "data-review", "data-unsaved"];
const SET_BY_THE_USER = ["open", "aria-busy"];
const LEFT_AS_IT_IS = "[data-keep], dialog[open], form[data-unsaved=typing]:not(dialog *)";

/** A node is reused only for one with the same key, so a button never turns into another row's. */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const isKept = (name) => name === "data-unsaved" && node.matches(LEFT_AS_IT_IS);
  return JSON.stringify([node.nodeName, ...IDENTIFYING.map((name) => (isKept(name) ? null : node.getAttribute(name)))]);
}

/** Gives `shown` the children of `fresh`. An element marked `data-keep` stays as it is, wherever its id now lies. */
export function patch(shown, fresh) {
  patchChildren(shown, fresh, new Map($$("[data-keep]", shown).map((element) => [element.id, element])));
}

function patchChildren(shown, fresh, kept) {
  const unused = new Map();
  for (const node of [...shown.childNodes].reverse()) {
    const key = keyOf(node);
    (unused.get(key) ?? unused.set(key, []).get(key)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const old = unused.get(keyOf(node))?.pop();
    return old ? patched(old, node, kept) : withKept(node, kept);
  });
  const staying = new Set(wanted);
  for (const node of [...shown.childNodes]) if (!staying.has(node)) node.remove();
  let next = shown.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else shown.insertBefore(node, next);
  }
}

function patched(old, fresh, kept) {
  if (old.isEqualNode(fresh) || old.matches?.(LEFT_AS_IT_IS)) return old;
  if (!(old instanceof Element)) return fresh;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (SET_BY_THE_USER.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh, kept);
  return old;
}

function withKept(node, kept) {
  if (!(node instanceof Element)) return node;
  for (const slot of $$("[data-keep]", node)) if (kept.has(slot.id)) slot.replaceWith(kept.get(slot.id));
  return kept.get(node.id) ?? node;
}
