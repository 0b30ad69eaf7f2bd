use crate::analysis::analyze;
use crate::recording::builder::TestRecordingBuilder;
use crate::recording::{ObservedStopKind, ThreadState, WaitKind};

const RUNNING: ThreadState = ThreadState::Running;
const WAITING: ThreadState = ThreadState::Asleep(WaitKind::Lock);
const HELD: ThreadState = ThreadState::Held(None);
const LAUNCH: &str = "app:cudaLaunchKernel libcuda.so.1: libcudadebugger.so.1:";

/// How often a part of a run is repeated, and the seconds, state and stack of each step in it.
type RepeatedSteps<'a> = (usize, &'a [(f64, ThreadState, &'a str)]);

/// The steady phase's seconds alone and debugged, and how much longer the start took, to a tenth of a second.
fn steady(alone: &[RepeatedSteps], debugged: &[RepeatedSteps]) -> Option<[f64; 3]> {
    let mut builder = TestRecordingBuilder::native();
    builder.trap = Some(ObservedStopKind::Breakpoint);
    for (index, parts) in [alone, debugged].into_iter().enumerate() {
        (index == 1).then(|| builder.then_debugged());
        let main = builder.thread();
        for &(seconds, state, stack) in
            parts.iter().flat_map(|&(turns, steps)| std::iter::repeat_n(steps, turns).flatten())
        {
            builder.spend(seconds, &[(main, state, &stack.replace("LAUNCH", LAUNCH))]);
        }
    }
    let phase = analyze(&builder.finish(), None).unwrap().steady?;
    Some([phase.native, phase.debugged, phase.longer_start].map(|seconds| (seconds * 10.0).round() / 10.0))
}

#[test]
fn the_start_the_end_and_a_warm_up_call_of_the_same_function_are_left_out() {
    let start = |seconds| [(seconds, RUNNING, "app:main@1 app:load@30")];
    let (pause, end) = ((1, &[(0.3, RUNNING, "app:main@3")][..]), (1, &[(0.5, RUNNING, "app:main@9 app:save@40")][..]));
    let alone =
        [(1, &start(1.0)[..]), pause, (50, &[(0.01, RUNNING, "app:main@5 app:step@20 app:cudaLaunchKernel")]), end];
    let debugged = [
        (1, &start(3.0)[..]),
        (2, &[(0.05, WAITING, "app:main@2 app:step@20 LAUNCH")]),
        pause,
        (50, &[(0.08, WAITING, "app:main@5 app:step@20 LAUNCH")]),
        end,
    ];
    assert_eq!(steady(&alone, &debugged), Some([0.5, 4.0, 2.1]));
}

#[test]
fn a_line_that_is_never_sampled_alone_is_found_by_the_rest_of_its_loop() {
    let (start, work) = ((1, &[(1.0, RUNNING, "app:main@1")][..]), (0.01, RUNNING, "app:main@5 app:work@20"));
    let debugged = [start, (40, &[work, (0.04, HELD, "app:main@6 app:report@30")])];
    assert_eq!(steady(&[start, (40, &[work])], &debugged), Some([0.4, 2.0, 0.0]));
}

#[test]
fn no_phase_is_guessed() {
    let work = (1, &[(1.0, RUNNING, "app:main@5")][..]);
    assert_eq!(steady(&[work], &[work]), None);
    let loads = (40, &[(0.05, HELD, "app:main@2 libc.so.6:dlopen ld-linux-x86-64.so.2:")][..]);
    let alone_loads = (40, &[(0.01, RUNNING, "app:main@2 libc.so.6:dlopen")][..]);
    assert_eq!(steady(&[alone_loads, work], &[loads, work]), None);
    let too_quick = (2, &[(0.01, RUNNING, "app:main@7 app:cudaLaunchKernel")][..]);
    assert_eq!(steady(&[work, too_quick], &[work, (50, &[(0.05, WAITING, "app:main@7 LAUNCH")])]), None);
}

#[test]
fn a_loop_ends_only_when_the_gpu_has_done_its_work() {
    let wait = |seconds| [(seconds, RUNNING, "app:main@7 app:cudaDeviceSynchronize")];
    let alone = [(20, &[(0.005, RUNNING, "app:main@5 app:cudaLaunchKernel")][..]), (1, &wait(1.9))];
    assert_eq!(
        steady(&alone, &[(30, &[(0.05, WAITING, "app:main@5 LAUNCH")]), (1, &wait(0.5))]),
        Some([2.0, 2.0, 0.0])
    );
}

#[test]
fn launches_mark_a_loop_that_the_debugger_does_not_slow() {
    let turn = [(0.02, RUNNING, "app:main@4"), (0.005, RUNNING, "app:main@5 app:cudaLaunchKernel")];
    let start = |seconds| [(seconds, RUNNING, "app:main@1")];
    assert_eq!(steady(&[(1, &start(1.0)), (40, &turn)], &[(1, &start(3.0)), (40, &turn)]), Some([1.0, 1.0, 2.0]));
    let one_launch = (1, &[(1.0, RUNNING, "app:main@5 app:cudaLaunchKernel")][..]);
    assert_eq!(steady(&[one_launch], &[one_launch]), None);
}

#[test]
fn a_loop_whose_work_gives_no_stacks_under_the_debugger_is_found_by_the_run_alone() {
    let start = (1, &[(1.0, RUNNING, "app:main@1")][..]);
    let debugged = [start, (40, &[(0.01, RUNNING, ""), (0.04, HELD, "app:main@6 app:report@30")])];
    assert_eq!(steady(&[start, (1, &[(0.4, RUNNING, "app:main@5 app:work@20")])], &debugged), Some([0.4, 2.0, 0.0]));
}

#[test]
fn a_few_early_turns_of_the_same_loop_are_left_out() {
    let (work, set_up) = ((0.01, RUNNING, "app:main@5 app:work@20"), (1, &[(1.0, RUNNING, "app:main@8")][..]));
    let turn = [work, (0.04, HELD, "app:main@6 app:report@30")];
    assert_eq!(
        steady(&[(2, &[work]), set_up, (40, &[work])], &[(2, &turn), set_up, (40, &turn)]),
        Some([0.4, 2.0, 0.1])
    );
}

#[test]
fn a_part_of_each_turn_that_pays_nothing_belongs_to_the_loop() {
    let (train, validate) = ((1, &[(0.5, RUNNING, "app:main@5")][..]), (0.01, RUNNING, "app:main@6"));
    let (alone, debugged) = ([validate], [validate, (0.04, HELD, "app:main@7")]);
    let [alone, debugged] = [&alone[..], &debugged].map(|turn| [train, (10, turn)].repeat(3));
    assert_eq!(steady(&alone, &debugged), Some([1.8, 3.0, 0.0]));
}

#[test]
fn two_costly_loops_in_a_row_are_no_steady_phase() {
    let (load, save) = ((0.01, RUNNING, "app:main@1"), (0.01, RUNNING, "app:main@8"));
    let debugged = [(40, &[load, (0.04, HELD, "app:main@2")][..]), (40, &[save, (0.04, HELD, "app:main@9")])];
    assert_eq!(steady(&[(40, &[load]), (40, &[save])], &debugged), None);
}

#[test]
fn compilation_in_the_first_turn_is_no_part_of_the_loop() {
    let in_compiler =
        |function| format!("py:main@/app.py#5 py:{function}@/site-packages/torch/_inductor/compile_fx.py#9");
    // The compiled code is called through a wrapper in the compiler's own file.
    let (compiles, wrapper) = (in_compiler("compile_fx"), in_compiler("cudagraphify.<locals>.run"));
    let (launches_alone, launches) = (format!("{wrapper} app:cudaLaunchKernel"), format!("{wrapper} LAUNCH"));
    let first_turn = [(3.0, RUNNING, &*compiles)];
    let alone = [(1, &first_turn[..]), (50, &[(0.02, RUNNING, &*launches_alone)])];
    let debugged = [(1, &first_turn[..]), (50, &[(0.04, WAITING, &*launches)])];
    assert_eq!(steady(&alone, &debugged), Some([1.0, 2.0, 0.0]));
}

#[test]
fn imports_in_the_first_turn_are_no_part_of_the_loop() {
    const IMPORT: &str = "py:_find_and_load@<frozen~importlib._bootstrap>#9";
    for callers in [String::new(), format!("py:main@/start.py#1 {IMPORT}")] {
        let [imports, launches_alone, launches] = [IMPORT, "app:cudaLaunchKernel", "LAUNCH"]
            .map(|callee| format!("{callers} py:step@/app.py#5 py:add@/site-packages/cupy/math.py#3 {callee}"));
        let first_turn = [(0.7, RUNNING, &*imports)];
        let alone = [(1, &first_turn[..]), (50, &[(0.02, RUNNING, &*launches_alone)])];
        let debugged = [(1, &first_turn[..]), (50, &[(0.04, WAITING, &*launches)])];
        assert_eq!(steady(&alone, &debugged), Some([1.0, 2.0, 0.0]), "{callers}");
    }
}
