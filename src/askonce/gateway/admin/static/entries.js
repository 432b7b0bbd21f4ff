// Searching the entries, and invalidating them. A search reads the store, so it is never polled.

import { call, change } from "./api.js";
import { byId, confirmed, element, write } from "./dom.js";
import { count, moment, say } from "./words.js";

const [FIRST_LOOK, USUAL, LONGEST] = [0.3, 2, 30];
const SHOWN = 10;

let found = null;
let searches = 0;

export const listEntries = () => search(FIRST_LOOK);

async function search(seconds = USUAL) {
  const mine = ++searches;
  write("found", say("searching"));
  byId("search-longer").hidden = true;
  try {
    const result = await call("search", { text: byId("search-text").value, limit: SHOWN, seconds });
    if (mine !== searches) return;
    found = { ...result, seconds };
    showEntries();
  } catch (error) {
    if (mine === searches) write("found", say("failed", { why: error.message }));
  }
}

export function showEntries() {
  if (!found) return;
  const { entries, matched, scanned, complete, seconds } = found;
  const numbers = {
    shown: count(entries.length),
    matched: count(matched),
    scanned: count(scanned),
  };
  const notes = [matched ? "found" : "foundNothing", ...(complete ? [] : ["cutShort"])];
  write("found", notes.map((note) => say(note, numbers)).join(" "));
  byId("search-longer").hidden = complete || seconds === LONGEST;
  byId("entries").replaceChildren(...entries.map(row));
}

function row(entry) {
  const lifetime = say("lifetime", {
    created: moment(entry.created),
    expires: moment(entry.expires),
  });
  const terms = [entry.model || entry.kind, lifetime].map((text) => element("span", {}, text));
  const id = `entry-${entry.id}`;
  const details = element(
    "details",
    {},
    element(
      "summary",
      { id },
      entry.question || say("noText"),
      element("span", { class: "note" }, entry.answer),
    ),
    element("p", { dir: "auto" }, entry.answer),
    element("p", { class: "note" }, entry.id),
  );
  const click = () => invalidate({ entry: entry.id });
  return element(
    "li",
    {},
    element(
      "div",
      {},
      details,
      element("div", { class: "terms" }, ...terms, ...entry.tags.map(tagButton)),
    ),
    element("button", { type: "button", "aria-describedby": id, click }, say("invalidate")),
  );
}

function tagButton(tag) {
  const action = say("invalidateTag", { tag });
  const click = () => invalidate({ tag }, say("confirm", { action }));
  return element(
    "button",
    { class: "tag", type: "button", title: action, "aria-label": action, click },
    tag,
  );
}

async function invalidate(what, question) {
  if (question && !(await confirmed(question))) return;
  if (!(await change("invalidate", what, say("invalidated")))) return;
  await search(found?.seconds);
  // The button that had the focus may be gone.
  if (document.activeElement === document.body) byId("search-text").focus({ preventScroll: true });
}

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
byId("search-longer").addEventListener("click", () => search(LONGEST));
byId("clear").addEventListener("click", () =>
  invalidate({ everything: true }, say("clearQuestion")),
);
