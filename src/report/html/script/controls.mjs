// Connects the page's controls to the flame graph, the timelines and the table.
import { all, byId, create } from "./dom.mjs";
import { time } from "./format.mjs";
import { Graph } from "./graph.mjs";
import { showRangeTable } from "./range_table.mjs";
import { Matches, parseQuery } from "./search.mjs";
import { namedRows, searchStatus } from "./search_status.mjs";
import { FlameSelection } from "./selection.mjs";
import { Timelines } from "./timeline.mjs";

/** The lists of names that are neither frames nor rows of findings. */
function listings() {
  return all("[data-where]").map(element => ({ where: element.dataset.where ?? "", lines: (element.textContent ?? "").split("\n") }));
}

export class Controls {
  /** @param {import("./tree.mjs").Tree} tree */
  constructor(tree) {
    const { runs, scale, first } = tree.data;
    this.tree = tree;
    this.threads = byId("thread", HTMLSelectElement);
    this.text = byId("search", HTMLInputElement);
    this.isPattern = byId("pattern", HTMLInputElement);
    this.isLoop = byId("loop", HTMLInputElement);
    this.listings = listings();
    this.graph = new Graph(tree, new FlameSelection(tree, first), () => { byId("status", HTMLElement).textContent = this.status(); });
    this.timelines = new Timelines(runs, (run, range) => {
      const { selection } = this.graph;
      this.show(new FlameSelection(tree, run, { range, thread: run === selection.run ? selection.thread : null }));
    });
    this.runButtons = [...runs.map(run => run.name), ...(scale === null ? [] : ["Difference"])].map((textContent, run) =>
      create("button", { type: "button", textContent, onclick: () => this.show(new FlameSelection(tree, run, { isLoop: this.isLoop.checked })) }));
    byId("runs", HTMLElement).append(...this.runButtons);
    this.listen();
    this.show(this.graph.selection);
    byId("controls", HTMLElement).hidden = false;
  }

  listen() {
    const { graph, tree } = this;
    this.threads.onchange = () => {
      const thread = this.threads.value === "" ? null : Number(this.threads.value);
      this.show(new FlameSelection(tree, graph.selection.run, { thread, range: graph.selection.range }));
    };
    this.isLoop.onchange = () => this.show(new FlameSelection(tree, graph.selection.run, { isLoop: this.isLoop.checked }));
    this.text.oninput = () => this.search();
    this.isPattern.onchange = () => this.search();
    const unfold = byId("unfold", HTMLInputElement);
    unfold.onchange = () => {
      [graph.unfoldsAll, graph.zoomed] = [unfold.checked, graph.root];
      graph.draw();
    };
    byId("reset", HTMLElement).onclick = () => this.reset();
    document.onkeydown = event => {
      if (event.key === "Escape") this.reset();
      if (event.key !== "/" || event.target === this.text) return;
      event.preventDefault();
      this.text.focus();
    };
    for (const link of all("[data-finding]")) {
      link.onclick = event => {
        event.preventDefault();
        this.clearSearch();
        this.follow(Number(link.dataset.finding), null);
      };
    }
    for (const link of all("[data-search]")) {
      link.onclick = event => {
        event.preventDefault();
        this.followRow(Number(link.closest("article")?.id.replace("finding-", "")) - 1, link.dataset.search ?? "");
      };
    }
  }

  /** @param {FlameSelection} selection */
  show(selection) {
    /** @type {import("./data.mjs").RunData | undefined} There is none for the difference. */
    const run = this.tree.data.runs[selection.run];
    this.runButtons.forEach((button, index) => { button.setAttribute("aria-pressed", String(index === selection.run)); });
    const threads = (run?.threads ?? []).map((thread, index) => new Option(thread.name, String(index)));
    this.threads.replaceChildren(new Option("All threads", ""), ...threads);
    this.threads.value = String(selection.thread ?? "");
    this.threads.disabled = !run;
    this.isLoop.checked = selection.isLoop;
    this.isLoop.disabled = !selection.offersLoop;
    byId("kinds", HTMLElement).hidden = !run;
    byId("changes", HTMLElement).hidden = Boolean(run);
    this.timelines.choose(selection.run, selection.range);
    showRangeTable(selection);
    this.graph.select(selection);
    this.graph.draw();
  }

  search() {
    const query = this.text.value.trim() === "" ? null : parseQuery(this.text.value, this.isPattern.checked);
    this.graph.matches = query && new Matches(this.tree, query);
    this.graph.draw();
  }

  clearSearch() {
    this.text.value = "";
    this.graph.matches = null;
  }

  reset() {
    const { graph } = this;
    const hadFocus = graph.focused() !== null;
    this.clearSearch();
    graph.foldAll();
    this.show(new FlameSelection(this.tree, graph.selection.run, { thread: graph.selection.thread }));
    if (hadFocus) graph.draw(graph.root);
  }

  /** @param {number} finding @param {string} text The whole text of one of its rows. */
  followRow(finding, text) {
    this.text.value = text;
    this.isPattern.checked = false;
    this.search();
    const query = this.graph.matches?.query;
    if (query) this.follow(finding, namedRows(this.tree.data.findings, query)[finding][0] ?? null);
  }

  /** @param {number} finding @param {number | null} row */
  follow(finding, row) {
    const { graph } = this;
    const hasFrames = row === null || this.tree.data.findings[finding].rows[row].weights.length > 0;
    const selection = new FlameSelection(this.tree, this.tree.data.explained, hasFrames ? { finding, row } : {});
    if (selection.ofFinding) graph.zoomTo(selection.ofFinding);
    this.show(selection);
    graph.draw(graph.zoomed);
    byId("flame", HTMLElement).scrollIntoView();
    graph.reveal(graph.zoomed);
  }

  status() {
    const { matches, selection, zoomed } = this.graph;
    if (matches) return searchStatus(matches, selection, zoomed, this.listings);
    if (this.text.value.trim() !== "") return "This is not a valid regular expression.";
    if (selection.finding === null || !selection.ofFinding) return this.graph.describe(zoomed);
    const { remark, rows } = this.tree.data.findings[selection.finding];
    const coloured = `is the coloured part of each frame: ${time(selection.ofFinding[0])}.`;
    if (selection.row !== null) return `The row "${rows[selection.row].text}" of finding ${selection.finding + 1} ${coloured}`;
    return `Finding ${selection.finding + 1} ${coloured}${remark}`;
  }
}
