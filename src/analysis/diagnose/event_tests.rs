use super::*;
use crate::analysis::analyze;
use crate::analysis::thresholds::COUNT_TOLERANCE;

fn findings(fixture: &str) -> Vec<Finding> {
    let path = format!("{}/tests/fixtures/{fixture}.dbgprof", env!("CARGO_MANIFEST_DIR"));
    let recording = crate::recording::read_file(std::fs::File::open(path).unwrap()).unwrap();
    analyze(&recording, None).unwrap().diagnosis.findings
}

fn first_finding(fixture: &str) -> Finding {
    findings(fixture).remove(0)
}

fn events(fixture: &str, id: CauseId) -> Option<FindingEventCountAndCost> {
    findings(fixture).iter().find(|finding| finding.id == id).unwrap_or_else(|| panic!("{fixture} lacks {id}")).events
}

/// The true counts follow from the commands in testprogs/cases/causes.toml.
#[test]
fn counts_are_within_a_tenth_of_the_truth() {
    let cases = [
        ("causes/host/conditional-breakpoint", CauseId::Breakpoint, 3000),
        ("causes/host/signals-then-breakpoint", CauseId::Breakpoint, 2500),
        ("causes/gpu/host-breakpoint", CauseId::Breakpoint, 20),
        ("causes/gpu/device-breakpoint", CauseId::DeviceBreakpoint, 12),
        ("sessions/gpu-kernel-ignore-count", CauseId::DeviceBreakpoint, 30),
        ("sessions/gpu-next-in-kernel", CauseId::Stepping, 21),
        ("sessions/gpu-urgent-signal", CauseId::Signals, 40),
        ("causes/host/two-signals", CauseId::Signals, 2000),
        ("causes/host/raised-signals", CauseId::Signals, 20_000),
        ("causes/host/guard-page", CauseId::Signals, 7000),
        ("causes/host/timer-signals", CauseId::Signals, 8000),
        ("causes/gpu/raised-signals", CauseId::Signals, 25),
        ("causes/host/thread-per-task", CauseId::ThreadChurn, 4000),
        ("causes/host/thread-waves", CauseId::ThreadChurn, 3200),
        ("causes/host/threads-then-libraries", CauseId::ThreadChurn, 3000),
        ("causes/host/stand-in-errors", CauseId::ApiErrors, 4000),
        ("causes/host/caught-syscall", CauseId::Catchpoint, 12_000),
        ("causes/host/reopen-plugin", CauseId::LibraryLoads, 1000),
        ("causes/host/many-plugins", CauseId::LibraryLoads, 200),
        ("causes/host/jit-register", CauseId::JitRegistration, 120),
        ("causes/gpu/break-on-launch", CauseId::LaunchEvents, 16),
        ("causes/gpu/launch-loop", CauseId::LaunchOverhead, 20_000),
        ("causes/gpu/pipeline", CauseId::LaunchOverhead, 15_000),
        ("libraries/cupy", CauseId::LaunchOverhead, 45_000),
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
        ("causes/host/call-in-condition", CauseId::Breakpoint),
        ("causes/host/ignored-breakpoint", CauseId::Breakpoint),
        ("causes/host/watchpoint-and-breakpoint", CauseId::Breakpoint),
        ("causes/gpu/failing-peer-access", CauseId::ApiErrors),
        ("causes/gpu/timer-signals", CauseId::Signals),
        ("causes/gpu/dlopen", CauseId::LibraryLoads),
        ("causes/gpu/kernel-events", CauseId::LaunchOverhead),
        ("libraries/pytorch", CauseId::LaunchOverhead),
    ];
    cases.into_iter().for_each(|(fixture, id)| assert_eq!(events(fixture, id), None, "{fixture}"));
}

#[test]
fn the_count_times_the_added_cost_of_one_event_is_the_added_time() {
    for fixture in [
        "causes/gpu/launch-loop",
        "causes/host/conditional-breakpoint",
        "causes/host/raised-signals",
        "libraries/thrust",
    ] {
        let finding = first_finding(fixture);
        let FindingEventCountAndCost { count, each, each_alone, .. } = finding.events.unwrap();
        let product = count as f64 * (each - each_alone.unwrap_or(0.0));
        assert!((product - finding.added.unwrap()).abs() < 1e-6, "{fixture}: {finding:?}");
    }
}
