// The top of the page: what is wrong, what to do about it, and the traffic.
import { largeChart, sum } from "./chart.js";
import { brief, byId, clock, el, exact, fill, plural, span } from "./dom.js";

/** @typedef {Record<string, any>} Status the answer of api/status */

const RATE_STEPS = 5;
const STORES = { redis: "Redis", sentinel: "Redis (Sentinel)", cluster: "Redis Cluster" };

const traffic = largeChart();
byId("traffic-chart").append(traffic.element);

/** Spells the time since a moment, by the sidecar's clock. @type {(status: Status, time: string) => string} */
const since = (status, time) => span((Date.parse(status.now) - Date.parse(time)) / 1000);

/** @type {(tone: string, title: string, text: string, detail?: string) => HTMLElement} */
const notice = (tone, title, text, detail) => el(`div.notice.${tone}`, el("strong", title), text, detail && el("pre", detail));

/** @type {(status: Status) => HTMLElement[]} */
function chips(status) {
  const { store, reload } = status;
  const redis = store.kind === "embedded"
    ? el("li", "No Redis: counting alone")
    : el(store.up ? "li.good" : "li.bad", `${STORES[store.kind]} is ${store.up ? "up" : "down"}`);
  redis.title = (store.nodes ?? []).map((node) => node.address).join("\n");
  return [
    status.silent ? el("li.warn", "No Checks") : el("li.good", "Checks are arriving"),
    redis,
    reload.error ? el("li.bad", "Reload failed") : el("li.good", `${plural(status.rules, "rule")}, loaded ${since(status, reload.loaded_at)} ago`),
  ];
}

/** @type {(status: Status) => (HTMLElement|false|undefined)[]} */
function notices(status) {
  const { store, reload, unjudged = [], issuers = [] } = status;
  const down = (store.nodes ?? []).filter((node) => node.problem);
  const unlisted = status.unjudged_rules - unjudged.length;
  return [
    !store.up && notice("bad", "Redis is down.", "Each rule follows its on_error. By default it counts in this sidecar alone, so each sidecar admits up to the limit.",
      down.map((node) => `${node.address}: ${node.problem} (since ${clock(node.since)})`).join("\n")),
    reload.error && notice("bad", "The rules were not reloaded.", "The last good rules are still in force. Mend this, and the files load by themselves:", reload.error),
    status.silent && notice("warn", status.last_check ? `No Check has arrived for ${since(status, status.last_check)}.` : "No Check has arrived since this sidecar started.",
      "If there is traffic, this sidecar is limiting none of it. See that the proxy has the ext_authz filter, and that its cluster reaches the --listen address. A proxy that fails open shows no error."),
    status.reports_missing && notice("warn", "The access log is not wired.", `Rules with after_response are charging, but no report arrives, so no charge is corrected. ${status.reports_missing}`),
    unjudged.length > 0 && notice("warn", `${plural(status.unjudged_rules, "rule")} cannot be judged.`, "Such requests pass uncounted, or get 503 under on_error: deny.",
      unjudged.map((u) => `${u.rule}: ${u.reason}`).join("\n") + (unlisted > 0 ? `\nand ${exact(unlisted)} more` : "")),
    ...issuers.filter((issuer) => issuer.last_error).map((issuer) => notice(issuer.loaded ? "warn" : "bad", `The JWT keys of ${issuer.issuer} did not load.`,
      issuer.loaded ? "The last good keys are still in use." : "Its tokens cannot be verified.", issuer.last_error)),
  ];
}

/** @type {(status: Status) => (HTMLElement|false)[]} */
function figures(status) {
  const { allowed, denied } = status.chart, all = sum(allowed) + sum(denied);
  const figure = (spec, name, value, unit) => el(spec, el("dt", name), el("dd", value, el("span.quiet", ` ${unit}`)));
  const rate = (counts) => brief(sum(counts?.slice(-RATE_STEPS)) / (RATE_STEPS * status.step_seconds));
  return [
    figure("div.allowed", "Allowed now", rate(allowed), "/s"),
    figure("div.denied", "Denied now", rate(denied), "/s"),
    figure("div", "Denied in 5 minutes", all ? `${brief((100 * sum(denied)) / all)}%` : "0%", `of ${brief(all)}`),
    status.fallbacks > 0 && figure("div", "Decided without Redis", brief(status.fallbacks), "since start"),
    status.store.evictions > 0 && figure("div", "Counters evicted", brief(status.store.evictions), "since start"),
  ];
}

/** @param {Status} status */
export function showHealth(status) {
  const problems = notices(status).filter(Boolean);
  document.title = `${problems.length ? "⚠ " : ""}extauthz · ${status.host}`;
  fill(byId("identity"), status.host, ` · ${status.version}`, ` · up ${since(status, status.started)}`);
  fill(byId("chips"), ...chips(status));
  fill(byId("notices"), ...problems);
  fill(byId("figures"), ...figures(status));
  traffic.update(status.chart, status);
}
