//! Judges the recordings that `scripts/measure trace` made on a real GPU, by the programs' own stopwatches and CUDA events.

use crate::support::{Report, Sandbox, fixture};
use serde_json::Value;

struct KeptCase {
    report: Report,
    json: Value,
    text: String,
    /// What the program and the script measured.
    own: Value,
}

impl KeptCase {
    fn open(name: &str) -> Self {
        let (sandbox, recording) = (Sandbox::new(), fixture(&format!("traces/{name}.dbgprof")));
        let json = sandbox.render(&recording, "json", &[]);
        Self {
            report: Report::parse(&json),
            json: serde_json::from_str(&json).unwrap(),
            text: sandbox.render(&recording, "text", &["--full"]).split_whitespace().collect::<Vec<_>>().join(" "),
            own: serde_json::from_str(&sandbox.read(fixture(&format!("traces/{name}.json")))).unwrap(),
        }
    }

    fn own(&self, name: &str) -> f64 {
        self.own[name].as_f64().unwrap()
    }

    #[track_caller]
    fn assert_first(&self, id: &str, stopwatch: f64) {
        let first = &self.report.findings[0];
        assert!(first.id == id && (first.seconds / stopwatch - 1.0).abs() <= 0.2, "{stopwatch}: {first:?}");
    }

    #[track_caller]
    fn assert_says(&self, words: &str) {
        assert!(self.text.contains(words), "{words:?} is not in {}", self.text);
    }
}

#[test]
fn launches_are_exact_and_kernel_times_agree_with_cuda_events() {
    for (name, part) in [("kernels-cpp", ""), ("kernels-cupy", "settle"), ("kernels-pytorch", "cos_kernel")] {
        let case = KeptCase::open(name);
        let kernels = case.json["gpu"]["kernels"].as_array().unwrap();
        let timed = kernels.iter().filter(|kernel| kernel["short_name"].as_str().unwrap().contains(part));
        let sum = |field| timed.clone().map(|kernel| kernel[field].as_f64().unwrap()).sum::<f64>();
        assert_eq!(sum("launches"), case.own("launches"), "{name}");
        assert!((sum("gpu_s") / case.own("events") - 1.0).abs() <= 0.05, "{name}: {}", sum("gpu_s"));
    }
    assert!(
        Sandbox::new()
            .render(&fixture("traces/device-copies.dbgprof"), "text", &[])
            .contains(" 20,000 copies: 4.1 µs each alone")
    );
    KeptCase::open("launch-count").assert_says(" 50,000 launches: 3.5 µs each alone, 67 µs debugged");
}

#[test]
fn a_debug_build_comes_first_and_the_debugger_is_not_blamed() {
    let case = KeptCase::open("debug-build-queued");
    case.assert_first("device-debug-build", case.own("lost"));
    assert!(case.report.findings[0].share_of("react") > 0.9 && !case.report.has_note("device-debug-build"));
    case.assert_says("The debugger is not to blame");
}

#[test]
fn a_busy_neighbour_is_named_with_its_seconds_and_an_idle_one_is_only_noted() {
    for (name, is_uncertain) in [("shared-short-kernels", false), ("shared-long-kernels", true)] {
        let case = KeptCase::open(name);
        case.assert_first("gpu-sharing", case.own("loop") - case.own("unshared"));
        case.assert_says("ran kernels of neighbour (pid ");
        assert_eq!(case.text.contains("can be off by"), is_uncertain, "{}", case.text);
    }
    let idle = KeptCase::open("idle-neighbour").report;
    assert!(idle.has_note("gpu-sharing") && idle.findings.is_empty(), "{idle:?}");
}

#[test]
fn the_sanitizer_gets_the_kernel_that_costs_and_only_filters_that_gain() {
    let [race, launches, kernels] = ["racecheck", "memcheck-launches", "memcheck-kernels"].map(KeptCase::open);
    [&race, &launches, &kernels].iter().for_each(|case| case.assert_first("sanitizer", case.own("lost")));
    assert!(race.report.findings[0].share_of("blur") > 0.99);
    launches.assert_says("kernel launches, sanitizer's libraries");
    race.assert_says("`--kernel-name kns=blur --launch-");
    launches.assert_says("`--launch-count 2500`");
    assert!((launches.report.findings[0].share_of("blur") - 0.2).abs() < 1e-6);
    assert!(kernels.report.findings[0].remedies.iter().all(|remedy| !remedy.action.contains("--")), "{}", kernels.text);
}

/// The recording has 300 launches, of which 60 are of `blur`. The sanitizer counts them all.
#[test]
fn the_sanitizers_filter_reaches_the_first_launch_of_the_kernel_that_it_names() {
    let sandbox = Sandbox::new();
    for (first_launch, options) in [
        (Some(2), "--launch-count 16`"),
        (Some(200), "--launch-count 205`"),
        (None, "--launch-skip N --launch-count M`, where N and M count the launches of all kernels"),
    ] {
        sandbox.copy_edited(&fixture("traces/racecheck.dbgprof"), "edited", |record| {
            let kernels = record.pointer_mut("/gpu-trace/kernels").and_then(Value::as_array_mut);
            for kernel in kernels.into_iter().flatten() {
                kernel["first_launch"] = first_launch.into();
            }
        });
        let report = sandbox.report_of("edited");
        let action = &report.finding("sanitizer").remedies[0].action;
        assert!(action.contains(&format!("`--kernel-name kns=blur {options}")), "{action}");
    }
}
