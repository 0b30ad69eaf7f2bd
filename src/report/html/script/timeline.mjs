// Lets the reader choose a range of a run by dragging over its timeline.
import { all } from "./dom.mjs";

/**
 * The slices that a drag touches.
 * @param {number} from A share of the chart's width, as is `to`. @param {number} to @param {number} count
 * @returns {import("./data.mjs").SliceRange}
 */
export function slicesBetween(from, to, count) {
  const slice = (/** @type {number} */ share) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
  return { first: slice(Math.min(from, to)), last: slice(Math.max(from, to)) };
}

export class Timelines {
  /**
   * @param {import("./data.mjs").RunData[]} runs
   * @param {(run: number, range: import("./data.mjs").SliceRange | null) => void} onChoice A plain click chooses the whole run.
   */
  constructor(runs, onChoice) {
    const SHORTEST_DRAG_PIXELS = 3;
    this.runs = runs;
    /** @type {Parameters<Timelines["mark"]>} */
    this.chosen = [0, null];
    for (const chart of all(".chart")) {
      const run = Number(chart.dataset.run);
      chart.onpointerdown = start => {
        const rangeTo = (/** @type {PointerEvent} */ end) => {
          const { left, width } = chart.getBoundingClientRect();
          const range = slicesBetween((start.clientX - left) / width, (end.clientX - left) / width, runs[run].slices.length);
          return Math.abs(end.clientX - start.clientX) < SHORTEST_DRAG_PIXELS ? null : range;
        };
        if (start.button !== 0) return;
        chart.setPointerCapture(start.pointerId);
        chart.onpointermove = event => this.mark(run, rangeTo(event));
        chart.onpointerup = event => onChoice(run, rangeTo(event));
      };
      // A touch that turns into a scroll ends the drag without a choice.
      chart.addEventListener("lostpointercapture", () => {
        [chart.onpointermove, chart.onpointerup] = [null, null];
        this.mark(...this.chosen);
      });
    }
  }

  /** @param {number} run @param {import("./data.mjs").SliceRange | null} range */
  choose(run, range) {
    this.chosen = [run, range];
    this.mark(run, range);
  }

  /** @param {number} run @param {import("./data.mjs").SliceRange | null} range */
  mark(run, range) {
    for (const mark of all(".chart .range")) {
      mark.hidden = !range || mark.parentElement?.dataset.run !== String(run);
      if (!range || mark.hidden) continue;
      const width = 100 / this.runs[run].slices.length;
      mark.style.cssText = `left:${range.first * width}%;width:${(range.last - range.first + 1) * width}%`;
    }
  }
}
