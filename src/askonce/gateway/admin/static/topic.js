// One topic in a dialog: its answers approved or corrected, its wordings chosen or taken out.

import { announceChange, call, change } from "./api.js";
import { button, byId, confirmed, element, notify, on, userText, write } from "./dom.js";
import { count, moment, quoted, say, sentences } from "./words.js";

const DAY = 86400;
const dialog = byId("topic");
const drafts = new Map(); // by the answer that they are to replace
let topic = null;
let editing = null; // an answer

export function applicationName({ id, model, namespace }) {
  const name = namespace && say("inNamespace", { name: quoted(namespace) });
  return [say("application", { id }), model, name].filter(Boolean).join(" · ");
}

export function topicTerms(topic) {
  const badge = (text, tone) => element("span", { class: `badge ${tone}` }, text);
  const until = { until: moment(topic.approved_until) };
  const state = topic.approved
    ? badge(say("approvedUntil", until), "good")
    : badge(say(topic.approved_entries ? "partlyApproved" : "notApproved", until), "");
  const { hits, misses, entries, reports, source } = topic;
  const texts = [
    say("topicTraffic", { hits: count(hits), misses: count(misses), entries: count(entries) }),
    applicationName(topic.application),
    source && say("fromSource", { name: quoted(source) }),
  ];
  return [
    state,
    ...(reports ? [badge(say("reportedWrong", { reports: count(reports) }), "bad")] : []),
    ...texts.filter(Boolean).map((text) => element("bdi", {}, text)),
  ];
}

// With `answer`, the text of the entry `id`, it opens ready to correct that.
export async function openTopic(id, answer) {
  try {
    topic = await call(`topic?id=${id}`);
  } catch (error) {
    return notify(error.message);
  }
  byId("topic-terms").replaceChildren(...topicTerms(topic));
  write("topic-title", topic.wordings[0].question);
  const [commonest, ...others] = topic.answers.map(answerRow);
  byId("topic-answer").replaceChildren(commonest);
  byId("topic-answers").replaceChildren(...others);
  write("other-answers-count", say("otherAnswers", { others: count(topic.answer_count - 1) }));
  Object.assign(byId("other-answers"), { hidden: !others.length, open: false });
  byId("topic-wordings").replaceChildren(...topic.wordings.map(wordingRow));
  byId("all-wordings").checked = true;
  byId("similar-entries").replaceChildren(...topic.similar.map(similarRow));
  write("similar-count", say("similar", { similar: count(topic.similar.length) }));
  Object.assign(byId("similar"), { hidden: !topic.similar.length, open: false });
  const unlisted = count(topic.entries - topic.wordings.length);
  write("unlisted", topic.entries > topic.wordings.length ? say("unlisted", { unlisted }) : "");
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  edit(answer === undefined ? null : { entry: id, text: answer });
  showCoverage();
}

// Where a topic has joined answers that do not belong together, their boxes part them again.
function answerRow(answer, place) {
  function choose({ target }) {
    for (const box of boxes()) if (box.dataset.answer === `${place}`) box.checked = target.checked;
    showCoverage();
  }
  const box = element("input", { type: "checkbox", checked: "", change: choose });
  const given = say("givenBy", { entries: count(answer.entries) });
  const used = element("label", { class: "note" }, topic.answer_count > 1 ? box : "", given);
  const actions = [
    button(say("correct"), () => edit(answer)),
    button(say(topic.approved ? "renew" : "approve"), () => approve(answer), { class: "primary" }),
  ];
  const offered = element("div", { class: "actions" }, ...(answer.correctable ? actions : []));
  const text = userText("p", { class: "text", tabindex: 0 }, answer.text);
  return element("li", {}, text, element("div", { class: "heading" }, used, offered));
}

function wordingRow(wording) {
  const { entry, question, hits, end_user: user } = wording;
  const box = element("input", { type: "checkbox", value: entry, checked: "", change: showCoverage });
  box.dataset.answer = wording.answer;
  const notes = [say("someHits", { hits: count(hits) }), user && say("endUser", { id: user })];
  const note = element("span", { class: "note" }, notes.filter(Boolean).join(" · "));
  const label = element("label", {}, box, userText("span", {}, question, " ", note));
  const out = button(say("takeOut"), () => takeOut(wording), { class: "quiet" });
  return element("li", {}, label, ...(topic.entries > 1 ? [out] : []));
}

function similarRow({ entry, question, answer }) {
  const box = element("input", { type: "checkbox", value: entry, change: showCoverage });
  const texts = [userText("span", {}, question), userText("span", { class: "note preview" }, answer)];
  return element("li", {}, element("label", {}, box, element("span", {}, ...texts)));
}

const boxes = () => [...byId("topic-wordings").querySelectorAll("input")];

// The wordings that are not listed go with the box for all.
function chosen() {
  const values = (checked) => boxes().filter((box) => box.checked === checked).map((box) => box.value);
  const also = [...byId("similar-entries").querySelectorAll(":checked")].map((box) => box.value);
  return byId("all-wordings").checked ? { leave: values(false), also } : { only: values(true), also };
}

function coverage({ entries, scopes, applications }) {
  const names = applications.map(applicationName).join("; ");
  const spread = scopes > 1 && say("inScopes", { scopes: count(scopes) });
  return sentences(say("covers", { entries: count(entries), applications: names }), spread);
}

function showCoverage() {
  const { leave, only, also } = chosen();
  const own = only?.length ?? topic.entries - leave.length;
  const scopes = own === topic.entries ? topic.scopes : 1;
  write("coverage", coverage({ entries: own + also.length, scopes, applications: [topic.application] }));
  byId("correction-save").disabled = byId("topic-retire").disabled = own === 0;
}

function edit(answer) {
  editing = answer;
  byId("correction").hidden = byId("correction-actions").hidden = !answer;
  byId("topic-retire").hidden = Boolean(answer);
  // The other answers stay in sight, since they are about to be replaced too.
  byId("served").hidden = Boolean(answer) && topic.answer_count === 1;
  byId("served").classList.toggle("editing", Boolean(answer));
  write("correction-refused", "");
  if (!answer) return;
  byId("new-answer").value = drafts.get(answer.text) ?? answer.text;
  byId("new-answer").focus();
}

const ttl = () => Number(byId("topic-days").value) * DAY;
const name = () => quoted(topic.wordings[0].question);

function report(done, values) {
  return ({ changed, retired }) => {
    const counts = { changed: count(changed), retired: count(retired), ...values };
    return [sentences(say(done, counts), changed && retired && say("alsoRetired", counts))];
  };
}

// Says what an action covers, and does it if the operator agrees.
async function ask(path, body, question, action, done, tone) {
  let covered;
  try {
    covered = await call(path, { ...body, dry_run: true });
  } catch (error) {
    notify(say("failed", { why: error.message }));
    return false;
  }
  const agreed = await confirmed(sentences(question, coverage(covered)), action, tone);
  return agreed && change(path, body, done);
}

function finish(changed) {
  if (!changed) return;
  dialog.close();
  announceChange();
}

async function approve({ entry }) {
  if (!byId("topic-days").reportValidity()) return;
  const body = { topic: entry, ttl: ttl(), ...chosen() };
  const question = say("approveQuestion", { days: count(ttl() / DAY) });
  const texts = [question, say("approve"), report("approvedCount")];
  finish(await ask("topics/approve", body, ...texts, "primary"));
}

async function takeOut({ entry, question }) {
  const names = { name: quoted(question) };
  const texts = [say("takeOutQuestion", names), say("takeOut"), report("takenOut", names)];
  if (!(await ask("topics/remove-wording", { entry }, ...texts))) return;
  announceChange();
  const other = topic.wordings.find((each) => each.question !== question);
  if (other) openTopic(editing && editing.entry !== entry ? editing.entry : other.entry, editing?.text);
  else dialog.close();
}

on("topic-close", "click", () => dialog.close());
on("all-wordings", "change", ({ target }) => {
  for (const box of boxes()) box.checked = target.checked || box.value === editing?.entry;
  showCoverage();
});
on("topic-retire", "click", async () => {
  const texts = [say("retireQuestion"), say("retire"), report("retiredCount")];
  finish(await ask("topics/retire", { topic: topic.id, ...chosen() }, ...texts));
});
on("new-answer", "input", ({ target }) => drafts.set(editing.text, target.value));
// An input method also uses Escape, to drop its candidates.
dialog.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && drafts.has(editing?.text)) event.preventDefault();
});
on("correction-cancel", "click", () => {
  drafts.delete(editing.text);
  edit(null);
});
on("correction", "submit", async (event) => {
  event.preventDefault();
  const body = { topic: editing.entry, answer: byId("new-answer").value, ttl: ttl(), ...chosen() };
  try {
    notify(...report("corrected", { name: name() })(await call("topics/correct", body)));
  } catch (error) {
    return write("correction-refused", error.message);
  }
  drafts.delete(editing.text);
  finish(true);
});
