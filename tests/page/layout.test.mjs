import assert from "node:assert/strict";
import { test } from "node:test";
import { Frame } from "../../src/report/html/script/frame.mjs";
import { layOut, neighbour } from "../../src/report/html/script/layout.mjs";
import { FlameSelection } from "../../src/report/html/script/selection.mjs";
import { smallTree } from "./small_tree.mjs";

function boxes(pixels, unfoldsAll) {
  const tree = smallTree();
  return layOut(new Frame(tree, null, tree.functionAt(0), false), new FlameSelection(tree, 1).widths, pixels, unfoldsAll);
}

const described = all => all.map(box => `${box.row} ${box.frame.name} ${box.width}`);

test("the lines of a function are one frame, and private frames are folded", () => {
  const top = ["0 all 1", "1 main 1", "2 step 1", "3 Grid::operator[] 0.7"];
  assert.deepEqual(described(boxes(1000, false)), [...top, "3 ⊞ CUDA runtime 0.2", "3 at::_ops::linear::call 0.1"]);
  assert.deepEqual(described(boxes(15, true)), [...top, "3 cudart::enter 0.2", "4 cudart::lock 0.2"]);
});

test("arrow keys lead to the neighbours, and nowhere at an edge", () => {
  const all = boxes(1000, false);
  assert.deepEqual(["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"].map(key => neighbour(all, 3, key)), [-1, 4, 2, -1]);
  assert.equal(neighbour(all, 2, "ArrowDown"), 3);
});
