// The state of the gateway, the store and the upstream: in the header, and in the health card.

import { signedIn } from "./api.js";
import { fill, write } from "./dom.js";
import { fact, sum } from "./figures.js";
import { count, say } from "./words.js";

const known = { reachable: true, overview: null, upstream: { state: "unknown" } };
const DOWN = ["unreachable", "failing", "hanging", "rate_limited"];

// Takes the latest of any of the three.
export function report(news) {
  const { reachable, overview, upstream } = Object.assign(known, news);
  if (!signedIn() || (reachable && !overview)) return;
  const [state, tone] = worstState(reachable, overview, upstream);
  const form = state === "upstreamDown" && overview.only_shadow ? "shadow" : "long";
  write("connection", say(tone === "bad" ? `${state}.${form}` : "live"), tone === "bad" ? "bad" : "");
  write("health-state", say(state), `badge ${tone}`);
  document.querySelector("main").classList.toggle("stale", !reachable);
  if (overview) showDetails(overview, upstream);
}

function worstState(reachable, overview, upstream) {
  if (!reachable) return ["gatewayDown", "bad"];
  const { stats, health } = overview;
  if (!stats.store_ok || health.milliseconds === null) return ["storeDown", "bad"];
  if (DOWN.includes(upstream.state)) return ["upstreamDown", "bad"];
  const troubled =
    sum(health.recent_errors) > 0 || health.encoder === "failed" || upstream.state === "degraded";
  return troubled ? ["degraded", "warn"] : ["healthy", "good"];
}

function showDetails({ stats, health }, upstream) {
  const answers = health.milliseconds !== null;
  const unit = { style: "unit", unit: "millisecond", maximumSignificantDigits: 2 };
  const speed = answers ? count(health.milliseconds, unit) : say("noAnswer");
  const detailed = (name, counts) =>
    fact(say(name), count(sum(counts)), {
      title: Object.entries(counts)
        .map((pair) => pair.join(": "))
        .join("\n"),
    });
  fill("health", [
    ...(upstream.upstreams ?? [upstream]).map(({ host = "", state }) =>
      fact(`${say("upstream")} ${host}`.trim(), say(`upstream.${state}`)),
    ),
    fact(say("store"), `${health.store} · ${speed}`),
    fact(say("encoder"), say(`encoder.${health.encoder}`)),
    fact(say("stored"), count(stats.stored)),
    detailed("skipped", stats.skipped),
    ...(answers ? [detailed("recentErrors", health.recent_errors)] : []),
    detailed("errors", stats.errors),
  ]);
}
