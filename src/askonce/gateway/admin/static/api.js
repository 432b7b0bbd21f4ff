// The token is kept for this tab alone, and sent as a header: there is no cookie to borrow.

import { notify } from "./dom.js";
import { say } from "./words.js";

const TOKEN = "askonce-token";
const [CALL_TIMEOUT, PING_TIMEOUT] = [40_000, 2_500];
const FAILURES = { 401: "tokenRefused", 404: "entryGone", 503: "noStore" };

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

// An error's message is in the page's language, except for the details of a refused input.
export async function call(path, body) {
  const token = sessionStorage.getItem(TOKEN);
  const reply = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(CALL_TIMEOUT),
  }).catch(() => null);
  if (reply?.status === 401 && token && token === sessionStorage.getItem(TOKEN)) signOut(true);
  if (reply?.status === 204) return null;
  const content = await reply?.json().catch(() => null);
  if (!content) throw new Error(say("noGateway"));
  if (reply.ok) return content;
  throw new Error(FAILURES[reply.status] ? say(FAILURES[reply.status]) : content.error);
}

// Asks for a static file, which a slow store can't hold up.
export function gatewayAnswers() {
  const options = { method: "HEAD", signal: AbortSignal.timeout(PING_TIMEOUT) };
  return fetch("icon.svg", options).then(
    (reply) => reply.ok,
    () => false,
  );
}

// Makes a change, shows `notice` or the failure, and tells whether the change was made.
export async function change(path, body, ...notice) {
  try {
    await call(path, body);
  } catch (error) {
    notify(say("failed", { why: error.message }));
    return false;
  }
  notify(...notice);
  return true;
}
