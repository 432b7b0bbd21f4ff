// Deals sampled hits one at a time, to be marked right or wrong with one key.

import { call, session } from "./api.js";
import { byId, element, fill, notify, on, userText, write } from "./dom.js";
import { openEntry } from "./entry.js";
import { reviewCard } from "./rates.js";
import { line, marked } from "./requests.js";
import { count, instant, quoted, say } from "./words.js";

const KEYS = { KeyR: "review-right", KeyW: "review-wrong", KeyU: "review-undo" };

const judged = []; // in this tab, the latest last
let dealt = null;
let busy = false;

// The hit that is being read stays until it has its verdict.
export async function refreshReview(anew = false) {
  if (busy || (dealt?.hits.length && !anew)) return;
  const result = await call("review");
  if (!busy) show(result);
}

function show(result) {
  dealt = result;
  const [hit] = dealt.hits;
  fill("review-rate", reviewCard(dealt.rate));
  byId("review-hit").hidden = !hit;
  byId("no-review").hidden = Boolean(hit);
  byId("review-undo").hidden = judged.length === 0;
  write("review-waiting", hit ? say("waiting", { waiting: count(dealt.waiting) }) : "");
  if (!hit) return;
  const terms = [
    instant(hit.at),
    hit.namespace && say("inNamespace", { name: quoted(hit.namespace) }),
    hit.curated && say("approved"),
    hit.verified && say("verified"),
    hit.shadow && say("shadowMode"),
  ];
  fill("review-terms", terms.filter(Boolean).map((text) => element("bdi", {}, text)));
  fill("review-pair", [
    ...line("asked", marked(hit.asked), { class: "asked" }),
    ...line("matched", marked(hit.matched)),
    element("dt", {}, say("answer")),
    userText("dd", { class: "text", tabindex: 0 }, hit.answer),
  ]);
}

async function judge(hit, wrong) {
  if (busy || !hit) return;
  busy = true;
  try {
    const result = await call("verdict", { id: hit.id, wrong });
    if (wrong === null) {
      judged.pop();
      result.hits = [hit, ...result.hits.filter(({ id }) => id !== hit.id)];
    } else judged.push(hit);
    show(result);
  } catch (error) {
    notify(say("failed", { why: error.message }));
    if (wrong === null) judged.pop();
    dealt.hits = []; // the next poll deals anew
  } finally {
    busy = false;
  }
}

on("review-right", "click", () => judge(dealt.hits[0], false));
on("review-wrong", "click", () => judge(dealt.hits[0], true));
on("review-undo", "click", () => judge(judged.at(-1), null));
on("review-open", "click", () => openEntry(dealt.hits[0].entry));
// By the key's place as well as its letter, as a Chinese input method gives no letter.
document.addEventListener("keydown", (event) => {
  const id = KEYS[`Key${event.key.toUpperCase()}`] ?? (event.key === "Process" && KEYS[event.code]);
  const plain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
  if (id && plain && byId(id).checkVisibility() && !document.querySelector("dialog[open]")) {
    byId(id).click();
  }
});
session.addEventListener("redraw", () => dealt && show(dealt));
