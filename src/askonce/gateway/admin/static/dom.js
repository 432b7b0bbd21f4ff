// Elements are built from text nodes and attributes only, so a question can never become markup.

export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export function element(name, attributes = {}, ...children) {
  return filled(document.createElement(name), attributes, children);
}

export function shape(name, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

// Leaves unchanged text alone, which keeps a selection and spares screen readers a repeat.
export function write(id, text, className) {
  const node = byId(id);
  if (node.textContent !== text) node.textContent = text;
  if (className !== undefined) node.className = className;
}

export function fill(id, nodes) {
  const parent = byId(id);
  const same = (node, place) => node.isEqualNode(parent.children[place]);
  if (nodes.length !== parent.children.length || !nodes.every(same)) {
    parent.replaceChildren(...nodes);
  }
}

let noticeTimer;

export function notify(text) {
  write("notice", text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => write("notice", ""), 6000);
}

export function confirmed(question) {
  const dialog = byId("confirm");
  write("confirm-text", question);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}
