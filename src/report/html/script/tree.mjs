// The call tree. Nodes are numbers, and a parent's is lower than its children's.

/**
 * @typedef {object} CodeFunction
 * @property {string} name
 * @property {string} fullName
 * @property {string} module
 * @property {string} kind
 * @property {string | null} fold The name under which a library's private frames are drawn as one.
 */

/** @param {[string, string, string, string?]} fields @returns {CodeFunction} */
function codeFunction([name, module, kind, fullName = name]) {
  const isPrivate = kind === "driver" || kind === "backend";
  return { name, fullName, module, kind, fold: !isPrivate ? null : module.startsWith("lib") ? module : "CUDA runtime" };
}

export class Tree {
  /** @param {import("./data.mjs").PageData} data */
  constructor(data) {
    this.data = data;
    this.size = data.callees.length;
    this.functions = data.functions.map(codeFunction);
    this.parent = new Int32Array(this.size);
    this.labelOf = new Int32Array(this.size);
    /** @type {number[][]} The labels that each label has called so far. */
    const known = Array.from({ length: data.labels.length / 2 }, () => []);
    for (let node = 0; node < this.size; node++) {
      this.parent[node] = node - data.stepsUp[node];
      const callee = data.callees[node];
      const callees = known[this.labelOf[this.parent[node]]];
      if (callee < 0) callees.push(~callee);
      this.labelOf[node] = callee < 0 ? ~callee : callees[callee];
    }
    this.firstChild = new Int32Array(this.size);
    this.nextSibling = new Int32Array(this.size);
    for (let node = this.size - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[this.parent[node]];
      this.firstChild[this.parent[node]] = node;
    }
  }

  /** @param {number} node */
  functionAt(node) {
    return this.functions[this.data.labels[2 * this.labelOf[node]]];
  }

  /**
   * The file and the line that the node's function is at. It may be empty.
   * @param {number} node
   */
  sourceAt(node) {
    return this.data.tags[this.data.labels[2 * this.labelOf[node] + 1]][0];
  }

  /**
   * Sums the weights as seconds by node, without callees.
   * @param {import("./data.mjs").Weights[]} slices
   */
  own(slices, scale = 1) {
    const seconds = new Float64Array(this.size);
    for (const weights of slices) {
      for (let at = 0, node = 0; at < weights.length; at += 2) {
        node += weights[at];
        seconds[node] += (weights[at + 1] * scale) / 1e6;
      }
    }
    return seconds;
  }

  /** @param {Float64Array} own */
  withCallees(own) {
    const seconds = own.slice();
    for (let node = this.size - 1; node > 0; node--) seconds[this.parent[node]] += seconds[node];
    return seconds;
  }
}
