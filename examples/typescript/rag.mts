// A RAG pipeline behind askonce's HTTP API. It needs Node 22.18 or newer, and no package.
//
//     askonce serve &
//     node examples/typescript/rag.mts
//
// `retrieve` counts shared words, and `generate` quotes a paragraph: put your own calls there.

import { readFileSync } from "node:fs";

const url = process.env.CACHE_URL ?? "http://127.0.0.1:8787";
const key = process.env.CACHE_KEY ?? "typescript-example";

type Passage = { id: string; text: string };
type Found<T> = { hit: boolean; value: T; tier: string | null; ticket: string };
type Computed<T> = { value: T; tags?: string[] };

async function call<T>(name: string, body: object): Promise<T> {
  const reply = await fetch(`${url}/askonce/v1/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!reply.ok) throw new Error(`askonce ${name}: ${reply.status} ${await reply.text()}`);
  return (await reply.json()) as T;
}

/** The cached value, or else the computed one. A cache that is down only costs a computation. */
async function cached<T>(lookup: object, compute: () => Promise<Computed<T>>) {
  const found = await call<Found<T>>("lookup", lookup).catch(console.error);
  if (found?.hit) return { value: found.value, source: found.tier };
  let computed: Computed<T>;
  try {
    computed = await compute();
  } catch (error) {
    // Others may be waiting for this computation, and the cache may have a value to fall back on.
    const held = found && (await call<Found<T>>("abandon", { ticket: found.ticket }).catch(console.error));
    if (held?.hit) return { value: held.value, source: held.tier };
    throw error;
  }
  if (found) await call("store", { ticket: found.ticket, ...computed }).catch(console.error);
  return { value: computed.value, source: "computed" };
}

const helpCentre = readFileSync(new URL("../help_centre.md", import.meta.url), "utf8");
const passages: Passage[] = [...helpCentre.matchAll(/^## (.+)\r?\n(.+)/gm)].map(
  ([, id, text]) => ({ id, text }),
);
const calls = { retrievals: 0, answers: 0 };

async function retrieve(question: string): Promise<Passage[]> {
  calls.retrievals += 1;
  const words = question.toLowerCase().match(/[a-z]{5,}/g) ?? [];
  const score = ({ text }: Passage) => words.filter((w) => text.toLowerCase().includes(w)).length;
  return passages.toSorted((a, b) => score(b) - score(a)).slice(0, 1);
}

async function generate(question: string, context: Passage[]): Promise<string> {
  calls.answers += 1;
  return context[0].text;
}

function answer(question: string) {
  // The scope holds all else that shapes the answer: the prompt, the model, the user's rights.
  return cached({ question, scope: { prompt: "help-centre-1" } }, async () => {
    // A retrieval is tagged with its documents' ids by itself.
    const lookup = { question, kind: "retrieval", scope: { top: 1 } };
    const context = await cached(lookup, async () => ({ value: await retrieve(question) }));
    const tags = context.value.map((passage) => passage.id);
    return { value: await generate(question, context.value), tags };
  });
}

async function report(title: string, questions: string[]) {
  console.log(`\n${title}`);
  calls.retrievals = calls.answers = 0;
  for (const question of questions) {
    const { value, source } = await answer(question);
    console.log(`  ${source?.padEnd(10)} ${question}\n             ${value}`);
  }
  console.log(`  ran ${calls.retrievals} retrievals and ${calls.answers} answers`);
}

const questions = ["How long does a refund take?", "How do I reset my password?", "How do I descale my kettle?"];
await report("First visitors", questions);
await report("The same questions in other words", [
  "how long does a refund take",
  "How can I reset my password?",
  "Hi, how do I descale my kettle?",
]);

for (const passage of passages) passage.text = passage.text.replace("an hour", "two hours");
await call("invalidate", { tag: "descaling" });
await report("After editing the paragraph on descaling", questions);
