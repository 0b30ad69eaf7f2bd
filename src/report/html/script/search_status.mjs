// Says what a search has found: first in the findings' rows, then in the frames, and where else to look.
import { time } from "./format.mjs";
import { FlameSelection, total } from "./selection.mjs";

/** Less time than this is written as zero. */
const UNSEEN_SECONDS = 0.0005;

/**
 * For each finding, the indexes of its rows that the search names. A row's whole text names no other row.
 * @param {import("./data.mjs").PageData["findings"]} findings @param {import("./search.mjs").Query} query
 */
export function namedRows(findings, query) {
  const isWholeText = (/** @type {import("./data.mjs").RowData} */ row) => row.text === query.text;
  const hasWholeText = findings.some(({ rows }) => rows.some(isWholeText));
  const isNamed = hasWholeText ? isWholeText : (/** @type {import("./data.mjs").RowData} */ row) => row.names.some(query.fits);
  return findings.map(({ rows }) => rows.flatMap((row, index) => (isNamed(row) ? [index] : [])));
}

/**
 * The findings are of the whole explained run, so their rows are left out beside any other choice.
 * @param {import("./search.mjs").Matches} matches @param {FlameSelection} selection
 */
function inRows({ tree, query }, { run, thread, range, isLoop }) {
  const { findings, explained } = tree.data;
  if (run !== explained || thread !== null || range !== null || isLoop) return [];
  return namedRows(findings, query).flatMap((indexes, finding) => {
    const rows = indexes.map(index => findings[finding].rows[index]);
    const place = rows.length === 1 ? `its row "${rows[0].text}"` : `${rows.length} of its rows`;
    const seconds = rows.reduce((sum, row) => sum + (row.seconds ?? total([row.weights])), 0);
    return rows.length ? [`Finding ${finding + 1} has ${time(seconds)} in ${place}.`] : [];
  });
}

/**
 * For a name that has no time in what is chosen: the nearest choice that shows it.
 * @param {import("./search.mjs").Matches} matches @param {FlameSelection} selection
 */
function elsewhere(matches, { runs, run, thread, range, isLoop }) {
  const seconds = (/** @type {number} */ other, /** @type {number | null} */ thread) =>
    matches.sum(new FlameSelection(matches.tree, other, { thread }).widths);
  const narrowed = range ? "range" : isLoop ? "loop" : null;
  if (narrowed && seconds(run, thread) > 0) return `It has ${time(seconds(run, thread))} outside the ${narrowed}.`;
  const order = [...runs.keys()].sort((a, b) => Number(b === run) - Number(a === run));
  for (const other of order) {
    const ofRun = other === run ? "" : ` of the run "${runs[other].name}"`;
    if (other !== run && seconds(other, null) > 0) return `It has ${time(seconds(other, null))} in the run "${runs[other].name}".`;
    const byThread = runs[other].threads.map(({ name }, index) => ({ name, seconds: seconds(other, index) }));
    const [most] = byThread.sort((a, b) => b.seconds - a.seconds);
    if (most?.seconds > 0) return `It has ${time(most.seconds)} in the thread "${most.name}"${ofRun}.`;
    if (seconds(other, null) > 0) return `It has ${time(seconds(other, null))} in all threads together.`;
  }
  return "";
}

/**
 * @param {import("./search.mjs").Matches} matches @param {FlameSelection} selection @param {import("./frame.mjs").Frame} zoomed
 * @param {{where: string, lines: string[]}[]} listings The page's other lists of names.
 */
export function searchStatus(matches, selection, zoomed, listings) {
  const rows = inRows(matches, selection);
  const found = matches.sum(selection.widths);
  if (found > 0) {
    const outside = found - matches.sumThrough(zoomed, selection.widths);
    const zoom = outside < UNSEEN_SECONDS ? "" : ` ${found - outside < UNSEEN_SECONDS ? "All" : time(outside)} of it is outside the zoom.`;
    return [...rows, `${rows.length ? "The frames with this name have" : "Matches:"} ${selection.amount(matches)}.${zoom}`].join(" ");
  }
  if (rows.length) return rows.join(" ");
  if (matches.outermost.length) return `No frame has this name here. ${elsewhere(matches, selection)}`.trim();
  const finding = namedRows(matches.tree.data.findings, matches.query).findIndex(indexes => indexes.length);
  if (finding >= 0) return `No frame has this name. Finding ${finding + 1} has it in a row.`;
  const listing = listings.find(({ lines }) => lines.some(matches.query.fits));
  const line = listing?.lines.find(matches.query.fits)?.replace(/[\s│├└─]+/g, " ").trim();
  return `No frame has this name.${listing ? ` ${listing.where} has it: ${line}` : ""}`;
}
