// What is drawn as one box: the nodes of one function below a frame, or a run of one library's private frames.

export class Frame {
  /**
   * @param {import("./tree.mjs").Tree} tree @param {Frame | null} parent
   * @param {import("./tree.mjs").CodeFunction} code @param {boolean} isFolded
   */
  constructor(tree, parent, code, isFolded) {
    this.tree = tree;
    this.parent = parent;
    this.code = code;
    this.isFolded = isFolded;
    /** @type {number[]} */
    this.nodes = parent ? [] : [0];
    /** @type {Set<string | null>} The libraries whose frames are open below this one. */
    this.opened = new Set();
    /** @type {{ unfoldsAll: boolean, children: Frame[], hidden: number[] } | null} */
    this.known = null;
  }

  get name() {
    return this.isFolded ? `⊞ ${this.code.fold}` : this.code.name;
  }

  /** @param {Float64Array} seconds By node. */
  sum(seconds) {
    let sum = 0;
    for (const node of this.nodes) sum += seconds[node];
    return sum;
  }

  /**
   * The lines that have its time, each with its seconds, the largest first. A call from the user's code into other code has the
   * user's lines, since its own say little.
   * @param {Float64Array} seconds By node. @returns {[string, number][]}
   */
  lines(seconds) {
    const { tree, code, parent } = this;
    const isCallOfUser = parent?.code.kind === "user" && code.kind !== "user" && code.kind !== "gpu";
    // The lines of a launch stub are in a file that the compiler has made and deleted.
    if (code.kind === "api" && !isCallOfUser) return [];
    /** @type {Map<string, number>} */
    const lines = new Map();
    for (const node of this.nodes) {
      const line = tree.sourceAt(isCallOfUser ? tree.parent[node] : node);
      if (line && seconds[node] > 0) lines.set(line, (lines.get(line) ?? 0) + seconds[node]);
    }
    return [...lines].sort((a, b) => b[1] - a[1]);
  }

  /** @param {boolean} unfoldsAll */
  children(unfoldsAll) {
    return this.below(unfoldsAll).children;
  }

  /**
   * Whether it stands for a node that matches.
   * @param {import("./search.mjs").Matches} matches
   */
  has(matches) {
    const has = (/** @type {number} */ node) => matches.has(node);
    return this.nodes.some(has) || (this.isFolded && this.below(false).hidden.some(has));
  }

  /**
   * The children, and the nodes that are folded into this frame. They are worked out when they are first drawn, so a zoom
   * costs what is on the screen and no more.
   * @param {boolean} unfoldsAll
   */
  below(unfoldsAll) {
    if (this.known?.unfoldsAll === unfoldsAll) return this.known;
    const tree = this.tree;
    /** @type {Map<unknown, Frame>} */
    const frames = new Map();
    const callers = [...this.nodes];
    for (const caller of callers) {
      for (let node = tree.firstChild[caller]; node; node = tree.nextSibling[node]) {
        const code = tree.functionAt(node);
        if (this.isFolded && code.fold === this.code.fold) {
          callers.push(node);
          continue;
        }
        // Below an opened frame, the rest of its library's run is open too.
        const isFolded = !unfoldsAll && code.fold !== null && code.fold !== this.code.fold && !this.opened.has(code.fold);
        const key = isFolded ? code.fold : code;
        const frame = frames.get(key) ?? new Frame(tree, this, code, isFolded);
        frames.set(key, frame);
        frame.nodes.push(node);
      }
    }
    this.known = { unfoldsAll, children: [...frames.values()], hidden: callers.slice(this.nodes.length) };
    return this.known;
  }

  /**
   * Shows the frames that a folded child stands for.
   * @param {Frame} child
   */
  open(child) {
    this.opened.add(child.code.fold);
    this.known = null;
  }
}
