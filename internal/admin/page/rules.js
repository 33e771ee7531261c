// The list of rules. The sidecar searches and ranks them, so the page holds few however many there are.
import { findRules, turns } from "./api.js";
import { chooseRule } from "./caller.js";
import { largeChart, sparkline, sum } from "./chart.js";
import { brief, byId, el, exact, facts, fill, link, liveList, plural } from "./dom.js";

/** @typedef {Record<string, any>} Rule an entry of api/rules */

const PAGE = 25;

const takeTurn = turns();
const show = liveList(byId("rules"), (rule) => rule.name, makeRow);
let limit = PAGE, status;

/** @type {(rule: Rule) => (HTMLElement|false|undefined)[]} */
const title = (rule) => [
  el("strong", rule.name),
  rule.shadow && el("span.tag.warn", "shadow"),
  rule.ban && el("span.tag", `ban ${rule.ban}`),
  rule.after_response && el("span.tag", "after response"),
  rule.unjudged && el("span.tag.bad", "cannot be judged"),
  el("span.gist", `${rule.limits.join(", ")} ${rule.key ? `per ${rule.key.join(" and ")}` : "for all callers"} · ${rule.match ?? "every request"}`),
];

/** @type {(rule: Rule) => HTMLElement} */
const definition = (rule) => facts({
  match: rule.match ?? "every request", unless: rule.unless, key: rule.key, limit: rule.limits, overrides: rule.overrides,
  algorithm: rule.algorithm, cost: rule.cost, ban: rule.ban, after_response: rule.after_response, on_error: rule.on_error,
  file: `${rule.file}:${rule.line}`, problem: rule.unjudged,
});

/** @type {(rule: Rule) => string} */
function totals(rule) {
  const counts = Object.entries({ ...rule.verdicts, "lacked part of the key": rule.missing_keys }).filter(([, n]) => n > 0);
  return `Since start: ${counts.map(([name, n]) => `${exact(n)} ${name.replace("_", "-")}`).join(", ") || "no request has matched"}.`;
}

/** @type {(rule: Rule) => {element: HTMLElement, update: (rule: Rule) => void}} */
function makeRow(rule) {
  const name = el("div.title"), spark = el("div"), allowed = el("span.number"), denied = el("span");
  const chart = largeChart(), about = el("div"), counts = el("p.quiet");
  const element = el("details.rule", el("summary.rule-row", name, spark, allowed, denied),
    el("div.details", chart.element, about, counts, link("Look up a caller", () => chooseRule(rule.name))));
  const update = (latest) => {
    rule = latest;
    const objections = sum(rule.chart.denied) + sum(rule.chart.shadow_denied);
    fill(name, ...title(rule));
    fill(spark, sparkline(rule.chart));
    fill(allowed, brief(sum(rule.chart.allowed)));
    fill(denied, brief(objections));
    denied.className = `number ${objections === 0 ? "" : rule.shadow ? "warn" : "bad"}`;
    if (!element.open) return;
    chart.update(rule.chart, status);
    fill(about, definition(rule));
    fill(counts, totals(rule));
  };
  element.ontoggle = () => update(rule);
  return { element, update };
}

/**
 * @param {Record<string, any>} latest the answer of api/status
 * @param {boolean} [reorder] whether to move rows even under the pointer
 */
export async function showRules(latest, reorder = false) {
  status = latest;
  const isLatest = takeTurn(), filter = byId("filter").value;
  const { matched, rules } = await findRules(filter, limit);
  if (!isLatest()) return;
  show(rules, reorder);
  const part = rules.length < matched ? `${rules.length} of ` : "";
  fill(byId("rule-count"), matched ? `${part}${plural(matched, "rule")}, most denied first` : filter ? "no name has that text" : "none, so every request passes");
  byId("more").hidden = rules.length === matched;
}

/** @param {number} rows */
function search(rows) {
  limit = rows;
  showRules(status, true).catch(() => {}); // the next refresh reports an outage
}

byId("filter").oninput = () => search(PAGE);
byId("more").onclick = () => search(limit + PAGE);
