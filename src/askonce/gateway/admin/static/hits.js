// Recent semantic hits, each with a button to mark it wrong.

import { change } from "./api.js";
import { byId, element } from "./dom.js";
import { count, moment, say } from "./words.js";

const [FIRST_SHOWN, MOST_SHOWN] = [8, 200];

const list = byId("hits");
let shown = FIRST_SHOWN;
let drawn = "";

// One more than is shown tells whether there are more.
export const hitsWanted = () => Math.min(shown + 1, MOST_SHOWN);

// A row that moved under the pointer, or lost the focus, would get the wrong hit marked.
function inUse() {
  const pointed = matchMedia("(hover: hover)").matches && list.matches(":hover");
  return pointed || list.querySelector(":focus-visible") !== null;
}

export function showHits({ hits }) {
  const state = JSON.stringify([say("wrong"), hits.slice(0, shown)]);
  if (state === drawn || inUse()) return;
  drawn = state;
  list.replaceChildren(...hits.slice(0, shown).map(row));
  byId("no-hits").hidden = hits.length > 0;
  byId("more-hits").hidden = hits.length <= shown;
}

export function showMoreHits() {
  shown = Math.min(shown * 3, MOST_SHOWN);
}

function question(label, stretches) {
  const parts = stretches.map(({ text, differs }) => (differs ? element("mark", {}, text) : text));
  return [element("dt", {}, say(label)), element("dd", { dir: "auto" }, ...parts)];
}

function row(hit, place) {
  const value = count(hit.confidence, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  const id = `hit-${place}`;
  const button = element("button", { type: "button", "aria-describedby": id, click }, say("wrong"));
  const item = element(
    "li",
    {},
    element(
      "dl",
      { class: "pair", id },
      ...question("asked", hit.asked),
      ...question("matched", hit.matched),
    ),
    element("span", { class: "aside" }, `${moment(hit.at)}\n${say("confidence", { value })}`),
    button,
  );

  function strike() {
    item.className = "struck";
    button.className = "danger";
    button.textContent = say("markedWrong");
    button.setAttribute("aria-disabled", "true");
  }

  async function click() {
    if (hit.marked_wrong) return;
    hit.marked_wrong = true;
    if (await change("wrong", { ticket: hit.ticket }, say("corrected"))) strike();
    else hit.marked_wrong = false;
  }

  if (hit.marked_wrong) strike();
  return item;
}
