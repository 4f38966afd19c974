// Updating a page in place. Replacing it would lose the tap that is under way, an open dialog and half-typed text.
import { $$ } from "./dom.js";

const KEY_ATTRIBUTES = ["id", "name", "data-api", "data-person", "data-review", "data-unsaved"];
const USER_STATE_ATTRIBUTES = ["open", "aria-busy"];
const PRESERVED_SELECTOR = "[data-keep], dialog[open], form[data-unsaved=typing]:not(dialog *)";

/** A node is reused only for one with the same key, so a button never turns into another row's. */
function nodeKey(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const isKept = (name) => name === "data-unsaved" && node.matches(PRESERVED_SELECTOR);
  return JSON.stringify([node.nodeName, ...KEY_ATTRIBUTES.map((name) => (isKept(name) ? null : node.getAttribute(name)))]);
}

/** Gives `current` the children of `fresh`. An element marked `data-keep` stays as it is, wherever its id now lies. */
export function patch(current, fresh) {
  patchChildren(current, fresh, new Map($$("[data-keep]", current).map((element) => [element.id, element])));
}

function patchChildren(current, fresh, preservedById) {
  const unused = new Map();
  for (const node of [...current.childNodes].reverse()) {
    const key = nodeKey(node);
    (unused.get(key) ?? unused.set(key, []).get(key)).push(node);
  }
  const newChildren = [...fresh.childNodes].map((node) => {
    const old = unused.get(nodeKey(node))?.pop();
    return old ? patchNode(old, node, preservedById) : insertPreserved(node, preservedById);
  });
  const retainedNodes = new Set(newChildren);
  for (const node of [...current.childNodes]) if (!retainedNodes.has(node)) node.remove();
  let next = current.firstChild;
  for (const node of newChildren) {
    if (node === next) next = next.nextSibling;
    else current.insertBefore(node, next);
  }
}

function patchNode(old, fresh, preservedById) {
  if (old.isEqualNode(fresh) || old.matches?.(PRESERVED_SELECTOR)) return old;
  if (!(old instanceof Element)) return fresh;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (USER_STATE_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh, preservedById);
  return old;
}

function insertPreserved(node, preservedById) {
  if (!(node instanceof Element)) return node;
  for (const slot of $$("[data-keep]", node)) if (preservedById.has(slot.id)) slot.replaceWith(preservedById.get(slot.id));
  return preservedById.get(node.id) ?? node;
}
