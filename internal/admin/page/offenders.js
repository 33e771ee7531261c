// The most-denied callers. Choosing one looks it up.
import { chooseRule } from "./caller.js";
import { bar, brief, byId, el, fill, liveList } from "./dom.js";

/** @typedef {{rule: string, id: string, shadow?: boolean, denials: number}} Offender */

let most = 1;

const show = liveList(byId("offenders"), ({ rule, id }) => `${rule} ${id}`, ({ rule, id }) => {
  const element = Object.assign(el("button.offender"), { title: `Look up this caller of ${rule}`, onclick: () => chooseRule(rule, id) });
  const update = ({ shadow, denials }) => fill(element, el("code", id), el("span.name", rule, shadow && el("span.tag.warn", "shadow")),
    bar(denials / most, shadow ? "shadow" : "denied"), el("span.number", brief(denials)));
  return { element, update };
});

/** @param {Offender[]} offenders the most denied first */
export function showOffenders(offenders) {
  most = offenders[0]?.denials ?? 1;
  show(offenders);
  byId("no-offenders").hidden = byId("offenders").children.length > 0;
}
