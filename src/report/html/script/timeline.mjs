// Lets the reader choose a range of a run on its timeline, by mouse or keyboard.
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

/**
 * The range after a key, or `undefined` for a key that means nothing here. The first key chooses a tenth of the run.
 * @param {import("./data.mjs").SliceRange | null} range @param {{ key: string, shiftKey: boolean }} event @param {number} count
 * @returns {import("./data.mjs").SliceRange | undefined}
 */
export function rangeAfterKey(range, { key, shiftKey }, count) {
  const { first, last } = range ?? { first: 0, last: Math.ceil(count / 10) - 1 };
  const length = last - first + 1;
  const steps = new Map([["ArrowLeft", -1], ["ArrowRight", 1], ["PageUp", -length], ["PageDown", length], ["Home", -count], ["End", count]]);
  const step = steps.get(key);
  if (step === undefined) return undefined;
  if (shiftKey) return { first, last: Math.max(first, Math.min(count - 1, last + step)) };
  const moved = Math.max(0, Math.min(count - length, first + (range || key === "End" ? step : 0)));
  return { first: moved, last: moved + length - 1 };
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
      chart.onkeydown = event => {
        const [chosenRun, chosenRange] = this.chosen;
        const range = rangeAfterKey(chosenRun === run ? chosenRange : null, event, runs[run].slices.length);
        if (!range) return;
        event.preventDefault();
        onChoice(run, range);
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
