// What people ask, busiest first.

import { call, download, session } from "./api.js";
import { button, byId, element, on, press, userText, write } from "./dom.js";
import { applicationName, openTopic, topicTerms } from "./topic.js";
import { count, say } from "./words.js";

const [PAGE, MOST_SHOWN] = [20, 500];
const APPROVED = { all: null, yes: true, no: false };

const applications = new Map();
let query = { text: "", approved: null, application: "", limit: PAGE };
let found = null;
let searches = 0;

// Ranking reads every entry's row, and rows must hold still, so the list is not polled.
export async function refreshTopics(changes = {}) {
  query = { ...query, ...changes };
  const mine = ++searches;
  if (!found) write("topics-found", say("searching"));
  try {
    const result = await call("topics/search", query);
    if (mine !== searches) return;
    found = result;
    for (const { application } of found.topics) applications.set(application.id, application);
    draw();
  } catch (error) {
    if (mine === searches) write("topics-found", say("failed", { why: error.message }));
  }
}

function draw() {
  if (!found) return;
  const filtered = query.text || query.application || query.approved !== null;
  const nothing = filtered ? "noTopicsFound" : "noTopics";
  write("topics-found", say(found.total ? "topicsFound" : nothing, { total: count(found.total) }));
  byId("topic-rows").replaceChildren(...found.topics.map(row));
  byId("more-topics").hidden = found.topics.length >= Math.min(found.total, MOST_SHOWN);
  const choice = byId("topic-application");
  choice.replaceChildren(
    element("option", { value: "" }, say("allApplications")),
    ...[...applications].map(([id, each]) => element("option", { value: id }, applicationName(each))),
  );
  choice.value = query.application;
  choice.hidden = applications.size < 2;
}

function row(topic) {
  const [first, ...others] = new Set(topic.wordings.map(({ question }) => question));
  const varied = say("otherAnswers", { others: count(topic.answer_count - 1) });
  const body = element(
    "div",
    {},
    userText("p", { class: "preview question" }, first),
    ...others.map((question) => userText("p", { class: "note also" }, question)),
    userText("p", { class: "preview reply" }, topic.answers[0].text),
    ...(topic.answer_count > 1 ? [element("p", { class: "note" }, varied)] : []),
    element("div", { class: "terms" }, ...topicTerms(topic)),
  );
  const open = button(say("manage"), () => openTopic(topic.id));
  return element("li", {}, body, element("div", { class: "actions" }, open));
}

on("topic-search", "submit", (event) => {
  event.preventDefault();
  refreshTopics({ text: byId("topic-words").value, limit: PAGE });
});
on("topic-filter", "click", ({ target }) => {
  if (!target.dataset.approved) return;
  press("topic-filter", (choice) => choice === target);
  refreshTopics({ approved: APPROVED[target.dataset.approved], limit: PAGE });
});
on("topic-application", "change", ({ target }) => refreshTopics({ application: target.value }));
on("more-topics", "click", () => refreshTopics({ limit: Math.min(2 * query.limit, MOST_SHOWN) }));
on("reload-topics", "click", () => refreshTopics());
on("export-faq", "click", () => download(`faq.json?application=${query.application}`, say("exported")));
press("topic-filter", (choice) => choice.dataset.approved === "all");
session.addEventListener("changed", () => found && refreshTopics());
session.addEventListener("redraw", draw);
