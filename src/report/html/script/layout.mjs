// Places the frames of the flame graph.

const NARROWEST_PIXELS = 2;
const MOST_FRAMES = 1500;
const MOST_ROWS = 150;
const MOST_CALLERS = 4;

/**
 * @typedef {object} Box
 * @property {import("./frame.mjs").Frame} frame
 * @property {number} row
 * @property {number} left A share of the graph's width, as is `width`.
 * @property {number} width
 * @property {boolean} isAbove It is a caller of the frame that is zoomed to.
 */

/**
 * Row by row, the widest first. Where there are too many, the narrowest are left out.
 * @param {import("./frame.mjs").Frame} zoomed @param {Float64Array} widths By node.
 * @param {number} pixels @param {boolean} unfoldsAll @returns {Box[]}
 */
export function layOut(zoomed, widths, pixels, unfoldsAll) {
  const above = [];
  for (let frame = zoomed.parent; frame; frame = frame.parent) above.unshift(frame);
  above.splice(1, above.length - MOST_CALLERS);
  const total = zoomed.sum(widths);
  for (let narrowest = NARROWEST_PIXELS; ; narrowest *= 2) {
    const boxes = [...above, zoomed].map((frame, row) => ({ frame, row, left: 0, width: 1, isAbove: frame !== zoomed }));
    for (let at = above.length; at < boxes.length && boxes.length <= MOST_FRAMES; at++) {
      const { frame, row } = boxes[at];
      const wide = (row < MOST_ROWS ? frame.children(unfoldsAll) : [])
        .map(child => ({ frame: child, width: child.sum(widths) / total }))
        .filter(child => child.width * pixels >= narrowest);
      let left = boxes[at].left;
      for (const child of wide.sort((a, b) => b.width - a.width)) {
        boxes.push({ ...child, row: row + 1, left, isAbove: false });
        left += child.width;
      }
    }
    if (boxes.length <= MOST_FRAMES) return boxes;
  }
}

/**
 * The box that an arrow key leads to, if there is one.
 * @param {Box[]} boxes @param {number} at @param {string} key @returns {number} Its index, or -1.
 */
export function neighbour(boxes, at, key) {
  const { frame, row, isAbove } = boxes[at];
  const beside = (/** @type {number} */ index) => (boxes[index]?.row === row ? index : -1);
  switch (key) {
    case "ArrowLeft": return beside(at - 1);
    case "ArrowRight": return beside(at + 1);
    case "ArrowUp": return Math.max(0, boxes.findIndex(box => box.frame === frame.parent));
    case "ArrowDown": return isAbove ? at + 1 : boxes.findIndex(box => box.frame.parent === frame);
    default: return -1;
  }
}
