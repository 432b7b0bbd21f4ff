// The causes of lost hits, each with the setting that would win them back.

import { byId, element, fill, write } from "./dom.js";
import { count, say, sentences } from "./words.js";

export function because(causes) {
  const clauses = causes.map(({ part, name }) => say(`part.${part}`, { name }));
  return clauses.join(say("and"));
}

const headline = ({ hits_lost: lost, causes }) =>
  say("lostBecause", { lost: count(lost), causes: because(causes) });

export function showAdvice({ advice }) {
  const best = advice.find(({ flags }) => flags);
  byId("top-advice").hidden = !best;
  if (best) write("top-advice", sentences(headline(best), say("seeSetting")));
  byId("no-advice").hidden = advice.length > 0;
  fill("advice", advice.map(row));
}

function row(advice) {
  const { flags, route, agreed, differed } = advice;
  const note = (text) => element("p", { class: "note" }, text);
  const risks = sentences(...advice.risks.map((risk) => say(`risk.${risk}`)));
  const compared = { agreed: count(agreed), compared: count(agreed + differed) };
  const evidence = agreed + differed ? [note(say("agreedIn", compared))] : [];
  const where = note(say(route ? "setInRoute" : "setFlag", { route }));
  const isHistory = advice.causes.every(({ part }) => part === "history");
  const otherwise = isHistory ? "acrossChats" : "noSetting";
  const remedy = flags
    ? [where, element("pre", {}, flags), note(say("risk", { risks }))]
    : [note(say(evidence.length ? "notAgreed" : otherwise))];
  const title = element("h3", {}, headline(advice));
  return element("li", {}, element("div", {}, title, ...evidence, ...remedy));
}
