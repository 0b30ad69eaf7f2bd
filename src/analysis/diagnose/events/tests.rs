use super::*;
use crate::analysis::analyze;
use crate::analysis::thresholds::COUNT_TOLERANCE;

/// The events of the first finding with this id in a kept recording.
fn events(fixture: &str, id: &str) -> Option<FindingEventCountAndCost> {
    let path = format!("{}/tests/fixtures/{fixture}.dbgprof", env!("CARGO_MANIFEST_DIR"));
    let recording = crate::recording::read_file(std::fs::File::open(path).unwrap()).unwrap();
    let findings = analyze(&recording, None).unwrap().diagnosis.findings;
    findings.iter().find(|finding| finding.id.0 == id).unwrap_or_else(|| panic!("{fixture} lacks {id}")).events
}

/// The true counts follow from the commands in testprogs/cases.toml.
#[test]
fn counts_are_within_a_tenth_of_the_truth() {
    let cases = [
        ("host/conditional-breakpoint", "breakpoint", 3000),
        ("host/signals-then-breakpoint", "breakpoint", 2500),
        ("causes/host-breakpoint", "breakpoint", 20),
        ("causes/device-breakpoint", "device-breakpoint", 12),
        ("sessions/gpu-kernel-ignore-count", "device-breakpoint", 30),
        ("sessions/gpu-next-in-kernel", "stepping", 21),
        ("sessions/gpu-urgent-signal", "signals", 40),
        ("host/raised-signals", "signals", 20_000),
        ("host/guard-page", "signals", 7000),
        ("host/timer-signals", "signals", 8000),
        ("causes/raised-signals", "signals", 25),
        ("host/thread-per-task", "thread-churn", 4000),
        ("host/thread-waves", "thread-churn", 3200),
        ("host/threads-then-libraries", "thread-churn", 3000),
        ("host/stand-in-errors", "api-errors", 4000),
        ("causes/failing-free", "api-errors", 15),
        ("causes/failing-peer-access", "api-errors", 10),
        ("remedy-api-errors", "api-errors", 80),
        ("host/caught-syscall", "catchpoint", 12_000),
        ("host/reopen-plugin", "library-loads", 1000),
        ("host/many-plugins", "library-loads", 200),
        ("host/jit-register", "jit-registration", 120),
        ("causes/break-on-launch", "launch-events", 16),
        ("causes/launch-loop", "launch-overhead", 20_000),
        ("causes/pipeline", "launch-overhead", 15_000),
        ("libraries/cupy", "launch-overhead", 45_000),
    ];
    let counted = cases.map(|(fixture, id, truth)| (fixture, events(fixture, id).map(|events| events.count), truth));
    let is_right = |count: u64, truth: u64| count.abs_diff(truth) as f64 <= COUNT_TOLERANCE * truth as f64;
    let wrong: Vec<_> =
        counted.iter().filter(|(_, count, truth)| !count.is_some_and(|count| is_right(count, *truth))).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn there_is_no_count_where_switches_would_mislead() {
    let cases = [
        ("host/ignored-breakpoint", "breakpoint"),
        ("host/watchpoint-and-breakpoint", "breakpoint"),
        ("causes/timer-signals", "signals"),
        ("causes/dlopen", "library-loads"),
        ("causes/kernel-events", "launch-overhead"),
        ("libraries/pytorch", "launch-overhead"),
    ];
    cases.into_iter().for_each(|(fixture, id)| assert_eq!(events(fixture, id), None, "{fixture}"));
}
