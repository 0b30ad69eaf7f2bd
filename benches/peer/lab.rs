//! A directory with the workload in it, and what can be measured of a command.

use nix::sys::resource::{UsageWho, getrusage};
use nix::time::{ClockId, clock_gettime};
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

pub const WORKLOAD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testprogs/host/busy.c");

pub struct Lab(TempDir);

/// The `NAME NUMBER` lines that a command printed, and beside them `wall`, `cpu`, `peak` (KiB) and `finished`.
pub type Figures = HashMap<String, f64>;

impl Lab {
    pub fn new() -> Self {
        let lab = Self(tempfile::tempdir().unwrap());
        lab.measure(&format!("cc -O2 -g -pthread -o busy {WORKLOAD} -ldl"));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn size(&self, name: &str) -> f64 {
        self.path(name).metadata().unwrap().len() as f64
    }

    /// `dbgprof` in the script is the one that was just built.
    pub fn measure(&self, script: &str) -> Figures {
        let now = || Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC).unwrap()).as_secs_f64();
        let cpu = || {
            let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
            [usage.user_time(), usage.system_time()]
                .iter()
                .map(|time| time.tv_sec() as f64 + time.tv_usec() as f64 / 1e6)
                .sum::<f64>()
        };
        let mut command = Command::new("time");
        command.args(["-f", "\npeak %M", "sh", "-c", &script.replace("dbgprof", env!("CARGO_BIN_EXE_dbgprof"))]);
        let (began, spent) = (now(), cpu());
        let output = command
            .current_dir(&self.0)
            .env("HOME", self.0.path())
            .stdin(Stdio::null())
            .output()
            .expect("GNU time is missing");
        let own = [("finished", now()), ("wall", now() - began), ("cpu", cpu() - spent)];
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{script}: {text}");
        let printed = text
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter_map(|(name, number)| Some((name, number.parse().ok()?)));
        printed.chain(own).map(|(name, number)| (name.into(), number)).collect()
    }

    /// Returns the lines of the recording `out`.
    pub fn records(&self) -> Vec<serde_json::Value> {
        let text = flate2::read::MultiGzDecoder::new(std::fs::File::open(self.path("out")).unwrap());
        serde_json::Deserializer::from_reader(std::io::BufReader::new(text)).into_iter().map(Result::unwrap).collect()
    }

    /// In the recording `out`, and only those that were taken while it ran.
    pub fn stacks_of_busiest_thread(&self) -> f64 {
        let mut counts = HashMap::<_, f64>::new();
        for record in self.records() {
            let catch = &record["catch"];
            *counts.entry(catch["thread"].as_u64()).or_default() += f64::from(catch["stack"].is_u64());
        }
        counts.into_values().fold(0.0, f64::max)
    }

    /// The first run of the recording `out`.
    pub fn recorded(&self) -> serde_json::Value {
        self.measure("dbgprof report out --format json -o json");
        serde_json::from_slice::<serde_json::Value>(&std::fs::read(self.path("json")).unwrap()).unwrap()["runs"][0]
            .take()
    }
}

/// Each in turn, so that a machine that gets busy slows all alike. The result is by item, then by round.
pub fn interleaved<T, const N: usize>(
    rounds: usize,
    items: &[T; N],
    measure: impl Fn(&T) -> Figures,
) -> [Vec<Figures>; N] {
    let mut results = std::array::from_fn(|_| Vec::new());
    for _ in 0..rounds {
        items.iter().zip(&mut results).for_each(|(item, results)| results.push(measure(item)));
    }
    results
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
