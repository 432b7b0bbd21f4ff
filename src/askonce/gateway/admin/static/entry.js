// One entry in a dialog: read whole, invalidated, or followed to its topic.

import { announceChange, call, change } from "./api.js";
import { button, byId, confirmed, element, notify, on, write } from "./dom.js";
import { applicationName, openTopic } from "./topic.js";
import { count, moment, quoted, say } from "./words.js";

const dialog = byId("entry");
let entry = null;

export const nameOf = ({ question, id }) => quoted(question || id);
export const counted = (text, names) => (reply) => [
  say(text, { ...names, entries: count(reply.entries) }),
];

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
  byId("entry-topic").hidden = entry.kind !== "answer";
  dialog.showModal();
}

export function terms(entry) {
  const { model, kind, namespace, created, expires, tags, source, end_user: user } = entry;
  const texts = [
    entry.approved && say("approved"),
    source && say("fromSource", { name: quoted(source) }),
    applicationName({ id: entry.application, model: model || kind, namespace }),
    user && say("endUser", { id: user }),
    say("context", { id: entry.scope }),
    say("lifetime", { created: moment(created), expires: moment(expires) }),
  ];
  return [...texts.filter(Boolean).map((text) => element("bdi", {}, text)), ...tags.map(tagButton)];
}

function tagButton(tag) {
  const action = say("invalidateTag", { tag: quoted(tag) });
  async function click() {
    if (!(await confirmed(say("confirm", { action }), say("invalidate")))) return;
    finish(await change("invalidate", { tag }, counted("invalidatedTag", { tag: quoted(tag) })));
  }
  return button(tag, click, { class: "tag", dir: "auto", title: action, "aria-label": action });
}

export function invalidateEntry(which) {
  return change("invalidate", { entry: which.id }, counted("invalidated", { name: nameOf(which) }));
}

function toTopic(answer) {
  dialog.close();
  openTopic(entry.id, answer);
}

function finish(changed) {
  if (!changed) return;
  dialog.close();
  announceChange();
}

on("entry-close", "click", () => dialog.close());
on("entry-correct", "click", () => toTopic(entry.answer));
on("entry-topic", "click", () => toTopic());
on("entry-invalidate", "click", async () => finish(await invalidateEntry(entry)));
