use super::*;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{Micros, ProgramExit, Recording, ThreadState, WaitKind};

fn slowdown(recording: &Recording) -> Option<Slowdown> {
    let stacks = ClassifiedStacks::of(recording);
    let ledgers = RunLedger::of_each_run(&stacks);
    ComparedRunIds::of(&ledgers).unwrap().compare(&ledgers, &ledgers).slowdown(&stacks)
}

fn compute(builder: &mut TestRecordingBuilder, seconds: f64) {
    let main = builder.thread();
    builder.spend(seconds, &[(main, ThreadState::Running, "app:main")]);
}

fn one_second_then(stopped: f64, running: f64) -> TestRecordingBuilder {
    let mut builder = TestRecordingBuilder::native();
    compute(&mut builder, 1.0);
    builder.then_debugged();
    builder.spend(0.5, &[]);
    let main = builder.thread();
    builder.spend(stopped, &[(main, ThreadState::Held(None), "app:main")]);
    builder.spend(running, &[(main, ThreadState::Running, "app:main")]);
    builder
}

#[test]
fn two_whole_runs_are_measured_without_the_debuggers_start() {
    let Slowdown { ratio, basis, .. } = slowdown(&one_second_then(3.0, 1.0).finish()).unwrap();
    assert!((ratio - 4.0).abs() < 0.01 && basis == SlowdownBasis::Measured, "{ratio}");
}

#[test]
fn a_cut_run_gives_the_better_of_two_lower_bounds() {
    let Slowdown { ratio, basis, .. } = slowdown(&one_second_then(0.0, 3.0).cut_short()).unwrap();
    assert!((ratio - 3.0).abs() < 0.01 && basis == SlowdownBasis::Estimated, "{ratio}");
    let ratio = slowdown(&one_second_then(1.9, 0.1).cut_short()).unwrap().ratio;
    assert!((10.0..20.0).contains(&ratio), "{ratio}");
}

#[test]
fn there_is_none_without_a_debugger() {
    assert!(slowdown(&TestRecordingBuilder::native().finish()).is_none());
}

#[test]
fn a_cut_run_is_compared_over_the_same_units_of_progress() {
    let work = |builder: &mut TestRecordingBuilder, seconds_per_unit: &[f64]| {
        let main = builder.thread();
        for &seconds in seconds_per_unit {
            builder.spend(seconds, &[(main, ThreadState::Running, "app:main")]);
            builder.mark();
        }
    };
    let mut builder = TestRecordingBuilder::native();
    // A slow start, then units that take longer beyond those that the debugged run reaches.
    work(&mut builder, &[2.0, 0.2, 0.2, 0.2, 1.0, 1.0]);
    builder.then_debugged();
    work(&mut builder, &[3.0, 2.0, 2.0, 2.0]);
    let Slowdown { ratio, basis, .. } = slowdown(&builder.cut_short()).unwrap();
    assert!((ratio - 10.0).abs() < 0.01 && basis == SlowdownBasis::Measured, "{ratio}");
}

/// The number of units of progress in a part of a run, the seconds for each, and the share of those that are waits for a CPU.
type Units = (usize, f64, f64);

/// The slowdown of a cut run, after a warm-up and `repeats` runs alone.
fn ratio_after_warm_up(warm_up: &[Units], alone: &[Units], repeats: usize, debugged: &[Units], delay: Micros) -> f64 {
    let work = |builder: &mut TestRecordingBuilder, parts: &[Units]| {
        let main = builder.thread();
        for (_, seconds, queued) in parts.iter().flat_map(|&part| std::iter::repeat_n(part, part.0)) {
            builder.spend_queued(seconds, queued, &[(main, ThreadState::Running, "app:main")]);
            builder.mark();
        }
    };
    let mut builder = TestRecordingBuilder::native();
    work(&mut builder, warm_up);
    for _ in 0..repeats {
        builder.then_native();
        work(&mut builder, alone);
    }
    builder.then_debugged();
    work(&mut builder, debugged);
    let mut recording = builder.cut_short();
    recording.runs.iter_mut().for_each(|run| run.start.delay = delay);
    recording.runs[0].start.is_warm_up = true;
    recording.runs.rotate_left(1);
    slowdown(&recording).unwrap().ratio
}

#[test]
fn the_warm_up_tells_a_disturbed_start_alone_from_units_that_are_more_work() {
    // Each case has the seconds for each of the first five units, in the warm-up and alone, and the share of waits for a CPU
    // alone. Later units take 10 ms.
    for (in_warm_up, alone, queued, repeats, expected) in [
        (0.01, 0.02, 0.5, 1, 100.0),
        (0.01, 0.1, 0.9, 1, 100.0),
        (0.02, 0.02, 0.5, 1, 50.0),
        // Units that are less work stay so, even if a cold cache made them as slow as the later ones in the warm-up.
        (0.01, 0.005, 0.0, 1, 200.0),
        // Units that are slow without enough waits for a CPU are more work, whatever the warm-up did.
        (0.01, 0.08, 0.0, 1, 12.5),
        (0.01, 0.08, 0.5, 1, 12.5),
        (0.01, 0.08, 0.0, 3, 12.5),
    ] {
        let run = |early, queued| [(5, early, queued), (150, 0.01, 0.0)];
        let ratio =
            ratio_after_warm_up(&run(in_warm_up, 0.0), &run(alone, queued), repeats, &[(5, 1.0, 0.0)], Micros(0));
        assert!((ratio - expected).abs() < 0.01, "{in_warm_up} {alone} {queued}: {ratio}");
    }
}

#[test]
fn a_warm_up_is_evidence_only_for_the_same_units_as_the_run_alone() {
    let alone = [(100, 0.01, 0.0), (10, 0.05, 0.8), (150, 0.01, 0.0)];
    let ratio = |warm_up: &[Units]| {
        ratio_after_warm_up(warm_up, &alone, 1, &[(100, 0.02, 0.0), (10, 1.0, 0.0)], Micros(2_000_000))
    };
    let cold_beyond_the_delay = ratio(&[(1, 2.5, 0.0), (99, 0.01, 0.0), (10, 0.05, 0.8), (150, 0.01, 0.0)]);
    assert!((cold_beyond_the_delay - 20.0).abs() < 0.01, "{cold_beyond_the_delay}");
    let ended_early = ratio(&[(105, 0.01, 0.0)]);
    assert!((ended_early - 20.0).abs() < 0.01, "{ended_early}");
}

#[test]
fn repeats_give_the_median_and_a_cold_first_run_is_left_out() {
    let mut builder = TestRecordingBuilder::native();
    for (round, debugged) in [9.0, 2.4, 2.0, 2.2].into_iter().enumerate() {
        if round > 0 {
            builder.then_native();
        }
        compute(&mut builder, 1.0);
        builder.then_debugged();
        compute(&mut builder, debugged);
    }
    let Slowdown { ratio, range, .. } = slowdown(&builder.finish()).unwrap();
    let SlowdownRange { min, max, pairs } = range.unwrap();
    assert_eq!([ratio, min, max, pairs as f64].map(|figure| (figure * 10.0).round()), [22.0, 20.0, 24.0, 30.0]);
}

#[test]
fn a_run_that_is_held_and_runs_less_did_other_work() {
    let recording = one_second_then(0.7, 0.3).finish();
    let ledgers = RunLedger::of_each_run(&ClassifiedStacks::of(&recording));
    assert!(matches!(UnlikeWork::between(&ledgers[0], &ledgers[1]), Some(UnlikeWork::LessOwnCode(_))));
    assert!(slowdown(&recording).is_none_or(|slowdown| slowdown.basis == SlowdownBasis::Estimated));
}

#[test]
fn a_failure_that_comes_much_later_under_the_debugger_is_another_one() {
    let unlike_work = |running| {
        let mut recording = one_second_then(0.5, running).finish();
        recording.runs.iter_mut().for_each(|run| run.end.as_mut().unwrap().exit = Some(ProgramExit::Code(1)));
        let ledgers = RunLedger::of_each_run(&ClassifiedStacks::of(&recording));
        UnlikeWork::between(&ledgers[0], &ledgers[1])
    };
    assert_eq!(unlike_work(6.0), Some(UnlikeWork::HiddenFailure { is_device_fault: false }));
    assert_eq!(unlike_work(1.1), None);
}

#[test]
fn a_rank_that_waits_for_another_does_no_work() {
    for waits in ["libtorch_cpu.so:c10d::Work::wait", "libtorch_cpu.so:gloo::allreduce", "libnccl.so.2:ncclGroupEnd"] {
        let mut builder = TestRecordingBuilder::native();
        compute(&mut builder, 5.0);
        builder.then_native();
        let main = builder.thread();
        builder.spend(1.0, &[(main, ThreadState::Running, "app:main")]);
        builder.spend(4.0, &[(main, ThreadState::Running, &format!("app:main {waits}"))]);
        let mut recording = builder.finish();
        recording.runs.iter_mut().zip(0..).for_each(|(run, rank)| run.start.rank = Some(rank));
        let stacks = ClassifiedStacks::of(&recording);
        let ranks = RankComparison::of(&RunLedger::of_each_run(&stacks), &stacks).unwrap();
        assert!(ranks.outlier().is_some() && ranks.slowest.index() == 0, "{waits}");
        assert!((ranks.time(ranks.typical).waiting - 4.0).abs() < 0.05, "{waits}");
    }
}

#[test]
fn a_run_that_also_sleeps_less_and_ends_on_time_did_other_work() {
    let unlike_work = |debugged_work: f64| {
        let mut builder = TestRecordingBuilder::native();
        for (held, work) in [(0.0, 0.5), (1.2, debugged_work)] {
            (held > 0.0).then(|| builder.then_debugged());
            let main = builder.thread();
            builder.spend(held, &[(main, ThreadState::Held(None), "app:main")]);
            builder.spend(work, &[(main, ThreadState::Running, "app:main")]);
            builder.spend(2.0 - held - work, &[(main, ThreadState::Asleep(WaitKind::Event), "app:main")]);
        }
        let recording = builder.finish();
        let ledgers = RunLedger::of_each_run(&ClassifiedStacks::of(&recording));
        UnlikeWork::between(&ledgers[0], &ledgers[1]).is_some()
    };
    assert!(unlike_work(0.2));
    // A loop that a timer paces does all of its work.
    assert!(!unlike_work(0.5));
}
