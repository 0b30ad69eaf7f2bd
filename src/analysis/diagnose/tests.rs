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

fn found(diagnosis: &Diagnosis) -> Vec<(CauseId, f64)> {
    diagnosis.findings.iter().map(|finding| (finding.id, (finding.seconds * 10.0).round() / 10.0)).collect()
}

fn backend(launch: &str) -> String {
    format!("{launch} libcudadebugger.so.1:")
}

#[test]
fn launch_overhead_is_split_by_kernel_and_leaves_a_minor_allocator_to_itself() {
    let heap = format!("{} libc.so.6:free", backend(FLUX));
    let debugged =
        [(2.8, WAITING, &*backend(FLUX)), (1.0, WAITING, &*backend(LIMITER)), (0.2, ThreadState::Running, &*heap)];
    let diagnosis = diagnosis(&[], &debugged);
    assert_eq!(found(&diagnosis), [(CauseId::LaunchOverhead, 3.8)]);
    let places = &diagnosis.findings[0].places;
    let kernel = |index: usize| &*places[index].kernel.as_ref().unwrap().full;
    assert_eq!((kernel(0), diagnosis.findings[0].site().as_deref()), ("flux", Some("step at app.cu:88")));
    assert!((places[0].seconds - 2.8).abs() < 0.01 && kernel(1) == "limiter");
    let allocator = &diagnosis.ruled_out[0];
    assert!(allocator.id == CauseId::AllocatorChurn && (allocator.share - 0.049).abs() < 0.001, "{allocator:?}");
}

#[test]
fn a_major_allocator_is_not_claimed_twice() {
    let heap = format!("{} libc.so.6:free", backend(FLUX));
    let diagnosis = diagnosis(
        &[(0.5, ThreadState::Running, FLUX)],
        &[(3.0, ThreadState::Running, &heap), (2.0, WAITING, &backend(FLUX))],
    );
    assert_eq!(found(&diagnosis), [(CauseId::AllocatorChurn, 3.0), (CauseId::LaunchOverhead, 2.0)]);
    assert!((diagnosis.findings[1].added.unwrap() - 1.5).abs() < 0.01);
    assert!(diagnosis.ruled_out.iter().all(|cause| cause.id != CauseId::AllocatorChurn));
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
    assert_eq!(found(&run(1.2, "app:main app:hot@5")), [(CauseId::DebuggerStops, 1.2)]);
    assert_eq!(found(&run(0.6, "app:main libcuda.so.1:cuInit")), []);
}

#[test]
fn what_was_not_measured_is_not_cleared() {
    let diagnosis = diagnosis(&[], &[(1.0, ThreadState::Running, "")]);
    assert!(diagnosis.undecided_allocator.unwrap().without_stacks > 0.99);
    assert!(
        diagnosis.ruled_out.iter().all(|cause| ![CauseId::AllocatorChurn, CauseId::PageFaults].contains(&cause.id))
    );
}

#[test]
fn a_cause_that_the_debugged_run_has_no_stacks_for_has_saved_no_time() {
    let alone = [(1.0, ThreadState::Running, "app:main libc.so.6:malloc")];
    let added = diagnosis(&alone, &[(9.0, ThreadState::Running, "")]).added.unwrap();
    assert!(added.minor.is_empty() && (added.unexplained - 8.0).abs() < 0.1, "{:?}", added.minor);
}

#[test]
fn own_code_that_gives_no_stacks_in_the_debugged_loop_has_saved_no_time() {
    let launch = format!("{FLUX} libcudadebugger.so.1:");
    let alone = [(0.01, ThreadState::Running, "app:main app:step@90"), (0.01, ThreadState::Running, FLUX)].repeat(50);
    let debugged = [(0.05, ThreadState::Running, ""), (0.05, WAITING, &*launch)].repeat(50);
    let added = diagnosis(&alone, &debugged).added.unwrap();
    assert!(added.unexplained > 1.0, "{}", added.unexplained);
    assert!(added.minor.iter().all(|cause| cause.added > 0.0), "{:?}", added.minor);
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
    let id = |stack| stops(&[(Some(ObservedStopKind::Breakpoint), stack)], None).findings[0].id;
    assert_eq!(id("app:main app:hot"), CauseId::Breakpoint);
    assert_eq!(id("app:main libc.so.6:dlopen ld-linux-x86-64.so.2:"), CauseId::LibraryLoads);
    assert_eq!(id("app:main app:__jit_debug_register_code"), CauseId::JitRegistration);
    assert_eq!(id("app:main libstdc++.so.6:__cxa_throw"), CauseId::Catchpoint);
    assert_eq!(id("app:main app:cudaFree libcuda.so.1:cudbgReportDriverApiError"), CauseId::ApiErrors);
}

#[test]
fn stops_without_a_reason_clear_no_kind_of_stop() {
    let diagnosis =
        stops(&[(Some(ObservedStopKind::Syscall), "app:main libc.so.6:read"), (None, "app:main app:other")], None);
    assert_eq!(diagnosis.findings[0].id, CauseId::Catchpoint);
    assert!(diagnosis.ruled_out.iter().all(|cause| ![CauseId::Breakpoint, CauseId::Signals].contains(&cause.id)));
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

/// A loop with a breakpoint, and a wait after it. Each pair is the seconds of work in each of 200 turns, and of that wait.
fn with_breakpoint(alone: (f64, f64), debugged: (f64, f64)) -> Diagnosis {
    let mut builder = TestRecordingBuilder::native();
    builder.trap = Some(ObservedStopKind::Breakpoint);
    for (held, (work, wait)) in [(0.0, alone), (0.01, debugged)] {
        (held > 0.0).then(|| builder.then_debugged());
        let main = builder.thread();
        for _ in 0..200 {
            builder.spend(work, &[(main, ThreadState::Running, "app:main@1 app:work@9")]);
            builder.spend(held, &[(main, ThreadState::Held(None), "app:main@2 libhot.so:hot@5")]);
        }
        builder.spend(wait, &[(main, WAITING, "app:main@3 libc.so.6:sem_wait")]);
    }
    crate::analysis::analyze(&builder.finish(), None).unwrap().diagnosis
}

#[test]
fn stops_do_not_claim_work_or_waits_that_grew_beside_them() {
    let diagnosis = with_breakpoint((0.005, 0.5), (0.01, 1.5));
    assert_eq!(found(&diagnosis), [(CauseId::Breakpoint, 2.0)]);
    let added = diagnosis.added.unwrap();
    assert!((added.in_all - 4.0).abs() < 0.05 && added.unexplained > 0.95, "{}", added.unexplained);
}

#[test]
fn a_wait_that_makes_up_for_a_slow_loop_is_saved_and_hides_no_finding() {
    let diagnosis = with_breakpoint((0.005, 2.5), (0.005, 0.5));
    assert_eq!(found(&diagnosis), [(CauseId::Breakpoint, 2.0)]);
    let saved = *diagnosis.added.unwrap().minor.last().unwrap();
    assert!(saved.id == CauseId::ShorterWaits && (saved.added + 2.0).abs() < 0.05, "{saved:?}");
}

#[test]
fn a_wait_beside_a_held_thread_is_a_deadlock_only_if_it_does_not_end_by_itself() {
    let findings = |wait, ends_by_itself| {
        let mut builder = TestRecordingBuilder::debugged();
        let (main, other) = (builder.thread(), builder.thread());
        builder.spend(3.0, &[(main, WAITING, wait), (other, ThreadState::Held(None), "app:worker")]);
        let recording = if ends_by_itself {
            builder.spend(0.1, &[(main, ThreadState::Running, "app:main")]);
            builder.finish()
        } else {
            builder.cut_short()
        };
        diagnosis_of(&recording).findings.iter().map(|finding| finding.id).collect::<Vec<_>>()
    };
    assert_eq!(findings("app:main libc.so.6:read", false), [CauseId::DebuggerDeadlock]);
    assert_eq!(findings("app:main libc.so.6:sem_timedwait", true), []);
    assert_eq!(findings("app:main libc.so.6:clock_nanosleep", false), []);
}

#[test]
fn every_cause_is_in_the_manual() {
    let manual = include_str!("../../../docs/causes.md");
    let ids = <CauseId as strum::IntoEnumIterator>::iter();
    let missing: Vec<_> = ids.filter(|id| !manual.contains(&format!(" `{id}`"))).collect();
    assert_eq!(missing, []);
}
