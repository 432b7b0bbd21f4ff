// A wrong rate, shown the same way everywhere: with its interval, and how it stands to the budget.

import { element, shape } from "./dom.js";
import { count, percent, say, sentences } from "./words.js";

export const TONES = { within: "good", over: "bad", unknown: "warn" };

export const standing = (rate) =>
  element("span", { class: `badge ${TONES[rate.standing]}` }, say(`standing.${rate.standing}`));

export function interval({ share, low, high }) {
  return share === null ? "" : say("interval", { low: percent(low), high: percent(high) });
}

export function outlook({ standing, more }) {
  if (standing !== "unknown") return "";
  if (more === null) return say("neverSettled");
  return say(more === 1 ? "oneMoreVerdict" : "moreVerdicts", { more: count(more) });
}

// The cache serves as much as the budget allows, so a rate close to it is common, and may never settle.
export function nextStep({ standing, share, high, budget, more }) {
  if (standing === "over") return say("whenOver");
  if (standing === "within" || share === null) return "";
  const isClose = more === null || Math.abs(share - budget) <= budget / 2;
  return isClose ? say("whenClose", { high: percent(high) }) : "";
}

export function gauge({ share, low, high, budget }) {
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

// The parts of a card for people's verdicts.
export function reviewCard(rate) {
  const measured = rate.share !== null;
  const tally = say("reviewTally", { verdicts: count(rate.verdicts), wrong: count(rate.wrong) });
  return [
    element("div", { class: "heading" }, element("h2", {}, say("byReview")), standing(rate)),
    element(
      "p",
      { class: measured ? "figure" : "figure absent" },
      measured ? percent(rate.share) : say("unmeasured"),
    ),
    element("p", { class: "note" }, sentences(measured && tally, interval(rate), outlook(rate), nextStep(rate))),
    shape("svg", { class: `gauge ${TONES[rate.standing]}`, "aria-hidden": true }, ...gauge(rate)),
  ];
}
