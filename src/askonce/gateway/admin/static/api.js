// The token is kept for this tab alone, and sent as a header: there is no cookie to borrow.

import { element, notify } from "./dom.js";
import { say } from "./words.js";

const TOKEN = "askonce-token";
const [CALL_TIMEOUT, PING_TIMEOUT] = [40_000, 2_500];
const FAILURES = { 401: "tokenRefused", 404: "entryGone", 413: "refused.too_large", 503: "noStore" };

export const session = new EventTarget();
export const announceChange = () => session.dispatchEvent(new Event("changed"));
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

// An error's message is in the page's language, except for the details of a refused input.
export async function call(path, body) {
  const reply = await send(path, body);
  if (reply.status === 204) return { entries: Number(reply.headers.get("askonce-entries")) };
  return reply.json().catch(() => Promise.reject(new Error(say("noGateway"))));
}

async function send(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const reply = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(CALL_TIMEOUT),
  }).catch(() => null);
  if (reply?.status === 401 && token && token === sessionStorage.getItem(TOKEN)) signOut(true);
  if (reply?.ok) return reply;
  const content = await reply?.json().catch(() => null);
  if (!content) throw new Error(say("noGateway"));
  const known = content.code ? `refused.${content.code}` : FAILURES[reply.status];
  throw new Error(say(known ?? "notValid", { why: content.error, detail: content.detail }));
}

// A link would not carry the token.
export async function download(path, ...notice) {
  try {
    const reply = await send(path);
    const [, name] = reply.headers.get("content-disposition").match(/filename="(.*)"/);
    const href = URL.createObjectURL(await reply.blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), CALL_TIMEOUT);
    if (notice.length) notify(...notice);
  } catch (error) {
    notify(say("failed", { why: error.message }));
  }
}

// Asks for a static file, which a slow store can't hold up.
export function gatewayAnswers() {
  const options = { method: "HEAD", signal: AbortSignal.timeout(PING_TIMEOUT) };
  return fetch("icon.svg", options).then(
    (reply) => reply.ok,
    () => false,
  );
}

// Makes a change, and tells whether it was made. `notice` gives what to show for the reply.
export async function change(path, body, notice) {
  try {
    notify(...notice(await call(path, body)));
  } catch (error) {
    notify(say("failed", { why: error.message }));
    return false;
  }
  return true;
}
