// Shows the ledger of a range in place of the tables of whole runs.
import { byId, create } from "./dom.mjs";
import { percent } from "./format.mjs";
import { within } from "./selection.mjs";

/**
 * The largest first, without those that would be written as zero.
 * @param {import("./data.mjs").RunData} run @param {import("./data.mjs").SliceRange} range
 */
export function rowsWithin(run, range) {
  const rows = run.rows.map(row => ({ label: row.label, seconds: within(row.seconds, range).reduce((sum, part) => sum + part, 0) }));
  return rows.filter(row => row.seconds >= 0.005).sort((a, b) => b.seconds - a.seconds);
}

/** @param {import("./data.mjs").RunData} run @param {import("./data.mjs").SliceRange} range */
export function rangeInWords(run, range) {
  const [from, to] = [range.first, range.last + 1].map(slice => (run.start + slice * run.sliceLength).toFixed(3));
  return `${run.name}, from ${from} s to ${to} s`;
}

/** @param {import("./data.mjs").RunData} run @param {import("./data.mjs").SliceRange | null} range */
export function showRangeTable(run, range) {
  byId("tables", HTMLElement).hidden = range !== null;
  byId("range-table", HTMLElement).hidden = range === null;
  byId("flame-range", HTMLElement).textContent = range ? `(${rangeInWords(run, range)})` : "";
  if (!range) return;
  byId("table-range", HTMLElement).textContent = `(${rangeInWords(run, range)})`;
  const rows = rowsWithin(run, range);
  const length = (range.last - range.first + 1) * run.sliceLength;
  byId("range-rows", HTMLElement).replaceChildren(...rows.map(({ label, seconds }) => {
    const [line, bar] = [create("tr", {}), create("td", { className: "bar" })];
    bar.appendChild(create("i", { className: "more" })).style.width = percent(seconds, rows[0].seconds, 1);
    const cells = [seconds.toFixed(2), percent(seconds, length, 0)].map(textContent => create("td", { className: "number", textContent }));
    line.append(create("th", { scope: "row", textContent: label }), ...cells, bar);
    return line;
  }));
}
