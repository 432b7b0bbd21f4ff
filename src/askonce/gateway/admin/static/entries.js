// Searching the entries, invalidating them, and erasing one user's data.

import { announceChange, call, change, session } from "./api.js";
import { button, byId, confirmed, element, on, userText, write } from "./dom.js";
import { counted, invalidateEntry, openEntry, terms } from "./entry.js";
import { SteadyList } from "./list.js";
import { count, quoted, say, sentences } from "./words.js";

const [FIRST_LOOK, USUAL, LONGEST] = [0.3, 2, 30];
const PAGE = 20;
// A search reads every entry, so only a store this small is searched again without being asked.
const SMALL_STORE = 2000;

const list = new SteadyList("entry-rows", "newer-entries", row);
// The rows that were invalidated here. A list that was fetched earlier may still hold them.
const struck = new Set();
let query = { text: "", seconds: FIRST_LOOK };
let found = null;
let searches = 0;
let searchedAt = null; // how many entries had been written by then

export async function refreshEntries(written) {
  const cheap = found?.complete && found.scanned < SMALL_STORE && list.items.length <= PAGE;
  if (found && !(cheap && written !== searchedAt)) return;
  searchedAt = written;
  await search({}, (entries) => list.offer(entries));
}

async function search(page, use) {
  const mine = ++searches;
  try {
    const result = await call("search", { ...query, ...page, limit: PAGE });
    if (mine !== searches) return;
    found = result;
    use(result.entries);
    showCount();
  } catch (error) {
    if (mine === searches) write("found", say("failed", { why: error.message }));
  }
}

function searchAnew(changes = {}) {
  query = { ...query, ...changes };
  write("found", say("searching"));
  byId("search-longer").hidden = true;
  search({}, (entries) => list.show(entries));
}

function showCount() {
  if (!found) return;
  const { matched, scanned, complete, next } = found;
  const numbers = { matched: count(matched), scanned: count(scanned) };
  const notes = [matched ? "found" : "foundNothing", ...(complete ? [] : ["cutShort"])];
  write("found", sentences(...notes.map((note) => say(note, numbers))));
  byId("search-longer").hidden = complete || query.seconds === LONGEST;
  byId("more-entries").hidden = !next;
}

// An invalidated row keeps its place, so that no other row slides under the pointer.
function row(entry) {
  const name = `${entry.id} ${entry.created}`;
  const strike = button("", invalidate, { class: "mark" });
  const node = element(
    "li",
    {},
    element(
      "div",
      {},
      userText("p", { class: "preview question" }, entry.question || say("noText")),
      userText("p", { class: "preview" }, entry.answer),
      element("div", { class: "terms" }, ...terms(entry)),
    ),
    element("div", { class: "actions" }, button(say("open"), () => openEntry(entry.id)), strike),
  );

  function draw() {
    node.classList.toggle("struck", struck.has(name));
    strike.textContent = say(struck.has(name) ? "struck" : "invalidate");
    strike.setAttribute("aria-disabled", struck.has(name));
  }

  async function invalidate() {
    if (struck.has(name)) return;
    struck.add(name);
    if (await invalidateEntry(entry)) await strikeTheGone(entry);
    else struck.delete(name);
    list.redrawRows();
  }

  node.addEventListener("redraw", draw);
  draw();
  return node;
}

// Other rows with the same answer may have gone too.
async function strikeTheGone({ scope, answer }) {
  const alike = list.items.filter((each) => each.scope === scope && each.answer === answer);
  for (const { id, created } of alike.filter((each) => !struck.has(`${each.id} ${each.created}`))) {
    await call(`entry?id=${id}`).catch(() => struck.add(`${id} ${created}`));
  }
}

async function invalidateMany(what, question, action, done) {
  if ((await confirmed(question, action)) && (await change("invalidate", what, done))) {
    announceChange();
  }
}

on("search", "submit", (event) => {
  event.preventDefault();
  searchAnew({ text: byId("search-text").value, seconds: USUAL });
});
on("search-longer", "click", () => searchAnew({ seconds: LONGEST }));
on("more-entries", "click", () =>
  search({ after: found.next }, (entries) => list.show([...list.items, ...entries])),
);
on("clear", "click", () =>
  invalidateMany({ everything: true }, say("clearQuestion"), say("invalidate"), counted("cleared")),
);
on("erase", "submit", (event) => {
  event.preventDefault();
  const [kind, value] = [byId("erase-kind").value, byId("erase-name").value.trim()];
  const names = { kind: say(kind), name: quoted(value) };
  const done = (reply) => counted(reply.entries ? "erased" : "erasedNothing", names)(reply);
  invalidateMany({ [kind]: value }, say("eraseQuestion", names), say("erase"), done);
});
session.addEventListener("changed", () => found && searchAnew());
session.addEventListener("redraw", showCount);
