//! A report claims nothing that its recording contradicts, or could not have shown.

use super::CauseId;
use crate::analysis::ledger::Cost;
use crate::analysis::notes::Note;
use crate::analysis::{Analysis, SpeedVerdict, analyze};
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{
    DebuggerQuery, ObservedStopKind, Record, Recording, SamplerKind, SamplingObstacle, ThreadState, WaitKind,
};

const NO_BREAKPOINTS: &str = "No breakpoints or watchpoints.\n";
const ONE_BREAKPOINT: &str = "Num Type Disp Enb Address What\n1 breakpoint keep y 0x1 in flux\n\tstop only if i < 0\n";
const NO_OPTIONS: &str = "cuda break_on_launch:  none\ncuda kernel_events:  none\n";
const IN_LAUNCH: &str = "app:main app:cudaLaunchKernel libcuda.so.1:cuLaunchKernel libcudadebugger.so.1:";
const HELD: ThreadState = ThreadState::Held(None);
const WAITING: ThreadState = ThreadState::Asleep(WaitKind::Lock);

fn kept(fixture: &str) -> Recording {
    let path = format!("{}/tests/fixtures/{fixture}.dbgprof", env!("CARGO_MANIFEST_DIR"));
    crate::recording::read_file(std::fs::File::open(path).unwrap()).unwrap()
}

/// Two seconds in this state and one of work, under a cuda-gdb that lists these breakpoints.
fn session(breakpoints: &str, state: ThreadState, trap: Option<ObservedStopKind>, stack: &str) -> Recording {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    builder.add(Record::Answer(DebuggerQuery::Breakpoints, breakpoints.into()));
    builder.add(Record::Answer(DebuggerQuery::Settings, NO_OPTIONS.into()));
    builder.trap = trap;
    builder.spend(2.0, &[(main, state, stack)]);
    builder.spend(1.0, &[(main, ThreadState::Running, "app:main")]);
    builder.finish()
}

fn analysis(recording: &Recording) -> Analysis<'_> {
    analyze(recording, None).unwrap()
}

fn first_finding(recording: &Recording) -> CauseId {
    analysis(recording).diagnosis.findings[0].id
}

fn rules_out(recording: &Recording, id: CauseId) -> bool {
    analysis(recording).diagnosis.ruled_out.iter().any(|cause| cause.id == id)
}

#[test]
fn no_stop_belongs_to_a_kind_of_breakpoint_that_was_not_set() {
    for trap in [ObservedStopKind::Breakpoint, ObservedStopKind::Step, ObservedStopKind::Syscall] {
        assert_eq!(
            first_finding(&session(NO_BREAKPOINTS, HELD, Some(trap), "app:main app:hot")),
            CauseId::DebuggerStops
        );
    }
    assert_eq!(
        first_finding(&session(ONE_BREAKPOINT, HELD, Some(ObservedStopKind::Breakpoint), "app:main app:hot")),
        CauseId::Breakpoint
    );
    for (fixture, id) in [
        ("causes/gpu/graph", CauseId::Breakpoint),
        ("causes/gpu/graph", CauseId::LaunchEvents),
        ("causes/host/fork-per-task", CauseId::Breakpoint),
    ] {
        let diagnosis = analysis(&kept(fixture)).diagnosis;
        assert!(diagnosis.ruled_out.iter().all(|cause| cause.id != id || cause.seconds == 0.0), "{fixture}");
        assert!(diagnosis.added.unwrap().minor.iter().all(|cause| cause.id != id), "{fixture}");
    }
}

#[test]
fn a_watchpoint_that_has_left_its_scope_and_the_list_still_counts() {
    let mut recording = session(NO_BREAKPOINTS, HELD, Some(ObservedStopKind::Step), "app:main app:hot");
    recording.runs[0].start.under.as_mut().unwrap().commands.push("watch local".into());
    assert_eq!(first_finding(&recording), CauseId::Watchpoint);
}

#[test]
fn a_module_that_a_launch_loads_is_no_cost_of_launching() {
    assert_eq!(first_finding(&session(NO_BREAKPOINTS, HELD, None, IN_LAUNCH)), CauseId::ModuleLoads);
    let loading = "app:main app:cudaLaunchKernel libcuda.so.1:cuLibraryGetModule libcudadebugger.so.1:";
    assert_eq!(first_finding(&session(NO_BREAKPOINTS, WAITING, None, loading)), CauseId::ModuleLoads);
}

#[test]
fn breakpoints_are_not_ruled_out_while_the_host_waits_for_a_kernel_that_may_stand_at_one() {
    let mut recording = kept("causes/gpu/wait-each-step");
    recording.runs.remove(0);
    assert!(rules_out(&recording, CauseId::Breakpoint));
    recording.runs[0].answers.insert(DebuggerQuery::Breakpoints, ONE_BREAKPOINT.into());
    assert!(!rules_out(&recording, CauseId::Breakpoint));
}

#[test]
fn a_long_start_rules_out_nothing_that_holds_much_of_the_run() {
    assert!(!rules_out(&kept("causes/host/debuginfod-at-start"), CauseId::CpuContention));
}

#[test]
fn a_program_that_ends_before_its_first_sample_can_be_slow_to_start() {
    let mut recording = kept("causes/host/debuginfod-at-start");
    let run = &mut recording.runs[1];
    let is_programs = |thread: usize| run.processes[run.threads[thread].process.index()].traced;
    let is_programs: Vec<_> = (0..run.threads.len()).map(is_programs).collect();
    run.ticks.iter_mut().for_each(|tick| tick.samples.retain(|sample| !is_programs[sample.thread.index()]));
    let analysis = analysis(&recording);
    assert_eq!(analysis.verdict, Some(SpeedVerdict::SlowToStart));
    assert!(analysis.comparison().can_measure_speedup());
}

#[test]
fn a_weak_lower_bound_is_not_given_beside_a_large_finding() {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    builder.spend(1.0, &[(main, HELD, "app:main")]);
    builder.spend(4.0, &[(main, ThreadState::Running, "app:main libc.so.6:malloc")]);
    assert_eq!(analysis(&builder.finish()).verdict, Some(SpeedVerdict::Unknown));
}

#[test]
fn a_run_alone_that_compiled_ptx_does_not_make_the_debugger_harmless() {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    builder.spend(3.4, &[(main, ThreadState::Running, "app:main libcuda.so.1: libnvidia-ptxjitcompiler.so.1:")]);
    builder.then_debugged();
    let main = builder.thread();
    builder.spend(1.0, &[(main, ThreadState::Running, "app:main")]);
    let recording = builder.finish();
    let analysis = analysis(&recording);
    assert_eq!(analysis.verdict, Some(SpeedVerdict::Unknown));
    assert!(analysis.notes.iter().any(|note| matches!(note, Note::PtxCompiledAlone(_))));
}

#[test]
fn threads_are_not_said_to_be_stopped_if_none_of_the_programs_was() {
    let mut recording = session(NO_BREAKPOINTS, WAITING, None, "app:main");
    recording.runs[0].start.sampler = SamplerKind::Perf;
    recording.runs[0].obstacles.insert(SamplingObstacle::DeepStacks);
    assert!(!analysis(&recording).notes.iter().any(|note| matches!(note, Note::Sampler(_))));
}

#[test]
fn the_backends_thread_takes_none_of_a_launch_loops_time() {
    let recording = kept("libraries/triton");
    assert!(analysis(&recording).subject().cost(Cost::Unknown) < 0.3);
}

#[test]
fn frequent_stops_own_nearly_all_the_time_that_they_add() {
    for fixture in
        ["causes/host/conditional-breakpoint", "causes/host/caught-syscall", "causes/host/software-watchpoint"]
    {
        let added = analysis(&kept(fixture)).diagnosis.added.unwrap();
        assert!(added.unexplained.abs() < 0.05 * added.in_all, "{fixture}: {}", added.unexplained);
    }
}

#[test]
fn on_a_busy_machine_the_wait_for_a_cpu_after_a_stop_belongs_to_the_stop() {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    builder.trap = Some(ObservedStopKind::Breakpoint);
    for _ in 0..100 {
        builder.spend(0.005, &[(main, HELD, "app:main app:hot")]);
        builder.spend(0.005, &[(main, ThreadState::Running, "app:main")]);
    }
    let mut recording = builder.finish();
    for sample in recording.runs[0].ticks.iter_mut().flat_map(|tick| &mut tick.samples) {
        (sample.growth.queued, sample.growth.ran) = (sample.growth.ran, crate::recording::Micros(10));
    }
    let findings = analysis(&recording).diagnosis.findings;
    assert!(findings.len() == 1 && findings[0].id == CauseId::Breakpoint && findings[0].seconds > 0.95, "{findings:?}");
}

/// The recording has a `next` that begins just after a sampled library load of the program's start.
#[test]
fn steps_are_not_taken_for_the_library_loads_before_them() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/remedies/next-after-start.dbgprof");
    let recording = crate::recording::read_file(std::fs::File::open(path).unwrap()).unwrap();
    let findings = crate::analysis::analyze(&recording, None).unwrap().diagnosis.findings;
    assert_eq!(findings.iter().map(|finding| finding.id).collect::<Vec<_>>(), [CauseId::Stepping]);
}
