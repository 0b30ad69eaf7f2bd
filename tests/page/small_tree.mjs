// A tree for the tests, in the form that flame_data.rs writes. Times are in seconds, in each of the run's two slices.
//
// main → step (solver.cu:88) → at::_ops::linear::call                          1, 0
// main → step (solver.cu:90) → cudart::enter → cudart::lock                    0, 2
// main → step (solver.cu:90) → Grid::operator[]                                3, 4
import { Tree } from "../../src/report/html/script/tree.mjs";

export function smallTree() {
  const slices = [[3, 1e6, 4, 3e6], [6, 2e6, 1, 4e6]];
  const rows = [{ label: "driver", seconds: [0, 2] }, { label: "own code", seconds: [4, 4] }];
  const threads = [{ name: "worker", slices: [[], [6, 2e6]], rows: [rows[0]] }];
  const places = [{ text: "cudart::lock at solver.cu:90", names: ["cudart::lock", "step"], seconds: null, weights: [6, 1.5e6] }];
  return new Tree({
    functions: [
      ["all", "", "mark"], ["main", "app", "user"], ["step", "app", "user"], ["at::_ops::linear::call", "libtorch", "library"],
      ["cudart::enter", "app", "driver"], ["cudart::lock", "app", "driver"], ["Grid::operator[]", "app", "user", "Grid<3>::operator[]"],
    ],
    tags: [[""], ["solver.cu:88"], ["", "aten::linear"], ["solver.cu:90"]],
    labels: [0, 0, 1, 0, 2, 1, 3, 2, 2, 3, 4, 0, 5, 0, 6, 0],
    callees: [0, 1, 2, 3, 4, 5, 6, 7].map(label => ~label),
    stepsUp: [0, 1, 1, 1, 3, 1, 1, 3],
    runs: [
      { name: "Alone", start: 0, sliceLength: 1, slices: [[7, 1e6]], threads: [], rows: [], loop: [7, 5e5] },
      { name: "Debugged", start: 0, sliceLength: 5, slices, threads, rows, loop: [7, 4e6] },
    ],
    findings: [{ weights: [6, 1.5e6], remark: "", rows: places }],
    first: 1,
    explained: 1,
    scale: 2,
    hasOneScale: true,
  });
}
