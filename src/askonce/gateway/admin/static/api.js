// The token is kept for this tab alone, and sent as a header: there is no cookie to borrow.

import { notify } from "./dom.js";
import { say } from "./words.js";

const TOKEN = "askonce-token";
const PATIENCE = 40_000;

export const session = new EventTarget();
export const signedIn = () => sessionStorage.getItem(TOKEN) !== null;

export function signIn(token) {
  if (!/^[!-~]+$/.test(token)) return signOut(true);
  sessionStorage.setItem(TOKEN, token);
  session.dispatchEvent(new Event("in"));
}

export function signOut(refused) {
  sessionStorage.removeItem(TOKEN);
  session.dispatchEvent(new CustomEvent("out", { detail: refused }));
}

export async function call(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const reply = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE),
  });
  if (reply.status === 401 && token && token === sessionStorage.getItem(TOKEN)) signOut(true);
  if (!reply.ok) throw new Error((await reply.json()).error);
  return reply.status === 204 ? null : reply.json();
}

// Makes a change, says how it went, and tells whether it was made.
export async function change(path, body, done) {
  try {
    await call(path, body);
  } catch (error) {
    notify(say("failed", { why: error.message }));
    return false;
  }
  notify(done);
  session.dispatchEvent(new Event("changed"));
  return true;
}
