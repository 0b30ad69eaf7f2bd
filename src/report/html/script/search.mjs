// Finds the nodes that have a name. A call has its function's names, its file and line, and its name as a library call.

/**
 * Case is ignored. Returns `null` for a regular expression that is not valid.
 * @param {string} text @param {boolean} isPattern @returns {((name: string) => boolean) | null}
 */
export function matcher(text, isPattern) {
  const wanted = text.trim().toLowerCase();
  // Line 88 is not line 880.
  const longerNumber = /:\d+$/.test(wanted) ? /^\d/ : null;
  if (!isPattern) return name => name.toLowerCase().split(wanted).slice(1).some(rest => !longerNumber?.test(rest));
  try {
    const pattern = new RegExp(text, "i");
    return name => pattern.test(name);
  } catch {
    return null;
  }
}

/**
 * A search such as `aten::linear at train.py:15` asks for the frames with that name which are at that line or below it.
 * @typedef {object} Query
 * @property {string} text
 * @property {(name: string) => boolean} fits
 * @property {{ name: (name: string) => boolean, line: (name: string) => boolean } | null} parts
 */

/** @param {string} text @param {boolean} isPattern @returns {Query | null} */
export function parseQuery(text, isPattern) {
  const fits = matcher(text, isPattern);
  const [, before = "", after = ""] = (!isPattern && /^(.*\S) at (\S+)$/.exec(text.trim())) || [];
  // A row may name the CUDA call before the library call that makes it, and the frames have them apart.
  const [name, line] = [before.split(/ in | from /)[0], after].map(part => matcher(part, false));
  return fits && { text: text.trim(), fits, parts: after && name && line ? { name, line } : null };
}

export class Matches {
  /** @param {import("./tree.mjs").Tree} tree @param {Query} query */
  constructor(tree, query) {
    this.tree = tree;
    this.query = query;
    const isWhole = labelsWith(tree, query.fits);
    const isNamed = query.parts && labelsWith(tree, query.parts.name);
    const isAtLine = query.parts && labelsWith(tree, query.parts.line);
    this.isMatch = new Uint8Array(tree.size);
    /** Whether the node or one of its callers matches. */
    this.isInside = new Uint8Array(tree.size);
    /** @type {number[]} The nodes that match, but for those inside another that does. */
    this.outermost = [];
    const isBelowLine = new Uint8Array(tree.size);
    for (let node = 1; node < tree.size; node++) {
      const [label, parent] = [tree.labelOf[node], tree.parent[node]];
      isBelowLine[node] = isBelowLine[parent] | (isAtLine?.[label] ?? 0);
      // The host waits for a kernel at other lines than that of its launch.
      const isInPlace = isBelowLine[node] | Number(isNamed !== null && tree.functionAt(node).kind === "gpu");
      this.isMatch[node] = isWhole[label] | (isInPlace & (isNamed?.[label] ?? 0));
      this.isInside[node] = this.isInside[parent] | this.isMatch[node];
      if (this.isInside[node] && !this.isInside[parent]) this.outermost.push(node);
    }
  }

  /** @param {number} node */
  has(node) {
    return this.isMatch[node] === 1;
  }

  /**
   * Each stack counts once.
   * @param {Float64Array} seconds By node, with callees.
   */
  sum(seconds) {
    return this.outermost.reduce((sum, node) => sum + seconds[node], 0);
  }

  /**
   * The part of the sum whose stacks pass through a frame.
   * @param {import("./frame.mjs").Frame} frame @param {Float64Array} seconds By node, with callees.
   */
  sumThrough(frame, seconds) {
    const isBelow = new Uint8Array(this.tree.size);
    for (const node of frame.nodes) isBelow[node] = 1;
    for (let node = 1; node < this.tree.size; node++) isBelow[node] |= isBelow[this.tree.parent[node]];
    const inMatches = frame.nodes.filter(node => this.isInside[node]);
    const matchesInFrame = this.outermost.filter(node => isBelow[this.tree.parent[node]]);
    return [...inMatches, ...matchesInFrame].reduce((sum, node) => sum + seconds[node], 0);
  }
}

/**
 * For each label, whether one of its names fits.
 * @param {import("./tree.mjs").Tree} tree @param {(name: string) => boolean} fits
 */
function labelsWith(tree, fits) {
  const { labels, tags } = tree.data;
  const anyFits = (/** @type {(string | null)[]} */ names) => names.some(text => text && fits(text));
  const byFunction = tree.functions.map(({ name, fullName, module, fold }) => anyFits([name, fullName, module, fold]));
  const byTag = tags.map(anyFits);
  return new Uint8Array(labels.length / 2).map((_, label) => Number(byFunction[labels[2 * label]] || byTag[labels[2 * label + 1]]));
}
