//! Builds recordings as docs/internals/recording.md describes them, for names and sizes that no small program gives.

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

const INTERVAL_US: u64 = 5000;

/// A recording of one run under gdb.
#[derive(Default)]
pub struct Synthetic {
    lines: Vec<String>,
    frames: HashMap<String, usize>,
    stacks: usize,
    now: u64,
    /// What `change_interval` has set.
    interval: Option<u64>,
}

impl Synthetic {
    /// `name` is that of the program, its argument, its source file and its threads.
    pub fn new(name: &str, threads: usize) -> Self {
        Self::with_setup(name, threads, json!({}))
    }

    /// `setup` has further fields for the run's first record.
    pub fn with_setup(name: &str, threads: usize, mut setup: Value) -> Self {
        let mut recording = Self::default();
        let under = json!({"name": "gdb", "commands": [name]});
        recording.add(json!({"module": {"path": format!("/opt/{}", name.replace('/', "")), "build_id": null}}));
        let usual = json!({"command": [name.replace('/', ""), name], "under": under, "sampler": "ptrace", "interval": INTERVAL_US});
        setup.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
        recording.add(json!({"run": setup}));
        recording.add(json!({"process": [0, {"pid": 1, "executable": name, "role": "ordinary", "traced": true}]}));
        (0..threads).for_each(|id| recording.add(json!({"thread": [id, {"process": 0, "tid": id + 1, "name": name}]})));
        recording
    }

    pub fn add(&mut self, record: Value) {
        self.lines.push(record.to_string());
    }

    /// Adds a stack of these functions, root first, and returns its number.
    pub fn stack(&mut self, functions: &[&str]) -> usize {
        let mut frame = |name: &&str| {
            let next = self.frames.len();
            let id = *self.frames.entry(name.to_string()).or_insert(next);
            if id == next {
                self.add(json!({"frame": {"module": 0, "address": 16 * id, "start": 16 * id}}));
                self.add(json!({"names": [id, {"functions": [{"name": name, "source": {"file": "main.c", "line": id + 1}}]}]}));
            }
            id
        };
        let frames: Vec<_> = functions.iter().map(&mut frame).collect();
        self.add(json!({"stack": {"frames": frames, "end": "complete"}}));
        self.stacks += 1;
        self.stacks - 1
    }

    /// Adds a tick at which thread `i` runs on `stacks[i]`.
    pub fn running(&mut self, stacks: &[usize]) {
        let interval = self.interval.unwrap_or(INTERVAL_US);
        self.now += interval;
        let at = self.now;
        let samples: Vec<_> =
            (0..stacks.len()).map(|thread| format!(r#"[{thread},"running",null,{interval},0,1,0]"#)).collect();
        self.lines.push(format!(r#"{{"tick":{{"at":{at},"samples":[{}]}}}}"#, samples.join(",")));
        let catch =
            |(thread, stack)| format!(r#"{{"catch":{{"at":{at},"thread":{thread},"stack":{stack},"held":0}}}}"#);
        self.lines.extend(stacks.iter().enumerate().map(catch));
    }

    /// Each of the following ticks stands for this many, as in a long run.
    pub fn change_interval(&mut self, ticks: u32) {
        let interval = INTERVAL_US * u64::from(ticks);
        if self.interval.replace(interval).unwrap_or(INTERVAL_US) != interval {
            self.add(json!({"interval": {"after": self.now, "interval": interval}}));
        }
    }

    pub fn save(mut self, path: &Path) {
        self.add(json!({"end": {"at": self.now, "exit": {"code": 0}, "leaked_signals": 0}}));
        let (header, mut file) =
            ([json!({"format": "dbgprof", "version": 1}).to_string()], std::fs::File::create(path).unwrap());
        for lines in std::iter::once(&header[..]).chain(self.lines.chunks(5000)) {
            let mut member = GzEncoder::new(&mut file, Compression::fast());
            member.write_all((lines.join("\n") + "\n").as_bytes()).unwrap();
            member.finish().unwrap();
        }
    }

    /// The stacks have 20 to 60 calls, among 20,000 functions with long C++ names. They share only their first few calls.
    pub fn with_distinct_stacks(count: usize) -> Self {
        let (mut recording, mut random) = (Self::new("app", 1), fastrand::Rng::with_seed(1));
        let names: Vec<_> =
            (0..20_000).map(|index| format!("solver::mesh::Block<double, {}>::update_{index}", index % 7)).collect();
        for _ in 0..count {
            let mut callee = 0;
            let mut call = |depth: usize| {
                callee = (callee * 31 + 1 + random.usize(..if depth < 2 { 1 } else { 4 })) % names.len();
                &*names[callee]
            };
            let functions: Vec<_> = (0..20 + recording.stacks % 41).map(&mut call).collect();
            let stack = recording.stack(&functions);
            recording.running(&[stack]);
        }
        recording
    }
}
