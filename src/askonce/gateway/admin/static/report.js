// Traffic, money and wrong hits, by day and namespace.

import { call, download, session } from "./api.js";
import { byId, element, on, press, write } from "./dom.js";
import { interval, outlook, standing } from "./rates.js";
import { count, money, percent, say, sentences } from "./words.js";

const COLUMNS = ["dayColumn", "namespace", "requests", "hits", "moneySaved", "byJudge", "byReview"];
const MOST_ROWS = 1000;

let days = 30;
let report = null;

export async function refreshReport() {
  const asked = days;
  try {
    const result = await call(`report?days=${asked}`);
    if (asked === days) draw((report = result));
  } catch (error) {
    write("report-note", say("failed", { why: error.message }));
  }
}

function draw({ rows, total }) {
  const cut = rows.length > MOST_ROWS;
  write("report-note", say(rows.length ? (cut ? "reportCut" : "reportNote") : "noTraffic"));
  byId("report").hidden = rows.length === 0;
  const names = COLUMNS.map((name) => element("th", { scope: "col" }, say(name)));
  byId("report").replaceChildren(
    element("thead", {}, element("tr", {}, ...names)),
    element("tbody", {}, ...[total, ...rows.slice(0, MOST_ROWS)].map(row)),
  );
}

function row(figures) {
  const { day, namespace, requests, hits, shadow_requests: unserved, money_saved: saved } = figures;
  const live = requests - unserved;
  const forecast = { hits: count(figures.shadow_hits), requests: count(unserved) };
  const cells = [
    [day || say("total")],
    [element("bdi", {}, namespace || (day ? "–" : say("allRequests")))],
    [count(requests)],
    [live > 0 ? `${count(hits)} (${percent(hits / live)})` : "–", note(unserved && say("shadowHits", forecast))],
    [saved === null ? say("noPrices") : money(saved, report.currency)],
    rate(figures.by_judge),
    rate(figures.by_review),
  ];
  const labelled = (cell, at) =>
    element("td", { "data-name": say(COLUMNS[at]) }, element("div", {}, ...cell));
  return element("tr", {}, ...cells.map(labelled));
}

const note = (text) => (text ? element("p", { class: "note" }, text) : "");

function rate(given) {
  if (given.share === null) return ["–"];
  const share = `${percent(given.share)} (${count(given.wrong)}/${count(given.verdicts)}) `;
  return [share, standing(given), note(sentences(interval(given), outlook(given)))];
}

function choose(chosen) {
  days = chosen;
  press("report-days", (choice) => Number(choice.dataset.days) === days);
}

on("report-days", "click", ({ target }) => {
  if (target.dataset.days) choose(Number(target.dataset.days));
  refreshReport();
});
on("report-csv", "click", () => download(`report.csv?days=${days}`));
choose(days);
session.addEventListener("redraw", () => report && draw(report));
