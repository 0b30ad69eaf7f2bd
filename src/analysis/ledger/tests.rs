use super::*;
use crate::analysis::stacks::ClassifiedStacks;
use crate::cuda::CudaPath;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{Micros, Recording, ThreadState, WaitKind};

const LAUNCH: &str = "app:main app:step@8 app:stub=flux app:cudaLaunchKernel libcuda.so.1:";

fn assert_rows(recording: &Recording, expected: &[(CudaPath, Cost, f64)]) {
    let ledger = RunLedger::of_each_run(&ClassifiedStacks::of(recording)).remove(0);
    for &(path, cost, seconds) in expected {
        let booked = ledger.seconds(|entry| (entry.path, entry.cost) == (path, cost));
        assert!((booked - seconds).abs() < 0.02, "{path:?} × {cost:?}: {:?}", ledger.rows());
    }
    assert!((ledger.seconds(|_| true) - recording.runs[0].wall().seconds()).abs() < 1e-6);
}

#[test]
fn the_first_cost_that_fits_wins() {
    let mut builder = TestRecordingBuilder::debugged();
    let main = builder.thread();
    builder.spend(
        1.0,
        &[(main, ThreadState::Running, &format!("{LAUNCH} libcudadebugger.so.1: libc.so.6:free libc.so.6:"))],
    );
    builder.spend(
        2.0,
        &[(main, ThreadState::Asleep(WaitKind::Lock), &format!("{LAUNCH} libcudadebugger.so.1: libc.so.6:"))],
    );
    builder.spend(3.0, &[(main, ThreadState::Running, LAUNCH)]);
    builder.spend(4.0, &[(main, ThreadState::Held(None), &format!("{LAUNCH} libc.so.6:free"))]);
    let costs = [(Cost::Allocator, 1.0), (Cost::Backend, 2.0), (Cost::Driver, 3.0), (Cost::Stopped, 4.0)];
    assert_rows(&builder.finish(), &costs.map(|(cost, seconds)| (CudaPath::Launch, cost, seconds)));
}

#[test]
fn only_working_threads_share_a_moment() {
    let mut builder = TestRecordingBuilder::native();
    let [main, first, second, sleeping, drivers] = std::array::from_fn(|_| builder.thread());
    let idle = [
        (main, ThreadState::Asleep(WaitKind::Join), "app:main libc.so.6:pthread_join"),
        (sleeping, ThreadState::Asleep(WaitKind::Lock), "libc.so.6:clone app:pool"),
        (drivers, ThreadState::Running, "libc.so.6:clone libcuda.so.1:"),
    ];
    builder.spend(
        2.0,
        &[
            &idle[..],
            &[(first, ThreadState::Running, "app:a"), (second, ThreadState::Running, "app:b libc.so.6:malloc")],
        ]
        .concat(),
    );
    let waits = [
        (first, ThreadState::Asleep(WaitKind::Event), "app:a app:cudaDeviceSynchronize"),
        (second, ThreadState::Gone, ""),
    ];
    builder.spend(1.0, &waits);
    let rows = [
        (CudaPath::None, Cost::Own, 1.0),
        (CudaPath::None, Cost::Allocator, 1.0),
        (CudaPath::Sync, Cost::Blocked, 1.0),
    ];
    assert_rows(&builder.finish(), &rows);
}

#[test]
fn a_stack_fills_in_for_its_own_state_and_only_nearby() {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    builder.spend(0.5, &[(main, ThreadState::Running, LAUNCH)]);
    builder.spend(0.5, &[(main, ThreadState::Asleep(WaitKind::Other), "")]);
    builder.spend(2.0, &[(main, ThreadState::Running, "")]);
    let rows = [
        (CudaPath::Launch, Cost::Driver, 1.0),
        (CudaPath::None, Cost::Blocked, 0.5),
        (CudaPath::None, Cost::Unknown, 1.5),
    ];
    assert_rows(&builder.finish(), &rows);
}

#[test]
fn gaps_and_waits_for_a_cpu_have_their_own_rows() {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    builder.spend_queued(1.0, 0.25, &[(main, ThreadState::Running, "app:main")]);
    builder.pause(Micros::SECOND);
    let rows = [(Cost::Own, 0.75), (Cost::Queued, 0.25), (Cost::Unsampled, 1.0)];
    assert_rows(&builder.finish(), &rows.map(|(cost, seconds)| (CudaPath::None, cost, seconds)));
}

#[test]
fn setting_up_inside_the_first_call_is_not_that_calls_cost() {
    let mut builder = TestRecordingBuilder::native();
    let main = builder.thread();
    builder.spend(1.0, &[(main, ThreadState::Running, "app:main app:cudaMalloc app:__cudart1 libcuda.so.1:cuInit")]);
    builder.spend(1.0, &[(main, ThreadState::Running, "app:main app:cudaCheck app:cudaStreamCreate app:__cudart1")]);
    assert_rows(&builder.finish(), &[(CudaPath::Setup, Cost::Driver, 1.0), (CudaPath::Other, Cost::Driver, 1.0)]);
}
