use super::*;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{Recording, ThreadState};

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
