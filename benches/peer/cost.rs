//! What sampling takes from the program, and what the answer takes.

use crate::lab::{Lab, interleaved, median, verdict};

const PERF: &str = "perf record -q --no-bpf-event --call-graph dwarf -o perf.data";
const SECONDS: f64 = 2.0;

/// A sampler's gaps less those of the unsampled run in the same round.
pub fn time_taken(lab: &Lab) {
    for sleepers in [0, 1000] {
        let busy = format!("./busy {SECONDS} {sleepers}");
        let under_gdb = format!("gdb -nx -batch -ex run --args {busy}");
        // The shell's parent is dbg-worker, which does the sampling.
        let sampled = |sampler, command| {
            format!("exec dbgprof run -q -o out --sampler {sampler} -- sh -c 'PROFILER=$PPID exec {command}'")
        };
        // The name, the command, the index of its unsampled twin, and the goal.
        let ways = [
            ("unsampled", busy.clone(), 0, None),
            ("perf record at 200 Hz", format!("exec {PERF} -F 200 {busy}"), 0, None),
            ("perf_event", sampled("perf", &busy), 0, Some(0.01)),
            ("seize", sampled("ptrace", &busy), 0, Some(0.03)),
            ("unsampled under gdb", under_gdb.clone(), 4, None),
            ("borrow", sampled("ptrace", &under_gdb), 4, Some(0.03)),
        ];
        let results = interleaved(7, &ways, |(name, command, _, goal)| {
            let mut figures = lab.measure(command);
            if goal.is_some() {
                let run = lab.recorded();
                assert_eq!(run["sampler"] == "perf", *name == "perf_event", "perf_event is not allowed here");
                let stacks = lab.stacks_of_busiest_thread();
                figures.extend([("overhead".into(), run["overhead"].as_f64().unwrap()), ("stacks".into(), stacks)]);
            }
            figures
        });
        println!("\nTime taken from a busy thread beside {sleepers} sleeping ones");
        for (index, ((name, _, twin, goal), runs)) in ways.iter().zip(&results).enumerate() {
            let of = |figure: &str| median(runs.iter().map(|run| run[figure]));
            let taken = median(runs.iter().zip(&results[*twin]).map(|(run, twin)| run["taken"] - twin["taken"]));
            print!("  {name:22} {:5.2}%", 100.0 * if index == *twin { of("taken") } else { taken });
            if let Some(goal) = goal {
                let (stacks, cores) = (of("stacks") / (SECONDS + 0.3), of("profilers_cores"));
                assert!(cores > 0.0, "the process whose CPU time was read did not sample");
                let is_met = taken <= *goal && stacks >= 25.0 && cores < 0.25 && (of("overhead") - taken).abs() <= 0.02;
                print!(
                    "  reported {:.2}%  {stacks:3.0} stacks/s  {cores:.2} cores  {}",
                    100.0 * of("overhead"),
                    verdict(is_met)
                );
            }
            println!();
        }
    }
}

pub fn beside_perf(lab: &Lab) {
    let tools = [
        (format!("{PERF} -F 999 ./busy {SECONDS} && perf report -i perf.data --stdio > summary"), "perf.data"),
        (format!("dbgprof run -o out --rate 999 ./busy {SECONDS} 2> summary"), "out"),
    ];
    let [perf, ours] = interleaved(7, &tools, |(command, file)| {
        let mut figures = lab.measure(command);
        figures.extend([("wait".into(), figures["finished"] - figures["ended"]), ("size".into(), lab.size(file))]);
        figures
    });
    println!("\nAt 999 Hz, beside perf record and perf report");
    let rows = [
        ("from the program's end to the summary", "wait", 1e3, "ms", 0.5),
        ("peak memory", "peak", 1.0 / 1024.0, "MiB", 1.0),
        ("file size", "size", 1e-3, "kB", 0.01),
    ];
    for (name, figure, scale, unit, goal) in rows {
        let [theirs, own] = [&perf, &ours].map(|runs| scale * median(runs.iter().map(|run| run[figure])));
        let ratio = median(ours.iter().zip(&perf).map(|(ours, perf)| ours[figure] / perf[figure]));
        println!("  {name:38} {ratio:.4} of perf's ({own:.0} against {theirs:.0} {unit})  {}", verdict(ratio <= goal));
    }
}
