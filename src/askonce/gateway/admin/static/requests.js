// Three lists of one form: recent requests, semantic hits and failed audits.

import { because } from "./advice.js";
import { call, change, session } from "./api.js";
import { button, byId, element, on, press, userText, write } from "./dom.js";
import { openEntry } from "./entry.js";
import { SteadyList } from "./list.js";
import { CONTEXT_TEXTS } from "./texts-context.js";
import { count, instant, quoted, say } from "./words.js";

const [PAGE, MOST_SHOWN] = [25, 200];

const list = new SteadyList("request-rows", "newer-requests", row);
let kind = "requests";
let shown = PAGE;

export async function refreshRequests(asked = false) {
  const [wanted, limit] = [kind, shown];
  // One more than is shown tells whether there are more.
  const items = (await call(`${wanted}?limit=${Math.min(limit + 1, MOST_SHOWN)}`))[wanted];
  if (wanted !== kind || limit !== shown) return;
  if (asked) list.show(items.slice(0, limit));
  else list.offer(items.slice(0, limit));
  write("no-requests", say(`none.${kind}`));
  byId("no-requests").hidden = list.items.length > 0;
  byId("more-requests").hidden = items.length <= limit;
}

const plain = (stretches) => stretches.map(({ text }) => text).join("");
export const marked = (stretches) =>
  stretches.map(({ text, differs }) => (differs ? element("mark", {}, text) : text));

export function line(label, content, attributes = {}) {
  return [element("dt", {}, say(label)), userText("dd", attributes, ...content)];
}

function texts(item) {
  const lines = item.asked.length
    ? line("asked", marked(item.asked))
    : line("asked", [say("noText")], { class: "note" });
  if (item.matched.length) lines.push(...line("matched", marked(item.matched)));
  if (item.fresh_answer !== undefined) {
    lines.push(...line("cachedAnswer", [item.answer], { class: "text" }));
    lines.push(...line("freshAnswer", [item.fresh_answer], { class: "text" }));
  } else if (item.answer) {
    lines.push(...line("answer", [item.answer], { class: "preview" }));
  }
  return element("dl", { class: "pair" }, ...lines);
}

function badge({ fresh_answer: fresh, tier = "semantic", shadow, status }) {
  const make = (text, tone) => element("span", { class: `badge ${tone}` }, text);
  if (fresh !== undefined) return make(say(shadow ? "differedInShadow" : "failedAudit"), "bad");
  if (status >= 400) return make(say("status", { status }), "bad");
  if (!tier) return make(say("misses"), "");
  return make(shadow ? say("wouldHaveHit", { tier: say(tier) }) : say(tier), "good");
}

function facts(item) {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  const parts = [
    instant(item.at),
    item.model,
    item.cause && say(`cause.${item.cause}`),
    item.confidence && say("confidence", { value: count(item.confidence, digits) }),
  ];
  return parts.filter(Boolean).map((text) => element("bdi", {}, text));
}

function explanation({ causes = [], cause, reason }) {
  const note = (text, attributes) => element("p", { class: "note", ...attributes }, text);
  const notes = [];
  if (causes.length) {
    notes.push(note(say("askedBefore", { causes: because(causes) }), { class: "note warn" }));
  }
  // That the turns or passages differ does not yet say why that stopped the hit.
  const about = Object.keys(CONTEXT_TEXTS).find((key) => reason?.endsWith(CONTEXT_TEXTS[key][0]));
  const rest = about ? reason.slice(0, -CONTEXT_TEXTS[about][0].length).trim() : reason;
  if (rest && cause && cause !== "new" && !causes.length) notes.push(note(rest, { lang: "en" }));
  return about ? [...notes, note(say(about))] : notes;
}

function row(item) {
  const terms = element("div", { class: "terms" }, badge(item), ...facts(item));
  const actions = element("div", { class: "actions" });
  const body = element("div", {}, terms, texts(item), ...explanation(item));
  const node = element("li", {}, body, actions);
  if (item.entry) actions.append(button(say("openEntry"), () => openEntry(item.entry)));
  if (item.ticket) actions.append(...markButtons(item, node));
  return node;
}

// Undo has a place of its own, so that a double click can't take a mark back.
function markButtons(item, node) {
  const names = { asked: quoted(plain(item.asked)), matched: quoted(plain(item.matched)) };
  const mark = button("", () => set(true), { class: "mark" });
  const undo = button(say("undo"), () => set(false), { class: "quiet undo" });
  let busy = false;

  function draw() {
    node.classList.toggle("struck", item.marked_wrong);
    mark.textContent = say(item.marked_wrong ? "markedWrong" : "wrong");
    mark.setAttribute("aria-disabled", item.marked_wrong);
  }

  async function set(wrong) {
    if (busy || wrong === item.marked_wrong) return;
    busy = true;
    const notice = wrong
      ? [say("marked", names), button(say("undo"), () => set(false))]
      : [say("unmarked", names)];
    if (await change("wrong", { ticket: item.ticket, undo: !wrong }, () => notice)) {
      item.marked_wrong = wrong;
      await showMarks();
    }
    busy = false;
  }

  node.addEventListener("redraw", draw);
  draw();
  return [mark, undo];
}

// A mark holds for its question, and so for every row that asked the same.
async function showMarks() {
  const listed = await call(`${kind}?limit=${MOST_SHOWN}`).catch(() => ({}));
  const marks = new Map(listed[kind]?.map(({ ticket, marked_wrong: wrong }) => [ticket, wrong]));
  for (const item of list.items) item.marked_wrong = marks.get(item.ticket) ?? item.marked_wrong;
  list.redrawRows();
}

function choose(chosen, number) {
  if (chosen !== kind) list.show([]);
  [kind, shown] = [chosen, number];
  press("lists", (choice) => choice.dataset.list === kind);
  refreshRequests(true).catch((error) => write("no-requests", error.message));
}

on("lists", "click", ({ target }) => target.dataset.list && choose(target.dataset.list, PAGE));
on("more-requests", "click", () => choose(kind, Math.min(2 * shown, MOST_SHOWN)));
press("lists", (choice) => choice.dataset.list === kind);
session.addEventListener("changed", () => choose(kind, shown));
