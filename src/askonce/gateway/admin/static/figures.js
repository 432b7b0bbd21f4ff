// The totals: the tiles, shadow mode's forecast, the wrong rate and the causes of misses.

import { byId, element, fill, write } from "./dom.js";
import { gauge, interval, nextStep, outlook, reviewCard, TONES } from "./rates.js";
import { brief, count, duration, money, percent, say, sentences } from "./words.js";

const LEAST_COMPARED = 30;

export const sum = (counts) => Object.values(counts).reduce((total, value) => total + value, 0);

export function fact(name, value, attributes = {}) {
  const term = element("dt", {}, element("bdi", {}, name));
  return element("div", attributes, term, element("dd", {}, value));
}

function figure(id, text, otherwise) {
  write(id, text ?? say(otherwise), text === null ? "figure absent" : "figure");
}

export function showFigures(overview) {
  showTiles(overview);
  showModels(overview);
  showVerifier(overview.stats.verifier);
  showWrong(overview.stats, overview.only_shadow);
  showCauses(overview.stats);
  showShadow(overview);
  showWelcome(overview.stats, overview.only_shadow);
}

function showWelcome({ requests, stored }, inShadow) {
  const base = new URL("../v1", location.href).href;
  const messages = [{ role: "user", content: say("sampleQuestion") }];
  const lines = [
    `curl -i ${base}/chat/completions`,
    '-H "Authorization: Bearer $OPENAI_API_KEY"',
    '-H "Content-Type: application/json"',
    `-d '${JSON.stringify({ model: "gpt-4o-mini", messages })}'`,
  ];
  byId("welcome").hidden = requests + stored > 0;
  write("welcome-try", say(inShadow ? "welcomeShadow" : "welcomeTry"));
  write("base-url", base);
  write("sample", lines.join(" \\\n  "));
}

function showShadow({ stats: { shadow, max_error }, shadowing, shadow_money: amount, currency }) {
  const { wrong } = shadow;
  const verdict = say(`shadow.${wrong.standing}`, { budget: percent(wrong.budget) });
  const allowance = wrong.budget > max_error && say("allowsForUpstream");
  write("shadow-verdict", sentences(verdict, allowance, outlook(wrong)), TONES[wrong.standing]);
  write("shadow-next", nextStep(wrong));
  byId("shadow").hidden = !shadowing;
  const tile = (name, value, note) =>
    element(
      "div",
      {},
      element("dt", {}, say(name)),
      element("dd", { class: value ? "figure" : "figure absent" }, value ?? say("unmeasured")),
      element("dd", { class: "note" }, note),
    );
  const differing = (name, { compared, differed }, note, range) => {
    const numbers = { compared: count(compared), differed: count(differed) };
    const share = range || compared >= LEAST_COMPARED ? percent(differed / compared) : null;
    return tile(name, share, sentences(say(note, numbers), range));
  };
  const tokens = brief(sum(shadow.input_tokens_saved) + sum(shadow.output_tokens_saved));
  const [hits, requests] = [count(shadow.hits), count(shadow.requests)];
  const saved = !amount ? say("someTokens", { tokens }) : money(amount, currency);
  fill("shadow-figures", [
    tile("wouldHit", percent(shadow.hits / (shadow.requests || 1)), say("hitCount", { hits, requests })),
    tile("wouldSave", saved, say("andWaiting", { time: duration(shadow.seconds_saved) })),
    differing("wouldDiffer", shadow.inexact, "ofInexact", interval(wrong)),
    differing("selfDiffers", shadow.exact, "ofRepeats"),
  ]);
}

function showTiles({ stats, savings, money: amount, currency }) {
  const [input, output] = [sum(stats.input_tokens_saved), sum(stats.output_tokens_saved)];
  const unpriced = savings.some((saving) => saving.money === null);
  const live = Math.max(stats.requests - stats.shadow.requests, stats.hits);
  const none = stats.requests ? "noLiveRequests" : "noRequests";
  figure("hit-rate", live ? percent(stats.hit_rate) : null, none);
  write("hit-count", say("hitCount", { hits: count(stats.hits), requests: count(live) }));
  write("tokens", brief(input + output));
  write("tokens-note", say("tokensNote", { input: brief(input), output: brief(output) }));
  figure("money", amount === null ? null : money(amount, currency), "noPrices");
  const basis = amount === null ? "noPricesNote" : unpriced ? "someUnpriced" : "atYourPrices";
  write("money-note", say(basis));
  write("time", duration(stats.seconds_saved));
}

function showModels({ savings, currency }) {
  byId("no-models").hidden = savings.length > 0;
  fill(
    "models",
    savings.slice(0, 12).map((saving) => {
      const tokens = brief(saving.input_tokens + saving.output_tokens);
      const amount = saving.money === null ? say("noPrice") : money(saving.money, currency);
      return fact(saving.model || say("unnamed"), say("modelSaving", { tokens, money: amount }));
    }),
  );
}

function showVerifier({ calls, hits, seconds, input_tokens: read, output_tokens: written }) {
  const cost = { tokens: brief(sum(read) + sum(written)), time: duration(seconds) };
  const facts = [
    fact(say("verifier"), say("verifierCalls", { calls: count(calls), hits: count(hits) })),
    fact(say("verifierCost"), say("tokensAndTime", cost)),
  ];
  fill("verifier", calls ? facts : []);
}

function showWrong({ wrong, by_judge: rate, by_review: reviewed, unaudited, feedback }, inShadow) {
  const measured = rate.share !== null;
  // Shadow mode has a verdict of its own, from many more comparisons.
  byId("judge-card").hidden = inShadow;
  write("verdict", say(`standing.${rate.standing}`), `badge ${TONES[rate.standing]}`);
  figure("wrong-rate", measured ? percent(rate.share) : null, "unmeasured");
  const basis = say(measured ? "wrongNote" : "unmeasuredNote");
  write("wrong-note", sentences(basis, interval(rate), outlook(rate), nextStep(rate)));
  byId("gauge").setAttribute("class", `gauge ${TONES[rate.standing]}`);
  fill("gauge", gauge(rate));
  fill("audits", [
    fact(say("audits"), count(wrong.audits)),
    fact(say("auditsWrong"), count(wrong.wrong)),
    fact(say("auditsUnsure"), count(wrong.unsure)),
    fact(say("markedWrong"), count(wrong.marked_wrong)),
    ...(feedback.wrong ? [fact(say("feedbackWrong"), count(feedback.wrong))] : []),
    ...(wrong.own_share === null ? [] : [fact(say("selfDiffers"), percent(wrong.own_share))]),
    ...(unaudited ? [fact(say("unaudited"), count(unaudited))] : []),
  ]);
  fill("review-summary", reviewCard(reviewed));
}

function showCauses({ by_cause: causes, misses }) {
  const commonest = Object.entries(causes).sort(([, one], [, other]) => other - one);
  byId("no-misses").hidden = misses > 0;
  fill(
    "causes",
    commonest.map(([cause, number]) => {
      const row = fact(say(`cause.${cause}`), count(number), { title: cause });
      row.style.setProperty("--share", `${(100 * number) / misses}%`);
      return row;
    }),
  );
}
