// The seconds of each node for what the reader has chosen: a run or the difference, a thread, a range, a finding.
import { change, percent, time } from "./format.mjs";

/**
 * @template T
 * @param {T[]} slices @param {import("./data.mjs").SliceRange | null} range
 */
export function within(slices, range) {
  return range ? slices.slice(range.first, range.last + 1) : slices;
}

export class FlameSelection {
  /**
   * @param {import("./tree.mjs").Tree} tree
   * @param {number} run The index after the last run stands for the difference of the first two.
   * @param {{ thread?: number | null, range?: import("./data.mjs").SliceRange | null, finding?: number | null }} choices
   */
  constructor(tree, run, { thread = null, range = null, finding = null } = {}) {
    const { runs, scale, findings } = tree.data;
    this.runs = runs;
    this.run = run;
    this.thread = thread;
    this.range = range;
    this.finding = finding;
    /** The finding's own seconds in each node. */
    this.ofFinding = finding === null ? null : tree.withCallees(tree.own([findings[finding].weights]));
    if (run < runs.length) {
      const { slices } = thread === null ? runs[run] : runs[run].threads[thread];
      this.seconds = tree.withCallees(tree.own(within(slices, range)));
      this.widths = this.seconds;
      this.before = null;
    } else {
      const [before, after] = [tree.own(runs[0].slices, scale ?? 1), tree.own(runs[1].slices)];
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
      const [first, second] = this.runs.map(run => run.name.toLowerCase());
      return `${first} ${time(before)}, ${second} ${time(seconds)}, ${change(seconds - before)}`;
    }
    const own = this.ofFinding ? `; ${time(part.sum(this.ofFinding))} of it in finding ${Number(this.finding) + 1}` : "";
    return `${time(seconds)}, ${percent(seconds, this.seconds[0], 1)}${own}`;
  }
}
