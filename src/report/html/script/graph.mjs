// Draws the flame graph, and zooms it by mouse and keyboard.
import { byId, create } from "./dom.mjs";
import { Frame } from "./frame.mjs";
import { time } from "./format.mjs";
import { layOut, neighbour } from "./layout.mjs";

const ROW_PIXELS = 20;
const MOST_DESCRIBED_LINES = 4;

export class Graph {
  /**
   * @param {import("./tree.mjs").Tree} tree @param {import("./selection.mjs").FlameSelection} selection
   * @param {() => void} onDraw
   */
  constructor(tree, selection, onDraw) {
    this.tree = tree;
    this.selection = selection;
    this.onDraw = onDraw;
    /** @type {import("./search.mjs").Matches | null} */
    this.matches = null;
    this.unfoldsAll = false;
    this.root = new Frame(tree, null, tree.functionAt(0), false);
    this.zoomed = this.root;
    /** @type {import("./layout.mjs").Box[]} They are in the order of the container's children. */
    this.boxes = [];
    this.container = byId("graph", HTMLElement);
    this.readout = byId("detail", HTMLElement);
    this.listen();
  }

  listen() {
    const onBox = (/** @type {(at: number, event: Event) => void} */ act) => (/** @type {Event} */ event) => {
      const at = this.indexOf(event.target);
      if (at >= 0) act(at, event);
    };
    const readOut = onBox(at => { this.readout.textContent = this.describe(this.boxes[at].frame); });
    this.container.addEventListener("click", onBox(at => this.choose(this.boxes[at].frame)));
    this.container.addEventListener("keydown", onBox((at, event) => this.move(at, /** @type {KeyboardEvent} */ (event))));
    this.container.addEventListener("mousemove", readOut);
    this.container.addEventListener("focusin", readOut);
    window.addEventListener("resize", () => this.draw(this.focused()));
  }

  /** @param {EventTarget | null} element */
  indexOf(element) {
    return Array.prototype.indexOf.call(this.container.children, element);
  }

  focused() {
    return this.boxes[this.indexOf(document.activeElement)]?.frame ?? null;
  }

  foldAll() {
    this.root = new Frame(this.tree, null, this.tree.functionAt(0), false);
    this.zoomed = this.root;
  }

  /**
   * The zoom stays as far as the new selection has time there.
   * @param {import("./selection.mjs").FlameSelection} selection
   */
  select(selection) {
    this.selection = selection;
    while (this.zoomed.parent && !this.zoomed.sum(selection.widths)) this.zoomed = this.zoomed.parent;
  }

  /**
   * Zooms to the innermost of the user's functions that has all but a rounding error of the time.
   * @param {Float64Array} seconds
   */
  zoomTo(seconds) {
    this.zoomed = this.root;
    /** @type {Frame | undefined} */
    let frame = this.root;
    for (; frame; frame = frame.children(this.unfoldsAll).find(child => child.sum(seconds) > seconds[0] - 1e-4)) {
      if (frame.code.kind === "user") this.zoomed = frame;
    }
  }

  /** @param {Frame} frame */
  choose(frame) {
    const opener = frame.isFolded ? frame.parent : null;
    if (opener) opener.open(frame);
    else this.zoomed = frame;
    this.draw(opener ?? frame);
    this.reveal(opener ?? frame);
  }

  /**
   * Scrolls to a frame, and to the top of the graph if that is near.
   * @param {Frame} frame
   */
  reveal(frame) {
    if (frame === this.zoomed) this.container.parentElement?.scrollTo(0, 0);
    this.container.children[this.boxes.findIndex(box => box.frame === frame)]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Frame | null} focused */
  draw(focused = null) {
    this.container.style.width = this.zoomed === this.root ? `${100 * this.selection.shareOfWidth}%` : "";
    this.boxes = layOut(this.zoomed, this.selection.widths, this.container.clientWidth, this.unfoldsAll);
    const elements = this.boxes.map(box => this.element(box));
    this.container.replaceChildren(...elements);
    this.container.style.height = `${ROW_PIXELS * (this.boxes[this.boxes.length - 1].row + 1)}px`;
    this.readout.textContent = "";
    const at = this.boxes.findIndex(box => box.frame === focused);
    elements[Math.max(0, at)].tabIndex = 0;
    elements[at]?.focus({ preventScroll: true });
    this.onDraw();
  }

  /** @param {import("./layout.mjs").Box} box */
  element({ frame, row, left, width, isAbove }) {
    const { seconds, widths, before, ofFinding } = this.selection;
    const isFound = this.matches !== null && frame.has(this.matches);
    const own = ofFinding ? Math.min(1, frame.sum(ofFinding) / frame.sum(seconds)) : 1;
    const marks = { above: isAbove, found: isFound, dim: !own || (this.matches !== null && !isFound && this.selection.row === null), part: own > 0 && own < 1 };
    const classes = Object.entries(marks).filter(([, holds]) => holds).map(([name]) => name);
    const className = ["frame", frame.code.kind, ...classes].join(" ");
    const element = create("button", { type: "button", tabIndex: -1, className, textContent: `${frame.name} ${this.selection.caption(frame)}` });
    const lines = frame.lines(widths);
    if (lines.length) element.append(create("small", { textContent: ` ${lines[0][0]}${lines.length > 1 ? " and more" : ""}` }));
    element.style.cssText = `top:${row * ROW_PIXELS}px;left:${left * 100}%;width:${width * 100}%;--own:${own * 100}%`;
    if (before) {
      const added = frame.sum(seconds) - frame.sum(before);
      const strength = Math.round((100 * Math.abs(added)) / frame.sum(widths)) || 0;
      element.style.setProperty("--fill", `color-mix(in srgb, var(${added < 0 ? "--less" : "--more"}) ${strength}%, var(--card))`);
    }
    return element;
  }

  /** @param {Frame} frame */
  describe(frame) {
    const module = frame.code.module && ` (${frame.code.module})`;
    const lines = frame.lines(this.selection.seconds);
    const named = lines.slice(0, MOST_DESCRIBED_LINES).map(([line, seconds]) => (lines.length > 1 ? `${line} (${time(seconds)})` : line));
    const others = lines.length > named.length ? ` and ${lines.length - named.length} more` : "";
    const place = named.length ? `; at ${named.join(", ")}${others}` : "";
    return `${frame.isFolded ? frame.name : frame.code.fullName}${module}: ${this.selection.amount(frame)}${place}`;
  }

  /** @param {number} at @param {KeyboardEvent} event */
  move(at, event) {
    if (event.key.startsWith("Arrow")) event.preventDefault();
    const [from, to] = [at, neighbour(this.boxes, at, event.key)].map(index => this.container.children[index]);
    if (!(from instanceof HTMLElement && to instanceof HTMLElement)) return;
    [from.tabIndex, to.tabIndex] = [-1, 0];
    to.focus();
  }
}
