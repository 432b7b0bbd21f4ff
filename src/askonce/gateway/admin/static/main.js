// Signs in, keeps the figures current, and switches the language and the theme.

import { call, session, signedIn, signIn, signOut } from "./api.js";
import { showChart } from "./chart.js";
import { byId, write } from "./dom.js";
import { listEntries, showEntries } from "./entries.js";
import { showFigures } from "./figures.js";
import { hitsWanted, showHits, showMoreHits } from "./hits.js";
import { say, switchLanguage, translatePage } from "./words.js";

const THEME = "askonce-theme";
const POLL = 2000;
// A long period takes many reads of the store, and its bars hardly move.
const CHART_POLL_PER_MINUTE = 30;

const main = document.querySelector("main");
const periods = [...byId("periods").children];
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let minutes = 60;
let chartDue = 0;
let round = 0;
let timer;

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  if (!signedIn()) return;
  const [overview, history, hits] = (
    await Promise.allSettled([
      call("stats"),
      Date.now() >= chartDue ? call(`history?minutes=${minutes}`) : null,
      call(`hits?limit=${hitsWanted()}`),
    ])
  ).map((outcome) => outcome.value);
  if (mine !== round || !signedIn()) return;
  timer = setTimeout(() => document.hidden || refresh(), POLL);
  showConnection(overview);
  if (overview) showFigures(overview);
  if (history) chartDue = Date.now() + minutes * CHART_POLL_PER_MINUTE;
  showChart(history ?? undefined);
  if (hits) showHits(hits);
}

function showConnection(overview) {
  const state = !overview ? "unreachable" : overview.stats.store_ok ? "live" : "storeAway";
  write("connection", say(state), state === "live" ? "" : "bad");
  main.classList.toggle("stale", !overview);
  if (overview) main.hidden = false;
}

function open() {
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = false;
  refresh();
  listEntries();
}

function close(refused) {
  main.hidden = byId("sign-out").hidden = true;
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
  for (const button of periods) {
    button.setAttribute("aria-pressed", Number(button.dataset.minutes) === chosen);
  }
}

const theme = () => localStorage.getItem(THEME) ?? (systemIsDark.matches ? "dark" : "light");
const otherTheme = () => (theme() === "dark" ? "light" : "dark");

function dress() {
  translatePage();
  document.documentElement.dataset.theme = theme();
  write("theme", say(otherTheme()));
  write("language", say("otherLanguage"));
}

function on(id, event, handle) {
  byId(id).addEventListener(event, handle);
}

on("language", "click", () => {
  switchLanguage();
  dress();
  showEntries();
  refresh();
});
on("theme", "click", () => {
  localStorage.setItem(THEME, otherTheme());
  dress();
});
on("periods", "click", ({ target }) => {
  if (periods.includes(target)) choosePeriod(Number(target.dataset.minutes));
  refresh();
});
on("more-hits", "click", () => {
  showMoreHits();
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
session.addEventListener("changed", refresh);
systemIsDark.addEventListener("change", dress);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", takeTokenFromLink);

dress();
choosePeriod(minutes);
if (!takeTokenFromLink()) {
  if (signedIn()) open();
  else close(false);
}
