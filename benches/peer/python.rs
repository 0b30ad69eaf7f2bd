//! What Python frames add to the time that sampling takes from a program.

use crate::lab::{Lab, WORKLOAD, interleaved, median, verdict};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testprogs/python/deep.py");
const SECONDS: f64 = 2.0;
const DEPTH: u32 = 50;
const GOAL: f64 = 0.01;

/// The baseline is a copy of the interpreter that dbgprof does not recognise, because one of its exports is renamed.
/// So `DBGPROF_BENCH_PYTHON` must name an interpreter that needs no libpython, as Debian's and conda-forge's are.
pub fn added_cost(lab: &Lab) {
    let python = std::env::var("DBGPROF_BENCH_PYTHON").unwrap_or("/usr/bin/python3".into());
    lab.measure(&format!("cc -O2 -shared -fPIC -pthread -o libbusy.so {WORKLOAD} -ldl"));
    // `lab.measure` replaces the word `dbgprof`, which this path may hold.
    let [interpreter, home] = [("interpreter", &*python), ("home", python.rsplitn(3, '/').last().unwrap())]
        .map(|(link, target)| std::os::unix::fs::symlink(target, lab.path(link)).map(|()| link).unwrap());
    lab.measure(&format!(
        "cp {interpreter} known && perl -0777 -pe s/PyEval_EvalFrameEx/PyEval_EvalFrameXx/g known > unknown && chmod +x unknown"
    ));
    println!("\nTime taken from a busy thread below {DEPTH} frames of {python}");
    println!("  {:24} {:>8} {:>8} {:>7} {:>13} {:>11}", "", "without", "with", "added", "stop, µs", "stacks/s");
    let under_gdb = "gdb -nx -batch -readnever -ex run --args";
    for (name, options, debugger) in [
        ("seize", "--sampler ptrace", ""),
        ("seize at every tick", "--sampler ptrace --rate 200", ""),
        ("borrow", "--sampler ptrace", under_gdb),
        ("perf_event", "--sampler perf", ""),
        ("perf_event under gdb", "--sampler perf", under_gdb),
    ] {
        let [without, with] = interleaved(7, &["unknown", "known"], |&copy| {
            let program = format!("{debugger} ./{copy} {PROGRAM} {SECONDS} {DEPTH}");
            let mut figures =
                lab.measure(&format!("PYTHONHOME=$PWD/{home} dbgprof run -q -o out {options} -- {program}"));
            let records = lab.records();
            let has_frames = records.iter().any(|record| record["names"][1]["functions"][0]["name"] == "py::level_0");
            assert_eq!(has_frames, copy == "known", "in the run of ./{copy}");
            // The last stacks are those of the busy loop, and not of the imports before it.
            let captures = || records.iter().map(|record| &record["catch"]).filter(|capture| capture["stack"].is_u64());
            let end = captures().filter_map(|capture| capture["at"].as_f64()).fold(0.0, f64::max);
            let in_loop =
                captures().filter(|capture| (0.5e6..1.5e6).contains(&(end - capture["at"].as_f64().unwrap())));
            let held: Vec<_> = in_loop.map(|capture| capture["held"].as_f64().unwrap()).collect();
            figures.extend([("stacks".into(), held.len() as f64), ("held".into(), median(held))]);
            figures
        });
        let both = |figure: &str| [&without, &with].map(|runs| median(runs.iter().map(|run| run[figure])));
        let ([taken_without, taken_with], held, stacks) =
            (both("taken").map(|it| 100.0 * it), both("held"), both("stacks"));
        let added = median(with.iter().zip(&without).map(|(with, without)| with["taken"] - without["taken"]));
        println!(
            "  {name:24} {taken_without:7.2}% {taken_with:7.2}% {:7.2} {:5.0} → {:5.0} {:4.0} → {:4.0}  {}",
            100.0 * added,
            held[0],
            held[1],
            stacks[0],
            stacks[1],
            verdict(added < GOAL)
        );
    }
}
