const ROW = 20, NARROWEST = 2, MOST_FRAMES = 1500, MOST_ROWS = 150, MOST_ABOVE = 4;
const byId = id => document.getElementById(id);

function time(seconds) {
  const size = Math.abs(seconds);
  return size < 0.0005 ? "0 s" : size < 0.0995 ? `${(size * 1e3).toFixed(0)} ms` : `${size.toFixed(2)} s`;
}

const change = seconds => (seconds < -0.0005 ? "−" : "+") + time(seconds);

class Flame {
  constructor(tree) {
    this.tree = tree;
    this.foldAll();
    const { runs, scale, first } = tree.data;
    this.buttons = [...runs.map(run => run.name), ...(scale === null ? [] : ["Difference"])].map((name, index) => {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: name });
      button.onclick = () => { this.show(index); this.draw(); };
      return byId("runs").appendChild(button);
    });
    this.listen();
    this.show(first);
    this.draw();
    byId("controls").hidden = false;
  }

  foldAll() {
    this.root = this.zoomed = new Frame(this.tree, null, this.tree.label(0), false);
    this.root.nodes.push(0);
  }

  listen() {
    const graph = byId("graph"), onFrame = act => event => event.target.frame && act(event.target.frame, event);
    graph.onclick = onFrame(frame => this.choose(frame));
    graph.onkeydown = onFrame((frame, event) => this.move(frame, event));
    graph.onmouseover = onFrame(frame => byId("detail").textContent = this.describe(frame));
    graph.addEventListener("focusin", graph.onmouseover);
    byId("thread").onchange = () => { this.weigh(); this.draw(); };
    byId("search").oninput = () => { this.search(); this.draw(); };
    byId("unfold").onchange = () => { this.zoomed = this.root; this.draw(); };
    byId("reset").onclick = () => this.reset();
    window.onresize = () => this.draw(graph.querySelector(":focus")?.frame);
    document.onkeydown = event => {
      if (event.key === "Escape") this.reset();
      if (event.key !== "/" || event.target === byId("search")) return;
      event.preventDefault();
      byId("search").focus();
    };
    for (const link of document.querySelectorAll("[data-finding]")) {
      link.onclick = event => { event.preventDefault(); this.follow(Number(link.dataset.finding)); };
    }
  }

  /** The run with this index; the one after the last is the difference of the first two. */
  show(index) {
    this.run = this.tree.data.runs[index];
    this.buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
    const threads = (this.run?.threads ?? []).map((thread, value) => new Option(thread.name, value));
    byId("thread").replaceChildren(new Option("All threads", ""), ...threads);
    byId("thread").disabled = byId("kinds").hidden = !this.run;
    byId("changes").hidden = !!this.run;
    this.weigh();
  }

  weigh() {
    const tree = this.tree, { runs, scale } = tree.data;
    this.finding = null;
    if (this.run) {
      this.seconds = this.widths = tree.withCallees(tree.own((this.run.threads[byId("thread").value] ?? this.run).weights));
      this.before = null;
    } else {
      const before = tree.own(runs[0].weights, scale), after = tree.own(runs[1].weights);
      this.widths = tree.withCallees(after.map((seconds, node) => Math.max(seconds, before[node])));
      [this.before, this.seconds] = [before, after].map(own => tree.withCallees(own));
    }
    while (this.zoomed.parent && !this.zoomed.sum(this.widths)) this.zoomed = this.zoomed.parent;
    this.search();
  }

  search() {
    const text = byId("search").value;
    let pattern = null;
    try { pattern = new RegExp(text, "i"); } catch { /* Half-typed, or a name such as `operator(`: taken as it is. */ }
    this.fits = !text ? null : label => [label.name, label.fullName, label.module].some(name => name.includes(text) || pattern?.test(name));
    this.found = this.fits && this.tree.outermost(this.fits);
  }

  reset() {
    const hadFocus = byId("graph").contains(document.activeElement);
    byId("search").value = "";
    this.finding = this.fits = this.found = null;
    this.foldAll();
    this.draw(hadFocus && this.root);
  }

  children(frame) {
    return frame.children(byId("unfold").checked);
  }

  choose(frame) {
    if (frame.isFolded) frame.parent.open(frame);
    else this.zoomed = frame;
    this.draw(frame.isFolded ? frame.parent : frame);
  }

  /** Zooms to the innermost of the user's functions that has nearly all of the finding, and dims what is not its. */
  follow(index) {
    const { explained, findings } = this.tree.data;
    byId("search").value = "";
    this.show(explained);
    const seconds = this.tree.withCallees(this.tree.own(findings[index]));
    this.finding = { seconds, number: index + 1 };
    this.zoomed = this.root;
    for (let frame = this.root; frame; frame = this.children(frame).find(child => child.sum(seconds) > 0.9 * seconds[0])) {
      if (frame.label.kind === "user") this.zoomed = frame;
    }
    this.draw(this.zoomed);
    byId("flame").scrollIntoView();
  }

  /** Row by row, the widest first. Where there are too many, the narrowest are left out. */
  layOut(pixels) {
    const above = [];
    for (let frame = this.zoomed.parent; frame; frame = frame.parent) above.unshift(frame);
    above.splice(1, above.length - MOST_ABOVE);
    for (let narrowest = NARROWEST; ; narrowest *= 2) {
      const boxes = [...above, this.zoomed].map((frame, row) => ({ frame, row, left: 0, width: 1, isAbove: frame !== this.zoomed }));
      const total = this.zoomed.sum(this.widths);
      for (let at = above.length; at < boxes.length && boxes.length <= MOST_FRAMES; at++) {
        let { frame, row, left } = boxes[at];
        const wide = (row < MOST_ROWS ? this.children(frame) : [])
          .map(child => ({ frame: child, row: row + 1, width: child.sum(this.widths) / total }))
          .filter(box => box.width * pixels >= narrowest);
        for (const box of wide.sort((a, b) => b.width - a.width)) {
          boxes.push(Object.assign(box, { left }));
          left += box.width;
        }
      }
      if (boxes.length <= MOST_FRAMES) return boxes;
    }
  }

  draw(focused) {
    const graph = byId("graph");
    this.boxes = this.layOut(graph.clientWidth);
    graph.replaceChildren(...this.boxes.map(box => box.element = this.element(box)));
    graph.style.height = `${ROW * (this.boxes.at(-1).row + 1)}px`;
    const box = this.boxes.find(box => box.frame === focused);
    (box ?? this.boxes[0]).element.tabIndex = 0;
    box?.element.focus({ preventScroll: true });
    byId("status").textContent = this.status();
  }

  element({ frame, row, left, width, isAbove }) {
    const element = Object.assign(document.createElement("button"), { type: "button", tabIndex: -1, frame });
    const seconds = frame.sum(this.seconds), added = this.before && seconds - frame.sum(this.before);
    const isFound = this.fits && (frame.isFolded ? this.children(frame) && [...frame.inner].some(this.fits) : this.fits(frame.label));
    const isDim = this.finding ? frame.sum(this.finding.seconds) < 0.01 * seconds : this.fits && !isFound;
    element.className = `frame ${frame.label.kind}${isAbove ? " above" : ""}${isFound ? " found" : ""}${isDim ? " dim" : ""}`;
    element.style.cssText = `top:${row * ROW}px;left:${left * 100}%;width:${width * 100}%`;
    element.textContent = `${this.name(frame)} ${this.before ? change(added) : time(seconds)}`;
    if (this.before) {
      const strength = Math.round(100 * Math.abs(added) / frame.sum(this.widths)) || 0;
      element.style.setProperty("--fill", `color-mix(in srgb, var(${added < 0 ? "--less" : "--more"}) ${strength}%, var(--card))`);
    }
    return element;
  }

  name(frame) {
    return frame.isFolded ? `⊞ ${frame.label.fold}` : frame.label.name;
  }

  amount(sum) {
    const [seconds, before] = [sum(this.seconds), this.before && sum(this.before)], { runs } = this.tree.data;
    if (!this.before) return `${time(seconds)}, ${(100 * seconds / this.seconds[0] || 0).toFixed(1)}%`;
    return `${runs[0].name.toLowerCase()} ${time(before)}, ${runs[1].name.toLowerCase()} ${time(seconds)}, ${change(seconds - before)}`;
  }

  describe(frame) {
    const module = frame.label.module && ` (${frame.label.module})`;
    return `${frame.isFolded ? this.name(frame) : frame.label.fullName}${module}: ${this.amount(seconds => frame.sum(seconds))}`;
  }

  status() {
    if (this.found) return `Matches: ${this.amount(seconds => this.found.reduce((sum, node) => sum + seconds[node], 0))}`;
    if (this.finding) return `Finding ${this.finding.number} is in the coloured frames: ${time(this.finding.seconds[0])}`;
    return this.describe(this.zoomed);
  }

  move(frame, event) {
    const at = this.boxes.findIndex(box => box.frame === frame), { row } = this.boxes[at];
    const beside = box => box?.row === row ? box : undefined;
    const moves = {
      ArrowLeft: () => beside(this.boxes[at - 1]),
      ArrowRight: () => beside(this.boxes[at + 1]),
      ArrowUp: () => this.boxes.find(box => box.frame === frame.parent) ?? this.boxes[0],
      ArrowDown: () => this.boxes[at].isAbove ? this.boxes[at + 1] : this.boxes.find(box => box.frame.parent === frame),
    };
    if (!moves[event.key]) return;
    event.preventDefault();
    const next = moves[event.key]()?.element;
    if (!next) return;
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  }
}

byId("theme").hidden = false;
byId("theme").onclick = () => {
  const now = document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  document.documentElement.dataset.theme = now === "dark" ? "light" : "dark";
};
Tree.load(byId("data")).then(tree => new Flame(tree));
