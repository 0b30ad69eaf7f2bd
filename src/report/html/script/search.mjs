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
 * For a name that no frame has, such as a line of a kernel: says where else the page has it.
 * @param {{where: string, lines: string[]}[]} listings @param {(name: string) => boolean} fits
 */
export function withoutFrames(listings, fits) {
  const listing = listings.find(({ lines }) => lines.some(fits));
  const line = listing?.lines.find(fits)?.trim().replace(/\s+/g, " ");
  return `No frame has this name.${listing ? ` ${listing.where} has it: ${line}` : ""}`;
}

export class Matches {
  /** @param {import("./tree.mjs").Tree} tree @param {(name: string) => boolean} fits */
  constructor(tree, fits) {
    const { labels, tags } = tree.data;
    const byFunction = tree.functions.map(({ name, fullName, module, fold }) =>
      [name, fullName, module, fold].some(text => text && fits(text)));
    const byTag = tags.map(names => names.some(text => text && fits(text)));
    const joins = !fits(" at ");
    this.tree = tree;
    this.fits = fits;
    this.byLabel = new Uint8Array(labels.length / 2).map((_, label) => {
      const [code, tag] = [labels[2 * label], labels[2 * label + 1]];
      const source = tags[tag][0];
      return Number(byFunction[code] || byTag[tag] || (joins && source !== "" && fits(`${tree.functions[code].name} at ${source}`)));
    });
    /** @type {number[]} The nodes that match, but for those inside another that does. */
    this.outermost = [];
    const isInside = new Uint8Array(tree.size);
    for (let node = 1; node < tree.size; node++) {
      const isCovered = isInside[tree.parent[node]];
      isInside[node] = isCovered | this.byLabel[tree.labelOf[node]];
      if (isInside[node] && !isCovered) this.outermost.push(node);
    }
  }

  /** @param {number} node */
  has(node) {
    return this.byLabel[this.tree.labelOf[node]] === 1;
  }

  /**
   * Each stack counts once.
   * @param {Float64Array} seconds By node, with callees.
   */
  sum(seconds) {
    return this.outermost.reduce((sum, node) => sum + seconds[node], 0);
  }
}
