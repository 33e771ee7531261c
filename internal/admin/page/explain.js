// Explaining a request: the rules that have a say in it, then those that nearly did.
import { call, turns } from "./api.js";
import { chooseRule } from "./caller.js";
import { byId, el, facts, link, plural } from "./dom.js";

/** @typedef {Record<string, any>} Rule an entry of the report's rules */

const SHOWN = 10;
const OUTCOMES = {
  applies: ["span.tag.good", "applies"], exempt: ["span.tag", "exempt"], no_match: ["span.tag", "no match"],
  invalid: ["span.tag.bad", "invalid"], unjudged: ["span.tag.warn", "cannot be judged"],
};

const takeTurn = turns();

/** @type {(values: string[]) => string} */
const quoted = (values) => values.map((value) => `“${value}”`).join(", ");

/** @type {(rule: Rule, charge: Record<string, any>) => HTMLElement} */
function chargeFacts(rule, { key, id, limits, cost }) {
  const list = facts({
    key: key?.map((value, i) => `${rule.definition.key[i]} is ${value ? quoted([value]) : "missing, so the counter is shared"}`),
    limit: limits?.join(", ") || "unlimited", override: rule.overrides, cost: cost !== 1 && String(cost),
  });
  list.append(el("dt", "id"), el("dd", `${id} `, link("Look up", () => chooseRule(rule.name, id))));
  return list;
}

/** @type {(rule: Rule) => HTMLElement} */
function ruleBlock(rule) {
  const { name, outcome, definition, reason, failed, charges = [] } = rule;
  return el("div",
    el("p", el("strong", name), el(...OUTCOMES[outcome]), failed?.near_miss && el("span.tag.warn", "near miss"), definition.shadow && el("span.tag.warn", "shadow")),
    el("p.quiet", reason, failed && `It wants ${failed.attribute}: ${failed.condition}. The request has ${failed.seen?.length ? quoted(failed.seen) : "none"}.`),
    ...charges.map((charge) => chargeFacts(rule, charge)));
}

/**
 * Shows the first few rules, and a link that adds more.
 * @param {Rule[]} rules
 * @param {number} count how many to show now
 * @returns {HTMLElement[]}
 */
function some(rules, count) {
  const rest = rules.slice(count);
  const more = el("p", link(`${plural(rest.length, "more rule")}…`, () => more.replaceWith(...some(rest, 5 * SHOWN))));
  return [...rules.slice(0, count).map(ruleBlock), ...(rest.length ? [more] : [])];
}

/** @type {(report: Record<string, any>) => HTMLElement} */
function describe({ request, rules, answer, notes = [] }) {
  const rank = (rule) => (rule.name === answer.rule ? 0 : rule.outcome !== "no_match" ? 1 : rule.failed?.near_miss ? 2 : 3);
  const ranked = rules.toSorted((a, b) => rank(a) - rank(b));
  const verdict = answer.rule ? el("span.tag.bad", `${answer.status} by ${answer.rule}`) : el("span.tag.good", "allowed");
  return el("div.result",
    el("p", el("code", `${request.method} ${request.host}${request.path}`, request.ip && ` from ${request.ip}`)),
    el("p.quiet", "From a caller that has spent nothing:", verdict, ranked.every((rule) => rank(rule) > 1) && " No rule matches."),
    ...notes.map((note) => el("p.quiet", note)),
    ...some(ranked, Math.min(SHOWN, ranked.filter((rule) => rank(rule) < 3).length)));
}

byId("explain-form").onsubmit = async () => {
  const isLatest = takeTurn(), value = (name) => byId(`explain-${name}`).value;
  const input = {
    method: value("method").trim(), url: value("url").trim(), ip: value("ip").trim(), body: value("body"),
    headers: value("headers").split("\n").map((line) => line.trim()).filter(Boolean),
  };
  const result = await call("explain", input).then(describe, (error) => el("div.result", el("p.error", error.message)));
  if (isLatest()) byId("explain-result").replaceChildren(result);
};
