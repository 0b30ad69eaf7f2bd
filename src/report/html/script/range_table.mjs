// Shows the ledger of a range or a thread in place of the tables of whole runs.
import { byId, create } from "./dom.mjs";
import { percent } from "./format.mjs";
import { within } from "./selection.mjs";

/**
 * The largest first, without those that would be written as zero.
 * @param {import("./data.mjs").SlicedTime} sliced @param {import("./data.mjs").SliceRange} range
 */
export function rowsWithin(sliced, range) {
  const rows = sliced.rows.map(row => ({ label: row.label, seconds: within(row.seconds, range).reduce((sum, part) => sum + part, 0) }));
  return rows.filter(row => row.seconds >= 0.005).sort((a, b) => b.seconds - a.seconds);
}

/** @param {import("./data.mjs").RunData} run @param {import("./data.mjs").SliceRange} range */
export function rangeInWords(run, range) {
  const [from, to] = [range.first, range.last + 1].map(slice => (run.start + slice * run.sliceLength).toFixed(3));
  return `${run.name}, from ${from} s to ${to} s`;
}

/**
 * The table is shown for a range, and for a thread.
 * @param {import("./selection.mjs").FlameSelection} selection
 */
export function showRangeTable({ runs, run: index, thread, range: chosen, isLoop }) {
  const run = runs[index];
  const isShown = chosen !== null || thread !== null;
  byId("tables", HTMLElement).hidden = isShown;
  byId("range-table", HTMLElement).hidden = !isShown;
  byId("flame-range", HTMLElement).textContent = chosen ? `(${rangeInWords(run, chosen)})` : isLoop ? "(only the loop; the table above has the whole run)" : "";
  if (!isShown) return;
  const range = chosen ?? { first: 0, last: run.slices.length - 1 };
  byId("table-range", HTMLElement).textContent = `(${rangeInWords(run, range)})`;
  byId("table-thread", HTMLElement).textContent = thread === null ? "all threads" : run.threads[thread].name;
  const rows = rowsWithin(thread === null ? run : run.threads[thread], range);
  const length = (range.last - range.first + 1) * run.sliceLength;
  byId("range-rows", HTMLElement).replaceChildren(...rows.map(({ label, seconds }) => {
    const [line, bar] = [create("tr", {}), create("td", { className: "bar" })];
    bar.appendChild(create("i", { className: "more" })).style.width = percent(seconds, rows[0].seconds, 1);
    const cells = [seconds.toFixed(2), percent(seconds, length, 0)].map(textContent => create("td", { className: "number", textContent }));
    line.append(create("th", { scope: "row", textContent: label }), ...cells, bar);
    return line;
  }));
}
