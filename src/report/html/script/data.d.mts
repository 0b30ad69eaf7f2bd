// The data that flame_data.rs writes into the page.

/** Pairs of numbers: the distance from the previous node, and the microseconds of the stacks that end at this node. */
export type Weights = number[];

/** A run's time in slices of equal length. */
export interface RunData {
  name: string;
  start: number;
  sliceLength: number;
  slices: Weights[];
  threads: { name: string; slices: Weights[] }[];
  /** The rows of the ledger, with their seconds in each slice. */
  rows: { label: string; seconds: number[] }[];
}

export interface PageData {
  /** The name, the module, the kind of code, and the full name if the name is shortened. */
  functions: [string, string, string, string?][];
  /** The file and line, which may be empty, and then other names that the page has for the call. */
  tags: string[][];
  /** Pairs of numbers: a function and a tag. */
  labels: number[];
  callees: number[];
  stepsUp: number[];
  runs: RunData[];
  findings: { weights: Weights; remark: string }[];
  first: number;
  explained: number;
  scale: number | null;
}

/** The slices from `first` to `last`, both included. */
export interface SliceRange {
  first: number;
  last: number;
}

declare global {
  class DecompressionStream extends TransformStream {
    constructor(format: string);
  }
}
