// The data that flame_data.rs writes into the page.

/** Pairs of numbers: the distance from the previous node, and the microseconds of the stacks that end at this node. */
export type Weights = number[];

/** The time of a run or of one of its threads, in slices of equal length. */
export interface SlicedTime {
  name: string;
  slices: Weights[];
  /** The rows of the ledger, with their seconds in each slice. */
  rows: { label: string; seconds: number[] }[];
}

export interface RunData extends SlicedTime {
  start: number;
  sliceLength: number;
  threads: SlicedTime[];
  /** The part of its time that is in the loop, if it has one. */
  loop: Weights | null;
}

/** A row of a finding's places. */
export interface RowData {
  text: string;
  /** A search for a part of one of these finds the row. */
  names: string[];
  /** They are given only for a row that no stack of the host shows. Its weights are then those of the waits for its kernels. */
  seconds: number | null;
  weights: Weights;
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
  /** In the order of their numbers. */
  findings: { weights: Weights; remark: string; rows: RowData[] }[];
  first: number;
  explained: number;
  scale: number | null;
  /** Whether a second is as wide in each run as in the longest. */
  hasOneScale: boolean;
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
