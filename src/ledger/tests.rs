use super::*;
use crate::recording::builder::Builder;
use crate::recording::{Micros, Recording, State, Wait};

const LAUNCH: &str = "app:main app:step@8 app:stub=flux app:cudaLaunchKernel libcuda.so.1:";

fn assert_rows(recording: &Recording, expected: &[(Path, Cost, f64)]) {
    let profile = Profile::of(&recording.runs[0], &Readings::of(recording));
    for &(path, cost, seconds) in expected {
        let booked = profile.seconds(|entry| (entry.path, entry.cost) == (path, cost));
        assert!((booked - seconds).abs() < 0.02, "{path:?} × {cost:?}: {:?}", profile.rows());
    }
    assert!((profile.seconds(|_| true) - recording.runs[0].wall().seconds()).abs() < 1e-6);
}

#[test]
fn the_first_cost_that_fits_wins() {
    let mut builder = Builder::debugged();
    let main = builder.thread();
    builder.spend(1.0, &[(main, State::Running, &format!("{LAUNCH} libcudadebugger.so.1: libc.so.6:free libc.so.6:"))]);
    builder.spend(2.0, &[(main, State::Asleep(Wait::Lock), &format!("{LAUNCH} libcudadebugger.so.1: libc.so.6:"))]);
    builder.spend(3.0, &[(main, State::Running, LAUNCH)]);
    builder.spend(4.0, &[(main, State::Held(None), &format!("{LAUNCH} libc.so.6:free"))]);
    let costs = [(Cost::Allocator, 1.0), (Cost::Backend, 2.0), (Cost::Driver, 3.0), (Cost::Stopped, 4.0)];
    assert_rows(&builder.finish(), &costs.map(|(cost, seconds)| (Path::Launch, cost, seconds)));
}

#[test]
fn only_working_threads_share_a_moment() {
    let mut builder = Builder::native();
    let [main, first, second, parked, drivers] = std::array::from_fn(|_| builder.thread());
    let idle = [
        (main, State::Asleep(Wait::Join), "app:main libc.so.6:pthread_join"),
        (parked, State::Asleep(Wait::Lock), "libc.so.6:clone app:pool"),
        (drivers, State::Running, "libc.so.6:clone libcuda.so.1:"),
    ];
    builder.spend(
        2.0,
        &[&idle[..], &[(first, State::Running, "app:a"), (second, State::Running, "app:b libc.so.6:malloc")]].concat(),
    );
    let waits = [(first, State::Asleep(Wait::Event), "app:a app:cudaDeviceSynchronize"), (second, State::Gone, "")];
    builder.spend(1.0, &waits);
    let rows = [(Path::None, Cost::Own, 1.0), (Path::None, Cost::Allocator, 1.0), (Path::Sync, Cost::Blocked, 1.0)];
    assert_rows(&builder.finish(), &rows);
}

#[test]
fn a_stack_fills_in_for_its_own_state_and_only_nearby() {
    let mut builder = Builder::native();
    let main = builder.thread();
    builder.spend(0.5, &[(main, State::Running, LAUNCH)]);
    builder.spend(0.5, &[(main, State::Asleep(Wait::Other), "")]);
    builder.spend(2.0, &[(main, State::Running, "")]);
    let rows = [(Path::Launch, Cost::Driver, 1.0), (Path::None, Cost::Blocked, 0.5), (Path::None, Cost::Unknown, 1.5)];
    assert_rows(&builder.finish(), &rows);
}

#[test]
fn gaps_and_waits_for_a_cpu_have_their_own_rows() {
    let mut builder = Builder::native();
    let main = builder.thread();
    builder.spend_queued(1.0, 0.25, &[(main, State::Running, "app:main")]);
    builder.pause(Micros::SECOND);
    let rows = [(Cost::Own, 0.75), (Cost::Queued, 0.25), (Cost::Unsampled, 1.0)];
    assert_rows(&builder.finish(), &rows.map(|(cost, seconds)| (Path::None, cost, seconds)));
}

#[test]
fn setting_up_inside_the_first_call_is_not_that_calls_cost() {
    let mut builder = Builder::native();
    let main = builder.thread();
    builder.spend(1.0, &[(main, State::Running, "app:main app:cudaMalloc app:__cudart1 libcuda.so.1:cuInit")]);
    builder.spend(1.0, &[(main, State::Running, "app:main app:cudaCheck app:cudaStreamCreate app:__cudart1")]);
    assert_rows(&builder.finish(), &[(Path::Setup, Cost::Driver, 1.0), (Path::Other, Cost::Driver, 1.0)]);
}
