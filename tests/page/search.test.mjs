import assert from "node:assert/strict";
import { test } from "node:test";
import { Matches, matcher, withoutFrames } from "../../src/report/html/script/search.mjs";
import { FlameSelection } from "../../src/report/html/script/selection.mjs";
import { smallTree } from "./small_tree.mjs";

function found(text, isPattern = false) {
  const tree = smallTree();
  return new Matches(tree, matcher(text, isPattern)).sum(new FlameSelection(tree, 1).seconds);
}

test("each kind of name is found, and each stack counts once", () => {
  const names = ["aten::linear", "cuda runtime", " solver.cu:88 ", "step at solver.cu:90", "solver.cu", "operator[]", "<3>", "libtorch"];
  assert.deepEqual(names.map(name => found(name)), [1, 2, 1, 9, 10, 7, 7, 1]);
});

test("text is a pattern only on request", () => {
  assert.deepEqual([found("l.ck"), found("l.ck", true)], [0, 2]);
  assert.equal(matcher("operator(", true), null);
});

test("a line is matched whole, and the word between a function and its line is no name", () => {
  assert.deepEqual([found("solver.cu:8"), found(" at")], [0, 8]);
});

test("a name without a frame is looked for in the listings", () => {
  const listings = [{ where: "Finding 1", lines: ["53%  relax at heat.cu:19"] }];
  const said = ["heat.cu:19", "heat.cu:1"].map(text => withoutFrames(listings, matcher(text, false)));
  assert.deepEqual(said, ["No frame has this name. Finding 1 has it: 53% relax at heat.cu:19", "No frame has this name."]);
});
