use super::stride::RecentSampleCounts;
use super::{ThreadSampleStride, TickStride, TickThinner};
use crate::analysis::ledger::{Cost, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{
    Micros, Record, Recording, Sample, ThreadCounterDeltas, ThreadId, ThreadState, Tick, WaitKind, read_file, save,
};
use std::time::{Duration, Instant};

const INTERVAL: Micros = Micros(5_000);
const TICKS_IN_A_MINUTE: u64 = 12_000;

fn thinner() -> TickThinner {
    TickThinner::new(INTERVAL, fastrand::Rng::with_seed(1))
}

fn sample(thread: usize, state: ThreadState) -> Sample {
    Sample {
        thread: ThreadId::from_index(thread),
        state,
        stack: None,
        growth: ThreadCounterDeltas::default(),
        trap: None,
    }
}

/// The stride after each of these stretches of minutes and samples in a tick.
fn strides<const COUNT: usize>(stretches: [(f64, usize); COUNT]) -> [u32; COUNT] {
    let mut counts = RecentSampleCounts::default();
    stretches.map(|(minutes, samples)| {
        (0..(minutes * TICKS_IN_A_MINUTE as f64) as u64).for_each(|_| counts.add_tick(samples));
        counts.stride().ticks()
    })
}

#[test]
fn the_stride_follows_the_last_minute() {
    assert_eq!(strides([(0.99, 16), (0.02, 16), (5.0, 16), (1.0, 4), (1.0, 0)]), [1, 13, 13, 4, 1]);
    assert_eq!(strides([(10.0, 1), (1.0, 10_000)]), [1, 20]);
}

/// A run of 16 threads that all have the state that `state_at` gives for the tick's number.
fn thinned_run(ticks: u64, state_at: impl Fn(u64) -> ThreadState) -> Recording {
    let (mut builder, mut thinner) = (TestRecordingBuilder::debugged(), thinner());
    let threads: Vec<ThreadId> = (0..16).map(|_| builder.thread()).collect();
    let growth = ThreadCounterDeltas { ran: Micros(1_000), queued: Micros(0), timeslices: 2, page_faults: 3 };
    for number in 1..=ticks {
        let sample = |&thread| Sample { thread, state: state_at(number), stack: None, growth, trap: None };
        builder.pause(INTERVAL);
        let tick = Tick { at: Micros(number * INTERVAL.0), samples: threads.iter().map(sample).collect() };
        thinner.add(tick).for_each(|record| builder.add(record));
    }
    thinner.finish().into_iter().for_each(|record| builder.add(record));
    let mut file = Vec::new();
    save(&builder.finish(), &mut file).unwrap();
    read_file(&file[..]).unwrap()
}

#[test]
fn a_thinned_run_has_all_of_its_time_and_its_counts() {
    // The program is held for one tick in each block of 13, which evenly spaced ticks would see always or never.
    let (ticks, asleep) = (6 * TICKS_IN_A_MINUTE + 5, ThreadState::Asleep(WaitKind::Event));
    let recording = thinned_run(ticks, |number| if number % 13 == 0 { ThreadState::Held(None) } else { asleep });
    let (stacks, run) = (ClassifiedStacks::of(&recording), &recording.runs[0]);
    let ledger = RunLedger::of_each_run(&stacks).remove(0);
    assert_eq!(run.ticks.len() as u64, TICKS_IN_A_MINUTE + (ticks - TICKS_IN_A_MINUTE).div_ceil(13));
    assert_eq!((ledger.growth.timeslices, ledger.growth.page_faults), (16 * 2 * ticks, 16 * 3 * ticks));
    assert_eq!(ledger.cost(Cost::Unsampled), 0.0);
    let stopped = ledger.cost(Cost::Stopped) / run.wall().seconds();
    assert!((stopped - 1.0 / 13.0).abs() < 0.01, "{stopped}");
    let notes = crate::analysis::analyze(&recording, None).unwrap().notes;
    assert!(
        notes.contains(&crate::analysis::notes::Note::LowerRate { after: 60.0, lowest_rate: 1.0 / 0.065 }),
        "{notes:?}"
    );
}

#[test]
fn a_thread_that_ends_between_recorded_ticks_is_recorded_as_gone() {
    let (mut thinner, mut recorded) = (thinner(), Vec::new());
    // A thread starts at each tick, and ends at the next. The pace falls to none, so the stride returns to one.
    let threads = 2 * TICKS_IN_A_MINUTE as usize;
    for number in 1..2 * threads {
        let both = [sample(number - 1, ThreadState::Gone), sample(number, ThreadState::Running)];
        let samples = if number <= threads { both.into() } else { Vec::new() };
        recorded.extend(thinner.add(Tick { at: Micros(number as u64 * INTERVAL.0), samples }));
    }
    let (mut gone, mut intervals) = (0, Vec::new());
    for record in recorded {
        match record {
            Record::Tick(tick) => gone += tick.samples.iter().filter(|it| it.state == ThreadState::Gone).count(),
            Record::Interval(change) => intervals.push(change.interval.0),
            other => panic!("{other:?}"),
        }
    }
    assert_eq!((gone, intervals), (threads, vec![10_000, 5_000]));
    assert!(thinner.finish().is_none());
}

#[test]
fn a_prompt_ends_the_thinning_at_once_and_for_a_minute() {
    let (mut thinner, mut number) = (thinner(), 0);
    let mut recorded_of = |ticks: u64, thinner: &mut TickThinner| {
        let records = (0..ticks).flat_map(|_| {
            number += 1;
            thinner.add(Tick {
                at: Micros(number * INTERVAL.0),
                samples: (0..5).map(|thread| sample(thread, ThreadState::Running)).collect(),
            })
        });
        records.filter(|record| matches!(record, Record::Tick(_))).count() as u64
    };
    assert_eq!(recorded_of(TICKS_IN_A_MINUTE + 400, &mut thinner), TICKS_IN_A_MINUTE + 100);
    recorded_of(1, &mut thinner);
    thinner.start_afresh();
    assert_eq!(recorded_of(TICKS_IN_A_MINUTE, &mut thinner), TICKS_IN_A_MINUTE);
    assert_eq!(recorded_of(400, &mut thinner), 100);
}

#[test]
fn only_a_busy_thread_gets_a_longer_period_for_its_stacks() {
    let (start, stride) = (Instant::now(), TickStride(20.try_into().unwrap()));
    let period_after = |samples: u32| {
        let mut of_thread = ThreadSampleStride::new(Duration::from_millis(5), start);
        (0..samples).for_each(|_| of_thread.note_sample());
        of_thread.adapt(stride, start + Duration::from_secs(1));
        let thinned = of_thread.period().as_millis();
        of_thread.adapt(TickStride::EVERY_TICK, start + Duration::from_secs(1));
        assert_eq!(of_thread.period().as_millis(), 5);
        thinned
    };
    assert_eq!([200, 100, 8].map(period_after), [100, 50, 5]);
}
