"use strict";

/** The call tree that flame_data.rs wrote. Nodes are numbers, and a parent's is lower than its children's. */
class Tree {
  static async load(element) {
    if (element.type === "application/json") return new Tree(JSON.parse(element.textContent));
    const text = atob(element.textContent), bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    return new Tree(await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
  }

  constructor(data) {
    this.data = data;
    this.size = data.callees.length;
    this.labels = data.labels.map(([name, module, kind, fullName = name]) => {
      const isPrivate = kind === "driver" || kind === "backend";
      return { name, fullName, module, kind, fold: !isPrivate ? null : module.startsWith("lib") ? module : "CUDA runtime" };
    });
    this.parent = Int32Array.from(data.stepsUp, (steps, node) => node - steps);
    this.labelOf = new Int32Array(this.size);
    const known = this.labels.map(() => []);
    data.callees.forEach((callee, node) => {
      const callees = known[this.labelOf[this.parent[node]]];
      if (callee < 0) callees.push(~callee);
      this.labelOf[node] = callee < 0 ? ~callee : callees[callee];
    });
    this.firstChild = new Int32Array(this.size);
    this.nextSibling = new Int32Array(this.size);
    for (let node = this.size - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[this.parent[node]];
      this.firstChild[this.parent[node]] = node;
    }
  }

  label(node) {
    return this.labels[this.labelOf[node]];
  }

  /** Seconds by node, without callees. */
  own(weights, scale = 1) {
    const seconds = new Float64Array(this.size);
    for (let at = 0, node = 0; at < weights.length; at += 2) seconds[node += weights[at]] = weights[at + 1] * scale / 1e6;
    return seconds;
  }

  withCallees(own) {
    const seconds = own.slice();
    for (let node = this.size - 1; node > 0; node--) seconds[this.parent[node]] += seconds[node];
    return seconds;
  }

  /** The nodes whose labels fit, but for those inside another that does. */
  outermost(fits) {
    const isFit = this.labels.map(fits), isInside = new Uint8Array(this.size), nodes = [];
    for (let node = 1; node < this.size; node++) {
      const isCovered = isInside[this.parent[node]];
      isInside[node] = isCovered || isFit[this.labelOf[node]];
      if (isInside[node] && !isCovered) nodes.push(node);
    }
    return nodes;
  }
}

/** What is drawn as one box: the nodes of one name below a frame, or a run of one library's private frames. */
class Frame {
  constructor(tree, parent, label, isFolded) {
    Object.assign(this, { tree, parent, label, isFolded, nodes: [] });
  }

  sum(seconds) {
    let sum = 0;
    for (const node of this.nodes) sum += seconds[node];
    return sum;
  }

  /** They are worked out when they are first drawn, so a zoom costs what is on the screen and no more. */
  children(unfoldsAll) {
    if (this.known && this.unfoldedAll === unfoldsAll) return this.known;
    const tree = this.tree, frames = new Map(), waiting = [...this.nodes];
    this.inner = new Set(this.isFolded ? this.nodes.map(node => tree.label(node)) : [this.label]);
    while (waiting.length) {
      for (let node = tree.firstChild[waiting.pop()]; node; node = tree.nextSibling[node]) {
        const label = tree.label(node);
        if (this.isFolded && label.fold === this.label.fold) {
          waiting.push(node);
          this.inner.add(label);
          continue;
        }
        // Below an opened frame the rest of its library's run is open too.
        const isFolded = !unfoldsAll && label.fold !== null && label.fold !== this.label.fold && !this.opened?.has(label.fold);
        const key = isFolded ? label.fold : label;
        if (!frames.has(key)) frames.set(key, new Frame(tree, this, label, isFolded));
        frames.get(key).nodes.push(node);
      }
    }
    this.unfoldedAll = unfoldsAll;
    return this.known = [...frames.values()];
  }

  /** Shows the frames that a folded child stands for. */
  open(child) {
    (this.opened ??= new Set()).add(child.label.fold);
    this.known = null;
  }
}
