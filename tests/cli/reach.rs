//! `dbgprof reach` stops where it was asked to, and the program's result stays the same.

use crate::support::{
    DBGPROF, Finished, IS_ARM, RECORDING, SHELL_PROMPT, Sandbox, Terminal, cuda_gdb, in_repository, installed,
};

/// The exit code of `walk`.
pub const WALK_EXIT: i32 = 7;

pub fn with_walk(optimisation: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install("reach/walk.cpp", &[optimisation, "-finline"], "walk");
    sandbox
}

/// `options` and `program` are words for a shell.
pub fn reach(sandbox: &Sandbox, options: &str, program: &str) -> Finished {
    let under = if options.contains("--under") { "" } else { "--under gdb" };
    sandbox.shell(&format!("\"$DBGPROF\" reach --batch {under} {options} -- {program}"))
}

#[track_caller]
pub fn assert_printed(finished: &Finished, parts: &[&str]) {
    for part in parts {
        let is_printed = finished.stdout.contains(part) || finished.stderr.contains(part);
        assert!(is_printed, "no {part:?} in:\n{}\n{}", finished.stdout, finished.stderr);
    }
}

/// Asserts that the debugger prints `parts`, and that the program prints and ends as it does alone.
#[track_caller]
pub fn assert_reaches(sandbox: &Sandbox, options: &str, program: &str, parts: &[&str]) -> Finished {
    let (alone, reached) = (sandbox.shell(program), reach(sandbox, options, program));
    assert_printed(&reached, parts);
    assert_eq!(reached.stdout, alone.stdout, "{}", reached.stderr);
    assert_eq!(reached.code, alone.code, "{}", reached.stderr);
    reached
}

#[test]
#[ignore = "needs a C++ compiler"]
fn stops_before_the_first_statement_of_the_wanted_call_as_an_ordinary_user() {
    let sandbox = with_walk("-O0");
    let options = "--at ns::step --hit 1,000,000 --ex backtrace --ex next --ex 'x/bx ns::step'";
    let reached = sandbox
        .shell_as_ordinary_user(&format!("\"$DBGPROF\" reach --under gdb --batch {options} -- ./walk plain 1000001"));
    // This is the first byte of the function's own `stp` or `sub`, or of its `push %rbp`.
    let first_byte = if IS_ARM { "\t0xf" } else { "\t0x55" };
    assert_printed(
        &reached,
        &["ns::step (turn=1000000)", "// first statement", " in main ", "// second statement", first_byte],
    );
    assert!(
        !reached.stdout.contains("arning") && !reached.stderr.contains("arning"),
        "{}{}",
        reached.stdout,
        reached.stderr
    );
    reached.exited(WALK_EXIT).said("reached call 1,000,000 of ns::step");
}

#[test]
#[ignore = "needs cuda-gdb"]
fn cuda_gdb_takes_over_too() {
    let options = format!("--under {} --at step --hit 40 --ex 'print turn'", cuda_gdb());
    assert_reaches(&with_walk("-O0"), &options, "./walk plain 50", &["// first statement", "$1 = 40"]);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn takes_names_as_gdb_does() {
    let sandbox = with_walk("-O2");
    let cases = [
        ("flux", "ns::flux<3> (turn=turn@entry=3)"),
        ("ns::flux<4>", "ns::flux<4> (turn=turn@entry=5)"),
        ("mix(double)", "mix(double turn)"),
    ];
    for (name, stop) in cases {
        assert_reaches(&sandbox, &format!("--at '{name}' --hit 5"), "./walk all 9", &[stop]);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_virtual_destructor_counts_once_for_each_object() {
    reach(&with_walk("-O0"), "--at 'Shape::~Shape' --hit 10", "./walk all 9").said("there were 9 calls");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn settings_of_an_init_file_do_not_disturb_the_hand_over() {
    let sandbox = with_walk("-O0");
    std::fs::write(sandbox.path(".gdbinit"), "set radix 16\nset non-stop on\nset language fortran\n").unwrap();
    let options = "--under gdb --batch --at visit --hit 500";
    let reached = sandbox.shell(&format!("HOME=$PWD \"$DBGPROF\" reach {options} -- ./walk threads 1000 3"));
    assert_printed(&reached, &["visit ()", "total 3000"]);
    reached.exited(WALK_EXIT);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_debugger_reads_the_running_executable_after_a_rebuild() {
    let sandbox = with_walk("-O0");
    let arguments = "reach --under gdb --batch --at step --hit 15 -- ./walk wait 19";
    let mut job = sandbox.start(sandbox.command(DBGPROF).args(arguments.split(' ')));
    job.wait_for_output("waiting");
    sandbox.shell("rm walk; cp /bin/true walk; touch go").succeeded();
    assert_printed(&job.finish().exited(WALK_EXIT), &["ns::step (turn=15)"]);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn an_exception_unwinds_through_a_displaced_call() {
    assert_reaches(
        &with_walk("-O2"),
        "--at call_at_once --hit 8",
        "./walk all 9",
        &["call_at_once (turn=turn@entry=8)"],
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_count_is_exact_with_threads_that_block_all_signals() {
    let sandbox = with_walk("-O2");
    reach(&sandbox, "--at visit --hit 2000001", "./walk threads 250000 8").said("there were 2,000,000 calls of visit");
    let options = "--at visit --hit 1000000 --ex 'print *(long *) &shared_calls' --ex 'thread apply all backtrace'";
    let reached = assert_reaches(&sandbox, options, "./walk threads 250000 8", &["visit ()", " in main "]);
    let finished_calls: u64 = reached.stderr.split("$1 = ").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
    // Each of the other seven threads may be inside an earlier call.
    assert!((999_992..1_000_000).contains(&finished_calls), "{finished_calls}");
    assert!(
        !reached.stderr.split("$1 = ").nth(1).unwrap().contains("in ?? ()\n#1"),
        "a thread is still parked: {}",
        reached.stderr
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_function_that_jumps_into_its_first_bytes_is_counted_in_threads_that_block_signals() {
    let sandbox = with_walk("-O2");
    assert_reaches(&sandbox, "--at loop_at_entry --hit 700", "./walk looping-threads 300 3", &["in loop_at_entry ()"]);
    reach(&sandbox, "--at loop_at_entry --hit 901", "./walk looping-threads 300 3").said("there were 900 calls");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn finds_a_function_of_a_library_that_is_loaded_again_and_again() {
    let sandbox = with_walk("-O0");
    sandbox.install("reach/plugin.c", &["-g", "-shared", "-fPIC"], "plugin.so");
    assert_reaches(&sandbox, "--at advance --hit 30", "./walk plugin 50", &["advance (turn=30)"])
        .said("found advance in plugin.so");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_crash_stops_at_its_line_and_still_ends_the_program() {
    let sandbox = with_walk("-O2");
    assert_reaches(&sandbox, "", "./walk fault 3", &["received signal SIGSEGV", "// faulting line"]);
    // Here the faulting instruction is one that the patch has displaced.
    assert_reaches(&sandbox, "--at load --hit 9", "./walk fault 3", &["load (from=from@entry=0x0)"]);
    assert_reaches(&sandbox, "", "./walk overflow 3", &["descend (depth="]);
    assert_reaches(&sandbox, "--ex backtrace", "./walk abort 3", &["abort ()", " in main "]).said("received SIGABRT");
    assert_reaches(&sandbox, "--ex backtrace", "./walk raise 3", &[" in main "]).exited(139);
    assert_printed(&reach(&sandbox, "--ex backtrace", "./walk trap 3").said("received SIGTRAP"), &[" in main "]);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn stops_right_after_a_line_of_output_that_the_program_would_hold_back() {
    let sandbox = with_walk("-O0");
    let options = "--after-output '^turn 5$' --ex 'frame function main' --ex 'print turn'";
    assert_reaches(&sandbox, options, "./walk print 9", &["$1 = 5"]);
    assert_reaches(&sandbox, "--after-output 'turn 5' --at step --hit 2", "./walk print 9", &["step (turn=7)"]);
    reach(&sandbox, "--after-output inner", "bash -c 'word=$(echo inner); echo done'")
        .said("no line of the program's output matched");
    reach(&sandbox, "--after-output never", "./walk print 2")
        .exited(WALK_EXIT)
        .said("no line of the program's output matched");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn follows_scripts_and_forks() {
    let sandbox = with_walk("-O0");
    assert_reaches(&sandbox, "--at main --ex 'print argv[2]'", "bash -c './walk plain 77; exit 3'", &["\"77\""]);
    assert_reaches(&sandbox, "--at step --hit 4", "./walk fork 5", &["step (turn=4)"]);
}

#[test]
#[ignore = "needs MPI"]
fn one_rank_is_reached_and_the_job_finishes() {
    let sandbox = Sandbox::new();
    let mut compiler = sandbox.command(installed("mpicc"));
    sandbox.finish(compiler.args(["-g", "-o", "ring"]).arg(in_repository("testprogs/reach/ring.c"))).succeeded();
    let mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader -n 3";
    let outside = reach(&sandbox, "--rank 2 --at exchange --hit 20", &format!("{mpirun} ./ring"));
    assert_printed(&outside, &["exchange (rank=2, turn=20)", "total 90"]);
    outside.succeeded().said("(rank 2)");
    reach(&sandbox, "--rank 7 --at exchange", &format!("{mpirun} ./ring"))
        .said("no process on this machine was rank 7");
    let inside =
        sandbox.shell(&format!("{mpirun} \"$DBGPROF\" reach --under gdb --batch --at exchange --hit 20 -- ./ring"));
    assert_printed(&inside, &["exchange (rank=0, turn=20)", "total 90"]);
    assert_eq!(inside.succeeded().stderr.matches("takes over").count(), 1);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn mistakes_are_told_before_the_program_does_its_work() {
    let sandbox = with_walk("-O2");
    let refused = |options: &str, words: &str| {
        assert_eq!(reach(&sandbox, options, "./walk all 3").exited(125).said(words).stdout, "")
    };
    refused("--at mix", "ambiguous. Give --at one of: 'ns::mix(double)', 'ns::mix(int)'");
    refused("--under no-such-gdb", "cannot find the debugger no-such-gdb");
    refused("--at 21", "a line needs its file");
    refused("--at step --hit 0", "a whole number from 1 up");
    refused("--hit 3", "--at <PLACE>");
    reach(&sandbox, "", "./missing").exited(127);
    reach(&sandbox, "--at partly_inlined --hit 9", "./walk all 3").said("there were 3 calls");

    let mut command = sandbox.command("sh");
    let mut job =
        sandbox.start(command.args(["-c", "\"$DBGPROF\" reach --under gdb --at stpe -- ./walk wait 10 2>&1"]));
    job.wait_for_output("waiting");
    assert!(
        job.stdout().contains("no function or kernel is named `stpe` so far (near names: ns::step)"),
        "{}",
        job.stdout()
    );
    std::fs::write(sandbox.path("go"), "").unwrap();
    job.finish().exited(WALK_EXIT);
}

/// The stand-in shows how launches are counted, and nothing about a GPU. `scripts/measure reach` does that.
pub fn with_stand_in_driver() -> Sandbox {
    let sandbox = Sandbox::new();
    let sources = in_repository("testprogs/standin");
    let build = "cc -g -shared -fPIC \"$0/libcuda.c\" -ldl -o libcuda.so.580.0 && cc -g \"$0/launches.c\" ./libcuda.so.580.0 -o launches";
    sandbox.finish(sandbox.command("sh").args(["-c", build]).arg(sources)).succeeded();
    sandbox
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn counts_a_kernel_by_its_handle_or_at_its_stub_on_a_stand_in_driver() {
    let sandbox = with_stand_in_driver();
    assert_reaches(&sandbox, "--at tide::relax --hit 41", "./launches 50", &["cuLaunchKernelEx (", "turn=41)"])
        .said("reached launch 41");
    assert_reaches(&sandbox, "--at scale --hit 7", "./launches 50", &["(turn=7)"])
        .said("it stops at the launch on the host");
    reach(&sandbox, "--at relax --hit 51", "./launches 50").said("there were 50 launches of relax");
    reach(&sandbox, "--at relaxx", "./launches 50").said("near names: tide::relax");
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn asks_a_stand_in_driver_of_any_version_for_names_and_counts_the_replays_of_a_graph() {
    let sandbox = Sandbox::new();
    sandbox.install("standin/libcuda.c", &["-O0", "-shared", "-fPIC", "-DNAMES_KERNELS"], "libcuda.so.1");
    let source = in_repository("testprogs/standin/replays.c");
    sandbox.finish(sandbox.command("cc").arg(source).args(["./libcuda.so.1", "-o", "replays"])).succeeded();
    assert_reaches(&sandbox, "--at each --hit 8", "./replays 9", &["cuGraphLaunch (", "turn=4)"]);
    reach(&sandbox, "--at 'each<main::lambda#2>' --hit 20", "./replays 9").said("there were 19 launches");
}

#[test]
#[ignore = "needs cuda-gdb"]
fn says_before_the_run_that_cuda_gdb_cannot_attach_under_mps() {
    let script = format!(
        "touch control; export CUDA_MPS_PIPE_DIRECTORY=.; \"$DBGPROF\" reach --under {} -- echo started 2>&1",
        cuda_gdb()
    );
    let output = Sandbox::new().shell(&script).succeeded().stdout;
    assert!(output.split_once("started\n").unwrap().0.contains("to a client of MPS"), "{output}");
}

#[test]
#[ignore = "needs cuda-gdb"]
fn a_stand_in_drivers_device_exception_starts_cuda_gdb() {
    let reached =
        reach(&with_stand_in_driver(), &format!("--under {} --ex backtrace", cuda_gdb()), "./launches 5 fault");
    assert_printed(&reached, &["in raise_device_exception"]);
    reached.said("for inspection. dbgprof: a kernel raised a device exception").said("was killed, because the driver");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_command_that_a_finding_prints_reaches_the_hit() {
    let sandbox = with_walk("-O0");
    let program = ["./walk", "it's `plain`", "4000"];
    sandbox.run(
        &[
            &[
                "--under",
                "gdb",
                "--ex",
                "break ns::step",
                "--ex",
                "ignore 1 3499",
                "--ex",
                "run",
                "--ex",
                "delete",
                "--",
            ],
            &program[..],
        ]
        .concat(),
    );
    let summary = sandbox.dbgprof(&["report", RECORDING]).succeeded().stdout;
    let command =
        summary.split('`').find_map(|part| part.strip_prefix("dbgprof reach ")).unwrap_or_else(|| panic!("{summary}"));
    let script = format!("\"$DBGPROF\" reach --batch --ex 'frame function main' --ex 'print argv[1]' {command}");
    assert_printed(
        &sandbox.finish(sandbox.command("bash").args(["-c", &script])),
        &["step (turn=3500)", "\"it's `plain`\""],
    );
}

#[test]
fn the_demo_reaches_a_late_step() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::open(&sandbox);
    terminal.ask("\"$DBGPROF\" demo --reach --under gdb\n", &["held in a call of step", "=15000)", "gdb) "]);
    terminal.ask("break step if number == 19000\nfast-continue\n", &["=19000)", "gdb) "]);
    terminal.ask("backtrace\n", &["main", "gdb) "]);
    terminal.ask("detach\nquit\n", &[SHELL_PROMPT]);
    terminal.close();
}
