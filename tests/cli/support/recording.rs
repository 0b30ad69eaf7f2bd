//! Reads evidence straight from a recording's lines, as docs/internals/recording.md describes them. Unlike the order of findings,
//! this evidence does not depend on how busy the machine is.

use serde_json::Value;
use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

/// Positions in the array that a recording has for each sample.
const STACK: usize = 2;
const PAGE_FAULTS: usize = 6;
const TRAP: usize = 7;

#[derive(Debug, Default)]
pub struct RecordedRun {
    /// The page faults of all threads.
    pub page_faults: u64,
    /// How many stacks were taken during a page fault on managed memory.
    pub managed_faults: usize,
    pub traps: Vec<Trap>,
    /// Each stack that was taken of a running thread, as `;root;…;leaf;`.
    pub running_stacks: Vec<String>,
}

/// A sample of a thread that a debugger has stopped for a visible reason.
#[derive(Debug)]
pub struct Trap {
    pub kind: Value,
    /// The functions on the thread's stack.
    pub functions: Vec<String>,
}

impl RecordedRun {
    /// dbgprof may still be writing the file, so an unfinished last line is left out.
    pub fn read_all(path: &Path) -> Vec<Self> {
        let mut bytes = Vec::new();
        let _ = flate2::read::MultiGzDecoder::new(std::fs::File::open(path).unwrap()).read_to_end(&mut bytes);
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        let records: Vec<Value> = lines.map(|line| serde_json::from_slice(line).unwrap()).collect();
        let stacks = functions_by_stack(&records);

        let mut runs: Vec<Self> = Vec::new();
        for record in &records {
            if record.get("run").is_some() {
                runs.push(Self::default());
            }
            if let Some(functions) = record["catch"]["stack"].as_u64().and_then(|stack| stacks.get(stack as usize)) {
                runs.last_mut().unwrap().running_stacks.push(format!(";{};", functions.join(";")));
            }
            if record["catch"]["fault"] == "managed" {
                runs.last_mut().unwrap().managed_faults += 1;
            }
            for sample in elements(&record["tick"]["samples"]) {
                let run = runs.last_mut().unwrap();
                run.page_faults += sample[PAGE_FAULTS].as_u64().unwrap();
                if let Some(kind) = sample.get(TRAP) {
                    let stack = sample[STACK].as_u64().and_then(|stack| stacks.get(stack as usize));
                    run.traps.push(Trap { kind: kind.clone(), functions: stack.cloned().unwrap_or_default() });
                }
            }
        }
        runs
    }
}

fn functions_by_stack(records: &[Value]) -> Vec<Vec<String>> {
    let of_kind = |kind| records.iter().filter_map(move |record| record.get(kind));
    let by_frame: HashMap<_, _> = of_kind("names").map(|names| (&names[0], &names[1]["functions"])).collect();
    let functions_of = |stack: &Value| {
        let functions =
            elements(&stack["frames"]).filter_map(|frame| by_frame.get(frame)).flat_map(|list| elements(list));
        functions.filter_map(|function| function["name"].as_str().map(String::from)).collect()
    };
    of_kind("stack").map(functions_of).collect()
}

fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
