// Makes a live element look like a freshly fetched one, touching only what differs,
// so that scroll, focus, open panels and half-typed text all stay.

export function morph(live, fresh) {
  if (live.nodeType !== Node.ELEMENT_NODE) {
    if (live.nodeValue !== fresh.nodeValue) live.nodeValue = fresh.nodeValue;
    return;
  }
  // A form in use also keeps the version that it began from, so that saving can't overwrite a newer one unseen.
  if (live.matches("form[data-dirty], output") || live.isEqualNode(fresh)) return;
  const isTheirs = (name) => name === "open" && live.matches("details");
  for (const name of live.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isTheirs(name)) live.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (live.getAttribute(name) !== value && !isTheirs(name)) live.setAttribute(name, value);
  }
  morphChildren(live, fresh);
}

// Not `node.id`: on a form, that is its field of that name.
const keyOf = (node) => node.getAttribute?.("id");

// What a person is writing outlasts the thing that it is about. Sending it then tells them what happened.
function drop(node) {
  const forms = node.matches?.("form") ? [node] : [...(node.querySelectorAll?.("form") ?? [])];
  const isWritten = (field) => field.value && field.value !== field.defaultValue;
  if (!forms.some((form) => textFields(form).some(isWritten))) node.remove();
}

export const textFields = (form) => [...form.querySelectorAll("textarea, input:not([type])")];

function morphChildren(live, fresh) {
  const wanted = [...fresh.childNodes];
  const wantedKeys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  const unkeyed = [];
  for (const node of [...live.childNodes]) {
    if (!keyOf(node)) unkeyed.push(node);
    else if (wantedKeys.has(keyOf(node))) keyed.set(keyOf(node), node);
    else drop(node);
  }
  const matches = wanted.map((node) => {
    if (keyOf(node)) return keyed.get(keyOf(node));
    const at = unkeyed.findIndex((candidate) => candidate.nodeName === node.nodeName);
    return at < 0 ? undefined : unkeyed.splice(at, 1)[0];
  });
  unkeyed.forEach(drop);

  // Moving an element takes its focus away, so the one that has it stays put and the others go round it.
  const anchor = matches.find((node) => node?.contains(document.activeElement));
  let previous = null;
  wanted.forEach((node, at) => {
    const placed = matches[at] ?? node;
    if (matches[at]) morph(placed, node);
    if (placed !== anchor && placed !== (previous ? previous.nextSibling : live.firstChild)) {
      if (previous) previous.after(placed);
      else live.prepend(placed);
    }
    previous = placed;
  });
}
