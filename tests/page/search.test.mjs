import assert from "node:assert/strict";
import { test } from "node:test";
import { Frame } from "../../src/report/html/script/frame.mjs";
import { Matches, matcher, parseQuery } from "../../src/report/html/script/search.mjs";
import { searchStatus } from "../../src/report/html/script/search_status.mjs";
import { FlameSelection } from "../../src/report/html/script/selection.mjs";
import { smallTree } from "./small_tree.mjs";

function found(text, isPattern = false) {
  const tree = smallTree();
  return new Matches(tree, parseQuery(text, isPattern)).sum(new FlameSelection(tree, 1).seconds);
}

test("each kind of name is found, and each stack counts once", () => {
  const names = ["aten::linear", "cuda runtime", " solver.cu:88 ", "step at solver.cu:90", "solver.cu", "operator[]", "<3>", "libtorch"];
  assert.deepEqual(names.map(name => found(name)), [1, 2, 1, 9, 10, 7, 7, 1]);
});

test("text is a pattern only on request", () => {
  assert.deepEqual([found("l.ck"), found("l.ck", true)], [0, 2]);
  assert.equal(matcher("operator(", true), null);
});

test("a line is matched whole, and a name at a line is looked for only below that line", () => {
  assert.deepEqual(["solver.cu:8", "aten::linear at solver.cu:88", "aten::linear at solver.cu:90"].map(text => found(text)), [0, 1, 0]);
});

/** `path` has the index of the child to zoom to at each level. */
function status(text, run, choices = {}, path = []) {
  const tree = smallTree();
  const zoomed = path.reduce((frame, index) => frame.children(false)[index], new Frame(tree, null, tree.functionAt(0), false));
  const listings = [{ where: "The table of kernels", lines: ["  3.61 s  500×  react"] }];
  return searchStatus(new Matches(tree, parseQuery(text, false)), new FlameSelection(tree, run, choices), zoomed, listings);
}

test("a finding's row comes before the frames with its name", () => {
  assert.equal(status("lock", 1), 'Finding 1 has 1.50 s in its row "cudart::lock at solver.cu:90". The frames with this name have 2.00 s, 20.0%.');
  assert.equal(status("lock", 1, { thread: 0 }), "Matches: 2.00 s, 100.0%.");
});

test("a name that is not in sight has a hint where to look", () => {
  assert.equal(status("linear", 1, {}, [0, 0, 2]), "Matches: 1.00 s, 10.0%. All of it is outside the zoom.");
  assert.equal(status("step", 0, {}, [0, 0, 2]), "Matches: 1.00 s, 100.0%.");
  assert.equal(status("linear", 1, { range: { first: 1, last: 1 } }), "No frame has this name here. It has 1.00 s outside the range.");
  assert.equal(status("linear", 1, { isLoop: true }), "No frame has this name here. It has 1.00 s outside the loop.");
  assert.equal(status("linear", 1, { thread: 0 }), "No frame has this name here. It has 1.00 s in all threads together.");
  assert.equal(status("linear", 0), 'No frame has this name here. It has 1.00 s in the run "Debugged".');
  assert.equal(status("react", 1), "No frame has this name. The table of kernels has it: 3.61 s 500× react");
  assert.equal(status("nowhere", 1), "No frame has this name.");
});
