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

export function on(id, event, handle) {
  byId(id).addEventListener(event, handle);
}

export function button(label, click, attributes = {}) {
  return element("button", { type: "button", click, ...attributes }, label);
}

// A user's text in a block of its own, so that a right-to-left script can't reorder its neighbours.
export function userText(name, attributes, ...children) {
  return element(name, { dir: "auto", ...attributes }, ...children);
}

// Marks one of a group's buttons as chosen.
export function press(id, isChosen) {
  for (const choice of byId(id).children) choice.setAttribute("aria-pressed", isChosen(choice));
}

let noticeTimer;

export function notify(...content) {
  const notice = byId("notice");
  notice.hidePopover(); // showing it anew puts it above an open dialog
  notice.showPopover();
  notice.replaceChildren(...content);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.hidePopover(), 10_000);
}

export function confirmed(question, action, tone = "danger") {
  const dialog = byId("confirm");
  write("confirm-text", question);
  write("confirm-yes", action, tone);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

// The first click of a double click may change what is under the pointer, so the second is dropped.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
