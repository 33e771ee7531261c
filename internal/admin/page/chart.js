// Stacked charts of the counts that the sidecar keeps for each step of the last five minutes.
import { brief, clock, el } from "./dom.js";

/** @typedef {{allowed?: number[], denied?: number[], shadow_denied?: number[]}} Chart */

const SPARK_STEPS = 3;
const SERIES = [["allowed", "allowed"], ["shadow_denied", "shadow"], ["denied", "denied"]];

/** @type {(counts?: number[]) => number} */
export const sum = (counts = []) => counts.reduce((a, b) => a + b, 0);

/** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
function svgElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}

/** Gives each step's total. @type {(chart: Chart) => number[]} */
function totals(chart) {
  const lines = Object.values(chart);
  return (lines[0] ?? []).map((_, i) => sum(lines.map((counts) => counts[i])));
}

/** @type {(chart: Chart, top: number) => SVGElement} */
function draw(chart, top) {
  const heights = totals(chart).fill(0);
  const svg = svgElement("svg", { viewBox: `0 0 ${heights.length || 1} ${top}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  for (const [name, series] of SERIES.filter(([name]) => chart[name])) {
    const outline = chart[name].map((count, i) => `V${top - (heights[i] += count)}H${i + 1}`).join("");
    svg.prepend(svgElement("path", { class: series, d: `M0 ${top}${outline}V${top}Z` }));
  }
  return svg;
}

/** Draws a small chart, with a few steps to a bar so that a quiet rule's is not all noise. @type {(chart: Chart) => HTMLElement} */
export function sparkline(chart) {
  const merge = (counts) => counts.flatMap((_, i) => (i % SPARK_STEPS ? [] : sum(counts.slice(i, i + SPARK_STEPS))));
  const merged = Object.fromEntries(Object.entries(chart).map(([name, counts]) => [name, merge(counts)]));
  return el("div.chart", draw(merged, Math.max(1, ...totals(merged))));
}

/** Rounds up to a number that reads well on an axis. @type {(n: number) => number} */
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(n));
  return unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((m) => m * unit >= n);
}

/**
 * Makes a chart with axes, which reads out the step under the pointer.
 * @returns {{element: HTMLElement, update: (chart: Chart, status: {now: string, step_seconds: number}) => void}}
 */
export function largeChart() {
  const scale = el("span"), readout = el("span"), plot = el("div");
  const times = el("div.axis.times", ...["5 min ago", "4", "3", "2", "1", "now"].map((text) => el("span", text)));
  let describe = () => "", pointer;
  const read = (share) => {
    pointer = share;
    readout.textContent = share === undefined ? "" : describe(share);
  };
  plot.onpointermove = (event) => read((event.clientX - plot.getBoundingClientRect().left) / plot.clientWidth);
  plot.onpointerleave = () => read(undefined);

  const update = (chart, { now, step_seconds: step }) => {
    const steps = totals(chart), top = roundUp(Math.max(1, ...steps.map((n) => n / step)));
    scale.textContent = `${brief(top)} a second`;
    plot.replaceChildren(draw(chart, top * step));
    describe = (share) => {
      const i = Math.max(0, Math.min(Math.floor(share * steps.length), steps.length - 1));
      const time = clock(Date.parse(now) - (steps.length - i) * step * 1000);
      const rates = SERIES.filter(([name]) => chart[name]).map(([name]) => `${brief(chart[name][i] / step)}/s ${name.replace("_", "-")}`);
      return [time, ...rates].join(" · ");
    };
    read(pointer);
  };
  return { element: el("div.chart.large", el("div.axis", scale, readout), plot, times), update };
}
