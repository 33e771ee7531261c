// Looking up a caller. Reset, unban and ban act on the caller that is shown, and editing the form takes them away.
import { call, findRules, turns } from "./api.js";
import { bar, byId, clock, el, exact, fill, span } from "./dom.js";

/** @typedef {{rule: string, key?: string[], id?: string, window?: string, for?: string}} Target */

const SUGGESTIONS = 20;
const DONE = { reset: "Reset.", unban: "The ban is lifted.", ban: "Banned." };

const takeRuleTurn = turns(), takeCallTurn = turns();
const rule = byId("caller-rule"), id = byId("caller-id"), windowInput = byId("caller-window");
const keyInputs = () => [...byId("caller-key").querySelectorAll("input")];
/** @type {Target|undefined} */
let shown;
/** Settles once the form has the fields of the rule named in it. */
let shaped = Promise.resolve();

/** Suggests names, and gives the form a field for each part of the named rule's key. */
async function shapeForm() {
  const isLatest = takeRuleTurn();
  const { rules } = await findRules(rule.value, SUGGESTIONS).catch(() => ({ rules: [] }));
  if (!isLatest()) return;
  fill(byId("rule-names"), ...rules.map(({ name }) => el("option", name)));
  const named = rules.find(({ name }) => name.toLowerCase() === rule.value.trim().toLowerCase());
  if (!named) return;
  const typed = keyInputs().map((input) => input.value);
  fill(byId("caller-key"), ...(named.key ?? []).map((part) => el("label", `Key: ${part}`, el("input"))));
  keyInputs().forEach((input, i) => { input.value = typed[i] ?? ""; });
  byId("caller-window-field").hidden = !named.limit_from_request;
}

/** @type {(counter: Record<string, any>) => HTMLElement} */
function counterRow({ window, limit, used, remaining, reset_seconds: reset, wait_seconds: wait }) {
  const usage = [used !== undefined && `${exact(used)} used`, remaining !== undefined && `${exact(remaining)} left`];
  const timing = wait ? `full for ${span(wait)}` : reset > 0 && `more in ${span(reset)}`;
  const share = remaining === 0 ? 1 : used / (used + remaining) || 0;
  return el("div.counter", el("code", limit ?? `?/${window}`), bar(share, remaining === 0 ? "denied" : "allowed"),
    el("span", [...usage, timing].filter(Boolean).join(", ")));
}

/** @type {(caller: Record<string, any>) => HTMLElement[]} */
function callerRows({ id, banned_seconds: banned, counters }) {
  const [tone, state] = banned ? ["bad", `banned for ${span(banned)}`]
    : counters.some((counter) => counter.remaining === 0) ? ["warn", "at the limit"] : ["good", "within the limit"];
  const when = el("span.quiet.when", `as of ${clock(Date.now())}`);
  return [el("p", when, el("code", id), el(`span.tag.${tone}`, state)), ...counters.map(counterRow)];
}

function forget() {
  takeCallTurn();
  shown = undefined;
  byId("caller-result").replaceChildren();
  byId("caller-actions").hidden = true;
}

/** @type {(action: string, target: Target, more?: object) => Promise<void>} */
async function act(action, target, more) {
  const isLatest = takeCallTurn();
  try {
    const { callers, notes = [] } = await call(action, { ...target, ...more });
    if (!isLatest()) return;
    shown = target;
    const lacking = target.key?.includes("") && "An empty part of the key stands for requests that lack it. They share a counter.";
    fill(byId("caller-result"), el("div.result", el("p.done", DONE[action]), ...callers.flatMap(callerRows),
      ...[lacking, ...notes].map((note) => el("p.quiet", note))));
    byId("unban").disabled = !callers.some((caller) => caller.banned_seconds);
    byId("caller-actions").hidden = false;
  } catch (error) {
    if (isLatest()) fill(byId("caller-result"), el("div.result", el("p.error", error.message)));
  }
}

async function lookUp() {
  forget();
  await shaped;
  const who = id.value.trim() ? { id: id.value.trim() } : { key: keyInputs().map((input) => input.value) };
  await act("usage", { rule: rule.value.trim(), ...who, window: byId("caller-window-field").hidden ? "" : windowInput.value.trim() });
}

/**
 * Starts the form on a rule and, given an id, looks that caller up.
 * @param {string} name
 * @param {string} [callerId]
 */
export async function chooseRule(name, callerId = "") {
  byId("caller-form").reset();
  forget();
  [rule.value, id.value] = [name, callerId];
  await (shaped = shapeForm());
  if (callerId) await lookUp();
  else keyInputs()[0]?.focus();
  byId("caller").scrollIntoView({ block: "nearest" });
}

byId("caller-key").append(el("label", "Key", el("input")));
rule.oninput = rule.onfocus = () => { shaped = shapeForm(); };
id.oninput = () => keyInputs().forEach((input) => { input.value = ""; });
byId("caller-key").oninput = () => { id.value = ""; };
byId("caller-form").oninput = forget;
byId("caller-form").onsubmit = lookUp;
byId("reset").onclick = () => act("reset", shown);
byId("unban").onclick = () => act("unban", shown, { window: "" });
byId("caller-actions").onsubmit = () => act("ban", shown, { window: "", for: byId("ban-for").value.trim() });
