use super::*;
use crate::analysis::compare::ComparedRunIds;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{DebuggerQuery, ObservedStopKind, Record, Recording, ThreadState, WaitKind};

const FLUX: &str = "app:main app:step@88 app:flux app:stub=flux app:cudaLaunchKernel libcuda.so.1:";
const LIMITER: &str = "app:main app:step@91 app:stub=limiter app:cudaLaunchKernel libcuda.so.1:";
const SYNC: &str = "app:main app:cudaDeviceSynchronize libcuda.so.1:";
const WAITING: ThreadState = ThreadState::Asleep(WaitKind::Lock);

type Phases<'a> = &'a [(f64, ThreadState, &'a str)];

fn recording(alone: Phases, debugged: Phases) -> Recording {
    let mut builder = if alone.is_empty() { TestRecordingBuilder::debugged() } else { TestRecordingBuilder::native() };
    for (index, phases) in [alone, debugged].into_iter().filter(|phases| !phases.is_empty()).enumerate() {
        if index > 0 {
            builder.then_debugged();
        }
        let main = builder.thread();
        phases.iter().for_each(|&(seconds, state, stack)| builder.spend(seconds, &[(main, state, stack)]));
    }
    builder.finish()
}

fn diagnosis(alone: Phases, debugged: Phases) -> Diagnosis {
    diagnosis_of(&recording(alone, debugged))
}

fn diagnosis_of(recording: &Recording) -> Diagnosis {
    let stacks = ClassifiedStacks::of(recording);
    let ledgers = RunLedger::of_each_run(&stacks);
    diagnose(ComparedRunIds::of(&ledgers).unwrap().compare(&ledgers, &ledgers), &stacks, None, None)
}

fn found(diagnosis: &Diagnosis) -> Vec<(&str, f64)> {
    diagnosis.findings.iter().map(|finding| (finding.id.0, (finding.seconds * 10.0).round() / 10.0)).collect()
}

fn backend(launch: &str) -> String {
    format!("{launch} libcudadebugger.so.1:")
}

#[test]
fn launch_overhead_is_split_by_kernel_and_takes_a_minor_allocator() {
    let heap = format!("{} libc.so.6:free", backend(FLUX));
    let debugged =
        [(2.8, WAITING, &*backend(FLUX)), (1.0, WAITING, &*backend(LIMITER)), (0.2, ThreadState::Running, &*heap)];
    let diagnosis = diagnosis(&[], &debugged);
    assert_eq!(found(&diagnosis), [("launch-overhead", 4.0)]);
    let places = &diagnosis.findings[0].places;
    let kernel = |index: usize| &*places[index].kernel.as_ref().unwrap().full;
    assert_eq!((kernel(0), diagnosis.findings[0].site().as_deref()), ("flux", Some("step at app.cu:88")));
    assert!((places[0].seconds - 3.0).abs() < 0.01 && kernel(1) == "limiter");
    let allocator = &diagnosis.ruled_out[0];
    assert!(allocator.id == causes::allocator_churn::ID && (allocator.share - 0.049).abs() < 0.001, "{allocator:?}");
}

#[test]
fn a_major_allocator_is_not_claimed_twice() {
    let heap = format!("{} libc.so.6:free", backend(FLUX));
    let diagnosis = diagnosis(
        &[(0.5, ThreadState::Running, FLUX)],
        &[(3.0, ThreadState::Running, &heap), (2.0, WAITING, &backend(FLUX))],
    );
    assert_eq!(found(&diagnosis), [("allocator-churn", 3.0), ("launch-overhead", 1.5)]);
    assert!(diagnosis.ruled_out.iter().all(|cause| cause.id.0 != "allocator-churn"));
}

#[test]
fn launches_that_cost_about_the_same_alone_are_no_overhead() {
    assert_eq!(found(&diagnosis(&[(1.0, ThreadState::Running, FLUX)], &[(1.3, ThreadState::Running, FLUX)])), []);
}

#[test]
fn slow_launches_that_hide_behind_a_busy_gpu_are_no_overhead() {
    let alone = [(0.1, ThreadState::Running, FLUX), (1.9, ThreadState::Running, SYNC)];
    assert_eq!(found(&diagnosis(&alone, &[(1.5, WAITING, &backend(FLUX)), (0.55, WAITING, SYNC)])), []);
}

#[test]
fn stops_are_a_finding_unless_they_are_an_ordinary_start() {
    let run = |seconds, held| {
        diagnosis(&[], &[(seconds, ThreadState::Held(None), held), (1.0, ThreadState::Running, "app:main")])
    };
    assert_eq!(found(&run(1.2, "app:main app:hot@5")), [("debugger-stops", 1.2)]);
    assert_eq!(found(&run(0.6, "app:main libcuda.so.1:cuInit")), []);
}

#[test]
fn what_was_not_measured_is_not_cleared() {
    let diagnosis = diagnosis(&[], &[(1.0, ThreadState::Running, "")]);
    assert!(diagnosis.undecided_allocator.unwrap().without_stacks > 0.99);
    assert!(diagnosis.ruled_out.iter().all(|cause| !["allocator-churn", "page-faults"].contains(&cause.id.0)));
}

#[test]
fn a_few_samples_prove_nothing() {
    let diagnosis = diagnosis(&[], &[(0.05, ThreadState::Running, "app:main libc.so.6:malloc")]);
    assert_eq!(diagnosis.why_no_findings, Some(NoFindingsReason::TooFewSamples));
}

/// Each phase is one second of stops with this trap and this stack.
fn stops(phases: &[(Option<ObservedStopKind>, &str)], settings: Option<&str>) -> Diagnosis {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    settings.into_iter().for_each(|settings| builder.add(Record::Answer(DebuggerQuery::Settings, settings.into())));
    for &(trap, stack) in phases {
        builder.trap = trap;
        builder.spend(1.0, &[(main, ThreadState::Held(None), stack)]);
        builder.spend(0.5, &[(main, ThreadState::Running, "app:main")]);
    }
    diagnosis_of(&builder.finish())
}

#[test]
fn a_breakpoint_is_named_by_the_function_that_it_is_in() {
    let id = |stack| stops(&[(Some(ObservedStopKind::Breakpoint), stack)], None).findings[0].id.0;
    assert_eq!(id("app:main app:hot"), "breakpoint");
    assert_eq!(id("app:main libc.so.6:dlopen ld-linux-x86-64.so.2:"), "library-loads");
    assert_eq!(id("app:main app:__jit_debug_register_code"), "jit-registration");
    assert_eq!(id("app:main libstdc++.so.6:__cxa_throw"), "catchpoint");
    assert_eq!(id("app:main app:cudaFree libcuda.so.1:cudbgReportDriverApiError"), "api-errors");
}

#[test]
fn stops_without_a_reason_clear_no_kind_of_stop() {
    let diagnosis =
        stops(&[(Some(ObservedStopKind::Syscall), "app:main libc.so.6:read"), (None, "app:main app:other")], None);
    assert_eq!(diagnosis.findings[0].id.0, "catchpoint");
    assert!(diagnosis.ruled_out.iter().all(|cause| !["breakpoint", "signals"].contains(&cause.id.0)));
}

#[test]
fn an_option_that_the_debugger_lacks_is_not_advised() {
    let failing = [(None, "app:main app:cudaFree libcuda.so.1:cudbgReportDriverApiError")];
    let commands = |settings| {
        let changes =
            stops(&failing, Some(settings)).findings.remove(0).remedies.into_iter().filter_map(|remedy| remedy.change);
        changes.flat_map(|change| change.commands).collect::<Vec<_>>()
    };
    assert_eq!(commands("cuda api_failures:  ignore\ncuda driver_logs:  on").len(), 2);
    assert_eq!(commands("cuda api_failures:  ignore\ncuda driver_log_level:  error"), ["set cuda api_failures hide"]);
    assert!(commands("The index cache is off.").is_empty());
}
