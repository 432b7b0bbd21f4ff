// Signs in, keeps the open view current, and switches the view, the language and the theme.

import { showAdvice } from "./advice.js";
import { call, gatewayAnswers, session, signedIn, signIn, signOut } from "./api.js";
import { showChart } from "./chart.js";
import { byId, on, press, write } from "./dom.js";
import { refreshEntries } from "./entries.js";
import { showFigures } from "./figures.js";
import { report } from "./health.js";
import { refreshReport } from "./report.js";
import { refreshRequests } from "./requests.js";
import { refreshReview } from "./review.js";
import { refreshTopics } from "./topics.js";
import { say, switchLanguage, translatePage } from "./words.js";

const THEME = "askonce-theme";
const POLL = 1500;
// A long period takes many reads of the store, and its bars hardly move.
const CHART_POLL_PER_MINUTE = 25;

const main = document.querySelector("main");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const running = new Set();
let view = "overview";
let minutes = 60;
let chartDue = 0;
let entriesWritten = 0;
let topicsAsked = false;

async function refreshTotals() {
  const overview = await call("stats");
  if (!signedIn()) return;
  main.hidden = byId("views").hidden = false;
  entriesWritten = overview.stats.stored;
  // A server is slow to give all its entries, so the gateway starts reading them for Topics now.
  if (!topicsAsked && /^(redis|valkey)/.test(overview.health.store)) {
    topicsAsked = true;
    call("topics?limit=1").catch(() => {});
  }
  showFigures(overview);
  report({ overview });
}

async function refreshChart() {
  if (Date.now() < chartDue) return showChart();
  const asked = minutes;
  showChart(await call(`history?minutes=${asked}`));
  if (asked === minutes) chartDue = Date.now() + minutes * CHART_POLL_PER_MINUTE;
}

const refreshGateway = async () => report({ reachable: await gatewayAnswers() });
const refreshUpstream = async () => report({ upstream: await call("upstream") });
const refreshAdvice = async () => showAdvice(await call("advice"));
const ALWAYS = [refreshGateway, refreshTotals, refreshUpstream];
const BY_VIEW = {
  overview: [refreshChart, refreshAdvice],
  topics: [],
  review: [refreshReview],
  requests: [refreshRequests],
  misses: [refreshAdvice],
  entries: [() => refreshEntries(entriesWritten)],
  report: [],
};
const WHEN_OPENED = { topics: refreshTopics, report: refreshReport };

// Each part goes at its own pace, so that a slow one delays no other. The header shows failures.
function refresh() {
  if (!signedIn() || document.hidden) return;
  for (const part of [...ALWAYS, ...BY_VIEW[view]].filter((part) => !running.has(part))) {
    running.add(part);
    part()
      .catch((error) => error.constructor === Error || reportError(error))
      .finally(() => running.delete(part));
  }
}

function showView() {
  const named = location.hash.slice(1);
  view = Object.hasOwn(BY_VIEW, named) ? named : "overview";
  for (const node of main.querySelectorAll(".view")) node.hidden = node.dataset.view !== view;
  for (const link of byId("views").children) {
    link.setAttribute("aria-current", link.hash === `#${view}` && "page");
  }
  if (signedIn()) WHEN_OPENED[view]?.();
  refresh();
}

function open() {
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = false;
  showView();
}

function close(refused) {
  main.hidden = byId("views").hidden = byId("sign-out").hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  byId("sign-in").hidden = false;
  byId("refused").hidden = !refused;
  write("connection", "");
  byId("token").focus();
}

// The token leaves the address at once, so that a copied link or a screenshot does not hold it.
function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  history.replaceState(null, "", location.pathname);
  signIn(token);
  return true;
}

function choosePeriod(chosen) {
  [minutes, chartDue] = [chosen, 0];
  press("periods", (button) => Number(button.dataset.minutes) === chosen);
}

const theme = () => localStorage.getItem(THEME) ?? (systemIsDark.matches ? "dark" : "light");
const otherTheme = () => (theme() === "dark" ? "light" : "dark");

function dress() {
  translatePage();
  document.documentElement.dataset.theme = theme();
  write("theme", say(otherTheme()));
  write("language", say("otherLanguage"));
}

on("language", "click", () => {
  switchLanguage();
  dress();
  session.dispatchEvent(new Event("redraw"));
  refresh();
});
on("theme", "click", () => {
  localStorage.setItem(THEME, otherTheme());
  dress();
});
on("periods", "click", ({ target }) => {
  if (target.dataset.minutes) choosePeriod(Number(target.dataset.minutes));
  refresh();
});
on("sign-in", "submit", (event) => {
  event.preventDefault();
  signIn(byId("token").value.trim());
  event.target.reset();
});
on("sign-out", "click", () => {
  signOut(false);
  location.reload(); // drops the questions that the page holds
});
session.addEventListener("in", open);
session.addEventListener("out", ({ detail }) => close(detail));
systemIsDark.addEventListener("change", dress);
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", () => {
  takeTokenFromLink();
  showView();
});
setInterval(refresh, POLL);

dress();
choosePeriod(minutes);
if (!takeTokenFromLink()) {
  if (signedIn()) open();
  else close(false);
}
