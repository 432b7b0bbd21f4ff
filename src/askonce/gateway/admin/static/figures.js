// The totals: the tiles, shadow mode's forecast, the wrong rate and the causes of misses.

import { byId, element, fill, shape, write } from "./dom.js";
import { brief, count, duration, money, percent, say } from "./words.js";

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
  showWrong(overview.stats);
  showCauses(overview.stats);
  showShadow(overview);
  showWelcome(overview.stats);
}

function showWelcome({ requests, stored }) {
  const base = new URL("../v1", location.href).href;
  const messages = [{ role: "user", content: say("sampleQuestion") }];
  const lines = [
    `curl -i ${base}/chat/completions`,
    '-H "Authorization: Bearer $OPENAI_API_KEY"',
    '-H "Content-Type: application/json"',
    `-d '${JSON.stringify({ model: "gpt-4o-mini", messages })}'`,
  ];
  byId("welcome").hidden = requests + stored > 0;
  write("base-url", base);
  write("sample", lines.join(" \\\n  "));
}

function showShadow({ stats: { shadow }, shadowing, shadow_money: amount, currency }) {
  byId("shadow").hidden = !shadowing;
  const tile = (name, value, note) =>
    element(
      "div",
      {},
      element("dt", {}, say(name)),
      element("dd", { class: value ? "figure" : "figure absent" }, value ?? say("unmeasured")),
      element("dd", { class: "note" }, note),
    );
  const differing = (name, { compared, differed }, note) => {
    const numbers = { compared: count(compared), differed: count(differed) };
    const share = compared < LEAST_COMPARED ? null : percent(differed / compared);
    return tile(name, share, say(note, numbers));
  };
  const tokens = brief(sum(shadow.input_tokens_saved) + sum(shadow.output_tokens_saved));
  const [hits, requests] = [count(shadow.hits), count(shadow.requests)];
  const saved = !amount ? say("someTokens", { tokens }) : money(amount, currency);
  fill("shadow-figures", [
    tile("wouldHit", percent(shadow.hits / (shadow.requests || 1)), say("hitCount", { hits, requests })),
    tile("wouldSave", saved, say("andWaiting", { time: duration(shadow.seconds_saved) })),
    differing("wouldDiffer", shadow.inexact, "ofInexact"),
    differing("selfDiffers", shadow.exact, "ofRepeats"),
  ]);
}

function showTiles({ stats, savings, money: amount, currency }) {
  const [input, output] = [sum(stats.input_tokens_saved), sum(stats.output_tokens_saved)];
  const unpriced = savings.some((saving) => saving.money === null);
  figure("hit-rate", stats.requests ? percent(stats.hit_rate) : null, "noRequests");
  write("hit-count", say("hitCount", { hits: count(stats.hits), requests: count(stats.requests) }));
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

// Only an interval that lies wholly on one side of the budget gives a verdict.
function verdict({ share, low, high }, budget) {
  if (share === null) return ["", ""];
  if (high <= budget) return [say("withinBudget"), "good"];
  return low > budget ? [say("overBudget"), "bad"] : [say("tooFewAudits"), "warn"];
}

function showWrong({ wrong, unaudited, max_error: budget }) {
  const measured = wrong.share !== null;
  const [text, tone] = verdict(wrong, budget);
  write("verdict", text, `badge ${tone}`);
  figure("wrong-rate", measured ? percent(wrong.share) : null, "unmeasured");
  write(
    "wrong-note",
    measured
      ? say("wrongNote", { low: percent(wrong.low), high: percent(wrong.high) })
      : say("unmeasuredNote"),
  );
  byId("gauge").setAttribute("class", tone);
  fill("gauge", gauge(wrong, budget));
  fill("audits", [
    fact(say("audits"), count(wrong.audits)),
    fact(say("auditsWrong"), count(wrong.wrong)),
    fact(say("auditsUnsure"), count(wrong.unsure)),
    fact(say("markedWrong"), count(wrong.marked_wrong)),
    ...(wrong.own_share === null ? [] : [fact(say("selfDiffers"), percent(wrong.own_share))]),
    ...(unaudited ? [fact(say("unaudited"), count(unaudited))] : []),
  ]);
}

function gauge({ share, low, high }, budget) {
  const end = Math.max(2 * budget, 1.1 * (high ?? 0)) || 1;
  const x = (value) => `${(100 * value) / end}%`;
  const band = { y: 6, height: 8, rx: 4 };
  const anchor = budget / end < 0.2 ? "start" : "middle";
  const label = say("budget", { share: percent(budget) });
  const estimate =
    share === null
      ? []
      : [
          shape("rect", { class: "interval", x: x(low), width: x(high - low), ...band }),
          shape("circle", { cx: x(share), cy: 10, r: 5.5 }),
        ];
  return [
    shape("rect", { class: "track", width: "100%", ...band }),
    ...estimate,
    shape("line", { x1: x(budget), x2: x(budget), y1: 0, y2: 20 }),
    shape("text", { x: x(budget), y: 35, "text-anchor": anchor }, label),
  ];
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
