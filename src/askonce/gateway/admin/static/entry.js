// One entry in a dialog: read whole, corrected or invalidated.

import { call, change, session } from "./api.js";
import { button, byId, confirmed, element, notify, on, write } from "./dom.js";
import { moment, quoted, say } from "./words.js";

const dialog = byId("entry");
let entry = null;

export const nameOf = ({ question, id }) => quoted(question || id);
export const announceChange = () => session.dispatchEvent(new Event("changed"));

export async function openEntry(id) {
  try {
    entry = await call(`entry?id=${id}`);
  } catch (error) {
    return notify(error.message);
  }
  byId("entry-terms").replaceChildren(...terms(entry), element("code", {}, entry.id));
  write("entry-question", entry.question || say("noText"));
  write("entry-answer", entry.answer);
  byId("entry-correct").hidden = !entry.correctable;
  edit(false);
  dialog.showModal();
}

export function terms({ model, kind, namespace, created, expires, tags }) {
  const texts = [
    model || kind,
    namespace && say("inNamespace", { name: quoted(namespace) }),
    say("lifetime", { created: moment(created), expires: moment(expires) }),
  ];
  return [...texts.filter(Boolean).map((text) => element("bdi", {}, text)), ...tags.map(tagButton)];
}

function tagButton(tag) {
  const action = say("invalidateTag", { tag: quoted(tag) });
  async function click() {
    if (!(await confirmed(say("confirm", { action }), say("invalidate")))) return;
    finish(await change("invalidate", { tag }, say("invalidatedTag", { tag: quoted(tag) })));
  }
  return button(tag, click, { class: "tag", dir: "auto", title: action, "aria-label": action });
}

export function invalidateEntry(which) {
  return change("invalidate", { entry: which.id }, say("invalidated", { name: nameOf(which) }));
}

function edit(editing) {
  byId("correction").hidden = !editing;
  byId("entry-answer").hidden = byId("entry-actions").hidden = editing;
  byId("new-answer").value = entry.answer;
  if (editing) byId("new-answer").focus();
}

function finish(changed) {
  if (!changed) return;
  dialog.close();
  announceChange();
}

on("entry-close", "click", () => dialog.close());
on("entry-correct", "click", () => edit(true));
on("correction-cancel", "click", () => edit(false));
on("entry-invalidate", "click", async () => finish(await invalidateEntry(entry)));
on("correction", "submit", async (event) => {
  event.preventDefault();
  const correction = { entry: entry.id, answer: byId("new-answer").value };
  finish(await change("correct", correction, say("corrected", { name: nameOf(entry) })));
});
