// Changes an element into a newer version of itself, and touches only what differs. What is left alone keeps
// its focus, its selection and its scroll position.

// The user or the script sets these attributes, and the server's values are only the first ones.
const OWN_ATTRIBUTES = new Set(["open", "hidden"]);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.id === "search" || old.hasAttribute("data-filled-by-script")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(parent, fresh) {
  // A new child takes the place of the first old one that has the same tag and the same id or key, if any.
  const spare = Map.groupBy([...parent.childNodes], key);
  const children = [...fresh.childNodes].map((child) => {
    const old = spare.get(key(child))?.shift();
    if (old) morph(old, child);
    return old ?? child;
  });
  for (const unused of spare.values()) for (const child of unused) child.remove();

  // A node that moves loses the focus and the selection, so the others move around it.
  const inUse = [document.activeElement, getSelection().anchorNode];
  let next = parent.firstChild;
  for (const child of children) {
    const stays = child.parentNode === parent && inUse.some((node) => child.contains(node));
    if (child === next || (stays && next?.compareDocumentPosition(child) & Node.DOCUMENT_POSITION_FOLLOWING)) {
      next = child.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

function key(node) {
  return `${node.nodeName} ${node.id || node.dataset?.key}`;
}
