//! The stop report of `dbgprof reach`: hangs, handled crashes, device exceptions, and the recording of `-o`.

use crate::reach::{assert_printed, assert_reaches, reach};
use crate::support::{
    DBGPROF, FORMATS, IS_ARM, RECORDING, SHELL_PROMPT, Sandbox, Terminal, cuda_gdb, in_repository, installed,
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

const STALLED: i32 = 124;
const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe --mca mpi_yield_when_idle 1 -n 4";

fn with_program(name: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install(&format!("reach/{name}.c"), &[&["-O0"], flags].concat(), name);
    sandbox
}

fn with_stuck_rank() -> Sandbox {
    let sandbox = Sandbox::new();
    let source = in_repository("testprogs/reach/stuck_rank.c");
    sandbox.shell(&format!("{} -g -o stuck_rank {}", installed("mpicc"), source.display())).succeeded();
    sandbox
}

/// `FILE:LINE` of the line in a test program that has this comment.
pub fn line_with(file: &str, comment: &str) -> String {
    let source = std::fs::read_to_string(in_repository(&format!("testprogs/reach/{file}"))).unwrap();
    format!("{file}:{}", source.lines().position(|line| line.ends_with(comment)).unwrap() + 1)
}

fn stop_in(sandbox: &Sandbox, files: &str) -> Value {
    let json = sandbox.shell(&format!("\"$DBGPROF\" report --format json {files}")).succeeded().stdout;
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(report["findings"], json!([]));
    report["stop"].clone()
}

#[track_caller]
fn assert_rank_2_differs(stop: &Value) {
    let fields = |process: &Value| json!([process["rank"], process["where"], process["differs"]]);
    let stuck = format!("exchange at {}", line_with("stuck_rank.c", "// stuck"));
    let waiting = format!("main at {}", line_with("stuck_rank.c", "// waits"));
    let processes: Vec<_> = stop["processes"].as_array().unwrap().iter().map(fields).collect();
    assert_eq!(
        json!(processes),
        json!([[2, stuck, true], [0, waiting, false], [1, waiting, false], [3, waiting, false]])
    );
    assert_eq!(stop["trigger"], "stall");
}

#[test]
fn a_deadlock_is_reported_handed_over_and_ended_without_root() {
    let sandbox = with_program("stalls", &[]);
    let options = format!("--under gdb --batch --stall 1s -o {RECORDING} --ex backtrace");
    let reached =
        sandbox.shell_as_ordinary_user(&format!("\"$DBGPROF\" reach {options} -- sh -c './stalls deadlock; true'"));
    let lock = line_with("stalls.c", "// second lock");
    assert_printed(
        &reached,
        &["no progress for 1s", "Another thread:", "pthread_mutex_lock", "in take (first=", &lock],
    );
    reached.exited(STALLED);
    assert_eq!(sandbox.processes(), Vec::<std::path::PathBuf>::new());
    assert_eq!(stop_in(&sandbox, RECORDING)["processes"][0]["where"], format!("take at {lock}"));
    for format in FORMATS {
        sandbox.dbgprof(&["report", RECORDING, "--format", format, "-o", "report.out"]).succeeded();
    }
}

#[test]
fn a_ticket_of_a_stop_is_redacted_as_any_other() {
    let sandbox = with_program("stalls", &[]);
    reach(&sandbox, &format!("--stall 1s -o {RECORDING}"), "./stalls sleep --token=hunter2").exited(STALLED);
    sandbox.dbgprof(&["ticket", RECORDING, "-o", "plain"]).succeeded();
    let post = sandbox.read("plain/ticket.md");
    assert!(
        post.contains("made no progress for 1.00 s") && post.contains(&line_with("stalls.c", "// sleeps")),
        "{post}"
    );
    sandbox.dbgprof(&["ticket", RECORDING, "-o", "anonymous", "--anonymize"]).succeeded();
    sandbox.shell("! zcat -f plain/* | grep hunter2 && ! zcat -f anonymous/* | grep stalls").succeeded();
}

/// Each runs for twice the limit. Its output goes to a file, where the C library and Python would hold it back.
#[test]
fn a_slow_program_that_makes_progress_is_never_stopped() {
    let sandbox = with_program("stalls", &[]);
    // In the emulator for Arm, Python's start alone takes seconds. Each program runs for twice the limit.
    let limit = if IS_ARM { 10 } else { 2 };
    let cases = [
        ("", "sh -c './stalls prints TURNS > log'"),
        ("", "python3 -c 'import time\nfor turn in range(TURNS): time.sleep(0.05); print(turn)'"),
        (
            "",
            "python3 -c 'import time\nlog = open(\"/dev/stderr\", \"a\", 1)\nfor turn in range(TURNS): time.sleep(0.05); print(turn, file=log)'",
        ),
        ("", "sh -c 'echo > line; for turn in $(seq 1 4 TURNS); do sleep 0.2; cat line; done > copies'"),
        ("--at turn --hit 1000", "./stalls calls TURNS"),
        ("--at turn --after-output never", "./stalls calls TURNS"),
    ];
    let jobs = cases.map(|(options, program)| {
        let program = program.replace("TURNS", &(40 * limit).to_string());
        let script = format!("{DBGPROF} reach --batch --under gdb --stall {limit}s {options} -- {program}");
        sandbox.start(sandbox.command("sh").args(["-c", &script]))
    });
    jobs.into_iter().for_each(|mut job| _ = job.finish().succeeded().said("the debugger was not started"));
}

#[test]
fn a_stall_is_still_found_after_another_trigger() {
    let sandbox = with_program("stalls", &[]);
    let reached = reach(&sandbox, "--stall 2s --at turn --hit 2", "sh -c './stalls prints 80; ./stalls sleep'");
    assert_printed(&reached, &["reached call 2", "turn 79\nends", &line_with("stalls.c", "// sleeps")]);
    reached.exited(STALLED);
}

#[test]
#[ignore = "needs MPI"]
fn the_rank_that_differs_comes_first_and_goes_to_the_debugger() {
    let sandbox = with_stuck_rank();
    let reached =
        reach(&sandbox, &format!("--stall 4s -o {RECORDING} --ex backtrace"), &format!("{MPIRUN} ./stuck_rank 3 2"));
    assert_printed(&reached, &["differs from the others", "Ranks 0, 1 and 3:", "(rank 2)", "exchange (is_stuck=1)"]);
    reached.exited(STALLED);
    assert_rank_2_differs(&stop_in(&sandbox, RECORDING));
}

#[test]
#[ignore = "needs MPI"]
fn ranks_with_their_own_dbgprof_share_progress_and_their_recordings_merge() {
    let sandbox = with_stuck_rank();
    let job =
        sandbox.shell(&format!("{MPIRUN} \"$DBGPROF\" reach --under gdb --stall 4s -o stop-%r -- ./stuck_rank 120 2"));
    assert_printed(&job.exited(STALLED), &["\n1 left"]);
    assert_rank_2_differs(&stop_in(&sandbox, "stop-0 stop-1 stop-2 stop-3"));
    sandbox.shell("\"$DBGPROF\" ticket stop-? -o ticket && grep 'Rank 2.*differs' ticket/ticket.md").succeeded();
}

#[test]
#[ignore = "needs MPI"]
fn attach_shows_a_job_that_already_hangs_in_the_same_way() {
    let sandbox = with_stuck_rank();
    let job = sandbox.start(sandbox.command("sh").args(["-c", &format!("exec {MPIRUN} ./stuck_rank 1 2")]));
    job.wait_for_output("1 left");
    let attached =
        sandbox.dbgprof(&["attach", "--duration", "3s", "-o", RECORDING, &job.pid().to_string()]).succeeded();
    assert!(
        !attached.stderr.contains("CPU") && attached.stderr.contains("stayed at the same lines"),
        "{}",
        attached.stderr
    );
    assert_rank_2_differs(&stop_in(&sandbox, RECORDING));
}

#[test]
#[ignore = "needs MPI"]
fn attach_takes_no_job_for_hung_that_still_prints() {
    let sandbox = with_stuck_rank();
    let job = sandbox.start(sandbox.command("sh").args(["-c", &format!("exec {MPIRUN} ./stuck_rank 9999 -1")]));
    job.wait_for_output("9998 left");
    sandbox.dbgprof(&["attach", "--duration", "2s", "-o", RECORDING, &job.pid().to_string()]).succeeded();
    assert!(sandbox.dbgprof(&["report", "--format", "json", RECORDING]).succeeded().stdout.contains("\"stop\": null"));
}

#[test]
fn sigquit_shows_pythons_lines_and_leaves_the_search_as_it_is() {
    let sandbox = Sandbox::new();
    let script = "import os, time\ndef await_go():\n    print('begins', flush=True)\n    while not os.path.exists('go'): time.sleep(0.5)\nawait_go()\nprint('late')\n";
    std::fs::write(sandbox.path("job.py"), script).unwrap();
    let reach =
        format!("trap '' QUIT; exec {DBGPROF} reach --under gdb --batch --after-output late -- python3 job.py 2>&1");
    let mut job = sandbox.start(sandbox.command("sh").args(["-c", &reach]));
    job.wait_for_output("begins");
    job.signal(Signal::SIGQUIT);
    job.wait_for_output("job.py:5");
    sandbox.shell("touch go").succeeded();
    assert_printed(&job.finish().succeeded(), &["await_go", "reached the line of output"]);
}

#[test]
fn ctrl_backslash_gives_a_prompt_and_never_reaches_the_program() {
    for variables in ["", "HANDLES_QUIT=1"] {
        let sandbox = with_program("stalls", &[]);
        let mut terminal = Terminal::open(&sandbox);
        terminal.ask(
            &format!("{variables} {DBGPROF} reach --under gdb -- sh -c './stalls until-go; echo $? > code'\n"),
            &["begins"],
        );
        for _ in 0..2 {
            terminal.ask("\x1c", &["the job as it is now", "stalls.c:", "(gdb) "]);
            terminal.ask("detach\n", &["detached", "(gdb) "]);
            terminal.ask("quit\n", &["dbgprof watches it again"]);
        }
        sandbox.shell("touch go").succeeded();
        terminal.ask("", &["received SIGSEGV", "// late crash", "(gdb) "]);
        terminal.ask("continue\n", &["terminated with signal", "(gdb) "]);
        terminal.ask("quit\n", &[SHELL_PROMPT]);
        terminal.close();
        assert_eq!(sandbox.read("code"), "139\n");
    }
}

#[test]
fn a_crash_that_a_handler_takes_is_shown_at_the_faulting_line() {
    let sandbox = with_program("handled", &[]);
    let fault = line_with("handled.c", "// the fault");
    for mode in ["exits", "succeeds", "kills", "aborts", "raises"] {
        let options = format!("-o {mode}.dbgprof --ex 'print step'");
        assert_reaches(
            &sandbox,
            &options,
            &format!("./handled {mode}"),
            &["received SIGSEGV", "and its handler", "$1 = 77"],
        );
        assert_eq!(stop_in(&sandbox, &format!("{mode}.dbgprof"))["processes"][0]["where"], format!("push at {fault}"));
    }
    assert_printed(&reach(&sandbox, "--stall 1s", "./handled hangs").exited(STALLED), &["on_signal", &fault]);
    for (mode, code) in [("recovers", 3), ("term", 5)] {
        let said = format!("exited with code {code}, and dbgprof saw no crash");
        assert_reaches(&sandbox, &format!("-o {RECORDING}"), &format!("./handled {mode}"), &[&said]);
        assert!(!sandbox.path(RECORDING).exists());
    }
}

#[test]
#[ignore = "needs gfortran and Go"]
fn the_handlers_of_runtimes_do_not_hide_a_crash() {
    let sandbox = Sandbox::new();
    let cases = [
        ("a.c", "int main(void) {\n  return *(volatile int *)8;\n}\n", "gcc -g -fsanitize=address a.c", "./a.out"),
        ("a.f90", "integer, pointer :: p => null()\np = 1\nend\n", "gfortran -g a.f90", "./a.out"),
        (
            "a.go",
            "package main\nfunc main() { var p *int; *p = 1 }\n",
            "GOCACHE=$PWD/cache go build -o a.out a.go",
            "./a.out",
        ),
        ("a.py", "import ctypes\nctypes.string_at(8)\n", "true", "python3 -X faulthandler a.py"),
    ];
    for (file, source, build, program) in cases {
        std::fs::write(sandbox.path(file), source).unwrap();
        sandbox.shell(build).succeeded();
        assert_reaches(&sandbox, &format!("-o {RECORDING}"), program, &["takes over"]);
        let stop = stop_in(&sandbox, RECORDING);
        let is_at_fault = stop["processes"][0]["where"].as_str().unwrap().ends_with(&format!(" at {file}:2"));
        assert!(is_at_fault && stop["trigger"] == "crash", "{stop}");
    }
}

/// The driver is a stand-in, so this shows only what dbgprof makes of the host's side.
#[test]
#[ignore = "needs cuda-gdb"]
fn only_a_blocking_launch_is_named_as_the_one_that_failed() {
    let sandbox = crate::reach::with_stand_in_driver();
    let reach = format!("\"$DBGPROF\" reach --under {} --batch -o {RECORDING} -- ./launches 50", cuda_gdb());
    let unknown = sandbox.shell(&format!("STANDIN_FAILING_TURN=40 {reach}"));
    assert_printed(&unknown, &["may be any earlier one", "\n  CUDA_LAUNCH_BLOCKING=1 dbgprof reach --under "]);
    assert_eq!(stop_in(&sandbox, RECORDING)["kernel"], Value::Null);

    let known = sandbox.shell(&format!("STANDIN_FAILING_TURN=40 CUDA_LAUNCH_BLOCKING=1 {reach}"));
    assert_printed(
        &known,
        &["--at tide::relax --hit 40 -- ./launches 50", "--launch-skip 78 --launch-count 1 ./launches 50"],
    );
    let kernel = &stop_in(&sandbox, RECORDING)["kernel"];
    assert_eq!(json!([kernel["name"], kernel["launch"], kernel["launch_of_kernel"]]), json!(["tide::relax", 79, 40]));
    assert!(kernel["launched_at"].as_str().unwrap().starts_with("main at launches.c:"), "{kernel}");

    let in_last_launch = sandbox.shell(&format!("STANDIN_FAILING_TURN=50 {reach}"));
    assert_printed(&in_last_launch.exited(137), &["raised a device exception", "may be any earlier one"]);

    let with_core_dumps = sandbox.shell(&format!("CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1 {reach} fault"));
    with_core_dumps.exited(3);
}

/// The recordings are from a real GPU.
#[test]
fn the_launch_of_a_fault_is_named_only_where_it_is_certain() {
    let sandbox = Sandbox::new();
    let kernel_in = |name| {
        let file = in_repository(&format!("tests/fixtures/stops/{name}.dbgprof"));
        let kernel = &stop_in(&sandbox, &file.to_string_lossy())["kernel"];
        json!([kernel["where"], kernel["launch"], kernel["launched_at"]])
    };
    let fault = "deposit at late_faults.cu:18";
    assert_eq!(kernel_in("fault-blocking"), json!([fault, 2990 * 42, "enqueue_turn at late_faults.cu:32"]));
    // In the last of these no probe has run, and the host stands in the launch after the one that failed.
    for name in ["fault", "fault-in-graph", "fault-raised-late"] {
        assert_eq!(kernel_in(name), json!([fault, null, null]), "{name}");
    }
    assert_eq!(
        kernel_in("triton-blocking"),
        json!(["shift at triton_fault.py:12", 15003, "simulate at triton_fault.py:20"])
    );
}
