// Requests over time as stacked bars. The legend sums the period, or the bar that is pointed at.

import { byId, element, fill, shape } from "./dom.js";
import { brief, clock, count, say } from "./words.js";

const SERIES = ["exact", "normalized", "semantic", "misses"];
const [LEFT, TOP, BOTTOM] = [44, 6, 22];
const LABEL_WIDTH = 76;
const LABEL_MINUTES = [1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720];

const chart = byId("chart");
let history = null;
let pointed = null;

const amount = (step, series) => step.by_tier[series] ?? step.misses;
const total = (step) => SERIES.reduce((sum, series) => sum + amount(step, series), 0);
const barWidth = () => (chart.clientWidth - LEFT) / history.steps.length;

export function showChart(latest = history) {
  history = latest;
  if (!history || !chart.clientWidth) return;
  if (!history.steps[pointed]) pointed = null;
  const most = Math.max(...history.steps.map(total));
  const interval = roundedUp(most / 4);
  const lines = Math.max(Math.ceil(most / interval), 1);
  const floor = chart.clientHeight - BOTTOM;
  const y = (value) => floor - ((floor - TOP) * value) / (lines * interval);
  const middle = { class: "nothing", x: "50%", y: "45%", "text-anchor": "middle" };
  fill("chart", [
    ...Array.from({ length: most ? lines + 1 : 1 }, (_, line) => gridLine(line * interval, y)),
    ...history.steps.map((step, place) => bar(step, place, y)),
    ...timeLabels(),
    ...(most ? [] : [shape("text", middle, say("noTraffic"))]),
  ]);
  showLegend();
}

function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 5, 10].map((factor) => factor * power).find((round) => round >= value);
}

function gridLine(value, y) {
  return shape(
    "g",
    {},
    shape("line", { x1: LEFT, x2: "100%", y1: y(value), y2: y(value) }),
    shape("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, brief(value)),
  );
}

function bar(step, place, y) {
  const [left, gap] = [LEFT + place * barWidth(), Math.min(barWidth() / 5, 8)];
  const across = { x: left + gap / 2, width: barWidth() - gap };
  let below = 0;
  const parts = SERIES.filter((series) => amount(step, series)).map((series) => {
    const bottom = y(below);
    below += amount(step, series);
    return shape("rect", { class: series, ...across, y: y(below), height: bottom - y(below) });
  });
  if (place === pointed) {
    parts.push(shape("rect", { class: "pointed", x: left, width: barWidth(), height: y(0) }));
  }
  return shape("g", {}, ...parts);
}

function timeLabels() {
  const minutes = history.step_seconds / 60;
  const fits = (every) => every % minutes === 0 && (every / minutes) * barWidth() >= LABEL_WIDTH;
  const every = LABEL_MINUTES.find(fits) ?? LABEL_MINUTES.at(-1);
  return history.steps.flatMap((step, place) => {
    const local = step.start / 60 - new Date(step.start * 1000).getTimezoneOffset();
    const at = { x: LEFT + (place + 0.5) * barWidth(), y: chart.clientHeight - 4 };
    if (local % every >= minutes) return [];
    return [shape("text", { ...at, "text-anchor": "middle" }, clock(step.start))];
  });
}

function showLegend() {
  const step = history.steps[pointed];
  const span = step
    ? `${clock(step.start)}–${clock(step.start + history.step_seconds)}`
    : say("perBar", { minutes: history.step_seconds / 60 });
  const items = SERIES.map((series) => {
    const number = (step ? [step] : history.steps).reduce((sum, s) => sum + amount(s, series), 0);
    return element(
      "li",
      { class: series },
      element("i"),
      say(series),
      element("b", {}, count(number)),
    );
  });
  fill("legend", [...items, element("li", {}, span)]);
}

function point(place) {
  if (place === pointed) return;
  pointed = place;
  showChart();
}

chart.addEventListener("pointermove", (event) => {
  const across = event.clientX - chart.getBoundingClientRect().left;
  if (history) point(Math.floor((across - LEFT) / barWidth()));
});
chart.addEventListener("pointerleave", () => point(null));
chart.addEventListener("focus", () => byId("legend").setAttribute("aria-live", "polite"));
chart.addEventListener("blur", () => {
  byId("legend").removeAttribute("aria-live");
  point(null);
});
chart.addEventListener("keydown", (event) => {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!move || !history) return;
  const last = history.steps.length - 1;
  point(pointed === null ? last : Math.min(Math.max(pointed + move, 0), last));
});
new ResizeObserver(() => showChart()).observe(chart);
