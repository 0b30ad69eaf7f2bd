import assert from "node:assert/strict";
import { test } from "node:test";
import { rangeInWords, rowsWithin } from "../../src/report/html/script/range_table.mjs";
import { FlameSelection } from "../../src/report/html/script/selection.mjs";
import { rangeAfterKey, slicesBetween } from "../../src/report/html/script/timeline.mjs";
import { smallTree } from "./small_tree.mjs";

const root = { sum: seconds => seconds[0] };

test("a thread, a range, a finding and the difference each have their own seconds", () => {
  const amount = (run, choices) => new FlameSelection(smallTree(), run, choices).amount(root);
  assert.equal(amount(1), "10.00 s, 100.0%");
  assert.equal(amount(1, { range: { first: 0, last: 0 } }), "4.00 s, 100.0%");
  assert.equal(amount(1, { thread: 0, range: { first: 0, last: 0 } }), "0 s, 0.0%");
  assert.equal(amount(1, { finding: 0 }), "10.00 s, 100.0%; 1.50 s of it in finding 1");
  assert.equal(amount(2), "alone 2.00 s, debugged 10.00 s, +8.00 s");
  assert.equal(amount(2, { isLoop: true }), "alone 1.00 s, debugged 4.00 s, +3.00 s");
  assert.equal(new FlameSelection(smallTree(), 0).shareOfWidth, 0.1);
});

test("a drag in either direction, and past the chart's edge, chooses whole slices", () => {
  assert.deepEqual(slicesBetween(0.55, 0.21, 10), { first: 2, last: 5 });
  assert.deepEqual(slicesBetween(-0.3, 1.2, 10), { first: 0, last: 9 });
});

test("the table of a range has its rows, the largest first", () => {
  const run = smallTree().data.runs[1];
  assert.deepEqual(rowsWithin(run, { first: 0, last: 0 }), [{ label: "own code", seconds: 4 }]);
  assert.deepEqual(rowsWithin(run, { first: 1, last: 1 }).map(row => row.label), ["own code", "driver"]);
  assert.equal(rangeInWords(run, { first: 1, last: 1 }), "Debugged, from 5.000 s to 10.000 s");
});

test("keys move a range within the run, and with Shift its end", () => {
  const after = (range, key, shiftKey = false) => rangeAfterKey(range, { key, shiftKey }, 20);
  assert.deepEqual(after(null, "ArrowRight"), { first: 0, last: 1 });
  assert.deepEqual(after({ first: 3, last: 5 }, "ArrowLeft"), { first: 2, last: 4 });
  assert.deepEqual(after({ first: 3, last: 5 }, "End"), { first: 17, last: 19 });
  assert.deepEqual(after({ first: 3, last: 5 }, "ArrowRight", true), { first: 3, last: 6 });
  assert.deepEqual(after({ first: 3, last: 3 }, "ArrowLeft", true), { first: 3, last: 3 });
  assert.equal(after(null, "Tab"), undefined);
});
