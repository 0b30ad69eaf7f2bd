// The seconds of each node for what the reader has chosen: a run or the difference, a thread, a range, a finding.
import { change, percent, time } from "./format.mjs";

/**
 * @template T
 * @param {T[]} slices @param {import("./data.mjs").SliceRange | null} range
 */
export function within(slices, range) {
  return range ? slices.slice(range.first, range.last + 1) : slices;
}

/**
 * The seconds of all nodes.
 * @param {import("./data.mjs").Weights[]} slices
 */
export function total(slices) {
  return slices.flat().reduce((sum, number, index) => (index % 2 ? sum + number / 1e6 : sum), 0);
}

/**
 * @typedef {object} Choices
 * @property {number | null} [thread]
 * @property {import("./data.mjs").SliceRange | null} [range]
 * @property {boolean} [isLoop] It is ignored with a thread or a range, and for a run without a loop.
 * @property {number | null} [finding]
 * @property {number | null} [row] An index into the finding's rows.
 */

export class FlameSelection {
  /**
   * @param {import("./tree.mjs").Tree} tree
   * @param {number} run The index after the last run stands for the difference of the first two.
   * @param {Choices} choices
   */
  constructor(tree, run, { thread = null, range = null, isLoop = false, finding = null, row = null } = {}) {
    const { runs, scale, findings, hasOneScale } = tree.data;
    this.runs = runs;
    this.run = run;
    this.thread = thread;
    this.range = range;
    this.finding = finding;
    this.row = row;
    const shownRuns = run < runs.length ? [runs[run]] : runs.slice(0, 2);
    this.offersLoop = thread === null && range === null && shownRuns.every(shown => shown.loop);
    this.isLoop = isLoop && this.offersLoop;
    const chosen = finding === null ? null : row === null ? findings[finding] : findings[finding].rows[row];
    /** The finding's own seconds in each node, or those of its row. */
    this.ofFinding = chosen && tree.withCallees(tree.own([chosen.weights]));
    const weightsOf = (/** @type {import("./data.mjs").RunData} */ data) => (this.isLoop && data.loop ? [data.loop] : data.slices);
    /** The part of the graph's width that all its time takes. */
    this.shareOfWidth = 1;
    if (run < runs.length) {
      const slices = thread === null ? weightsOf(runs[run]) : runs[run].threads[thread].slices;
      this.seconds = tree.withCallees(tree.own(within(slices, range)));
      this.widths = this.seconds;
      this.before = null;
      if (hasOneScale && thread === null && range === null) {
        this.shareOfWidth = this.seconds[0] / Math.max(...runs.map(data => total(weightsOf(data)))) || 1;
      }
    } else {
      const [before, after] = [tree.own(weightsOf(runs[0]), scale ?? 1), tree.own(weightsOf(runs[1]))];
      this.seconds = tree.withCallees(after);
      this.widths = tree.withCallees(after.map((seconds, node) => Math.max(seconds, before[node])));
      this.before = tree.withCallees(before);
    }
  }

  /**
   * The few words inside a frame.
   * @param {import("./frame.mjs").Frame} frame
   */
  caption(frame) {
    const seconds = frame.sum(this.seconds);
    if (this.before) return change(seconds - frame.sum(this.before));
    const own = this.ofFinding ? frame.sum(this.ofFinding) : 0;
    return own > 0 && time(own) !== time(seconds) ? `${time(own)} of ${time(seconds)}` : time(seconds);
  }

  /** @param {{ sum(seconds: Float64Array): number }} part A frame, or the matches of a search. */
  amount(part) {
    const seconds = part.sum(this.seconds);
    if (this.before) {
      const before = part.sum(this.before);
      const [first, second] = this.runs.map(run => run.name.replace(/^./, letter => letter.toLowerCase()));
      return `${first} ${time(before)}, ${second} ${time(seconds)}, ${change(seconds - before)}`;
    }
    const own = this.ofFinding ? `; ${time(part.sum(this.ofFinding))} of it in ${this.row === null ? "" : "this row of "}finding ${Number(this.finding) + 1}` : "";
    return `${time(seconds)}, ${percent(seconds, this.seconds[0], 1)}${own}`;
  }
}
