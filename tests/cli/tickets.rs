//! `dbgprof ticket`, its reproducer, and the probes behind its environment.

use crate::support::{DBGPROF, RECORDING, Sandbox, Synthetic, fixture};
use serde_json::{Value, json};

#[test]
fn a_ticket_from_a_gpu_has_the_five_things_that_nvidia_asks_for() {
    let sandbox = Sandbox::new();
    let said = sandbox.dbgprof(&["ticket", &fixture("formats/version-2.dbgprof"), "-o", "ticket"]).succeeded().stdout;
    let post = sandbox.read("ticket/ticket.md");
    let five = [
        "NVIDIA (R) cuda-gdb 13.0",
        "NVIDIA-SMI",
        "GPU 0 compute capability: 9.0",
        "break_on_launch: none",
        "empty<<<1, 32>>>",
    ];
    assert!(five.iter().all(|thing| post.contains(thing)) && post.len() <= 65_536, "{post}");
    assert!(
        sandbox
            .read("ticket/driver-frames.txt")
            .lines()
            .any(|line| line.contains(" libcuda.so.") && line.contains("+0x"))
    );
    let files = sandbox.shell("cd ticket && find * -type f").stdout;
    assert!(files.lines().count() == 8 && files.lines().all(|file| said.contains(file)), "{said}");
}

/// `program` has `AMOUNT` for its amount of work.
fn record_under_gdb(sandbox: &Sandbox, commands: &[&str], program: &[&str], first_amount: u64) {
    let commands: Vec<_> = commands.iter().flat_map(|command| ["--ex", command]).collect();
    sandbox
        .run_with_enough_stops(first_amount, &[&["--no-warm-up", "--under", "gdb"], &commands[..], program].concat());
}

#[track_caller]
fn assert_confirmed(sandbox: &Sandbox, finding: &str) {
    let said = sandbox.dbgprof(&["ticket", RECORDING, "--confirm", "-o", "ticket"]).succeeded().stdout;
    // On a busy machine the wait for a CPU may come first.
    let verdict = said.lines().find(|line| line.starts_with("Confirmed") || line.ends_with("after `cpu-contention`."));
    assert!(
        verdict.is_some_and(|verdict| verdict.contains(finding) && sandbox.read("ticket/ticket.md").contains(finding)),
        "{said}"
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_reproducer_of_a_breakpoint_is_confirmed_and_runs_by_its_own_script() {
    let sandbox = Sandbox::with("debuggee");
    record_under_gdb(&sandbox, &["break milestone if round < 0"], &["./debuggee", "AMOUNT", "100"], 5000);
    assert_confirmed(&sandbox, "`breakpoint`");
    assert_eq!(sandbox.shell("sh ticket/reproducer/run.sh").succeeded().stdout.matches(" us each").count(), 2);
    assert!(!sandbox.path("ticket/reproducer/reproducer").exists());
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_reproducer_of_signals_is_confirmed() {
    let sandbox = Sandbox::with_cause("raise_loop");
    record_under_gdb(&sandbox, &["handle SIGALRM nostop noprint"], &["./raise_loop", "AMOUNT"], 20_000);
    assert_confirmed(&sandbox, "`signals`");
}

/// With fewer context switches in the same time, the recording is that of a far slower machine.
#[test]
#[ignore = "needs a C++ compiler"]
fn a_reproducer_that_is_too_short_on_this_machine_is_made_longer_and_confirmed() {
    const SWITCHES: usize = 5;
    let sandbox = Sandbox::new();
    let mut fewer_switches = [1, 0, 0, 0, 0].into_iter().cycle();
    sandbox.copy_edited(&fixture("causes/host/raised-signals.dbgprof"), RECORDING, |record| {
        let samples = record.pointer_mut("/tick/samples").and_then(Value::as_array_mut);
        for sample in samples.into_iter().flatten() {
            sample[SWITCHES] = sample[SWITCHES].as_u64().unwrap().min(fewer_switches.next().unwrap()).into();
        }
    });
    sandbox.dbgprof(&["ticket", RECORDING, "-o", "untried"]).succeeded();
    let source = sandbox.read("untried/reproducer/reproducer.cpp");
    let events: u64 = source.split_once("EVENTS = ").unwrap().1.split_once(';').unwrap().0.parse().unwrap();
    assert!(events < 1000, "{events} signals may be enough as they are");
    assert_confirmed(&sandbox, "`signals`");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_reproducer_of_stepping_is_confirmed() {
    let sandbox = Sandbox::new();
    sandbox.install("host/squares.c", &["-O0"], "squares");
    record_under_gdb(&sandbox, &["tbreak fill", "run", "next"], &["./squares", "AMOUNT"], 1000);
    assert_confirmed(&sandbox, "`stepping`");
    assert_eq!(sandbox.read("ticket/reproducer/commands.gdb").matches("next\n").count(), 1);
}

#[test]
fn a_ticket_opens_with_expected_and_actual_and_then_the_reproducer() {
    let sandbox = Sandbox::new();
    sandbox.dbgprof(&["ticket", &fixture("traces/launch-loop.dbgprof"), "-o", "ticket"]).succeeded();
    let post = sandbox.read("ticket/ticket.md");
    let opening = [
        r"^## .* is 19.5× slower under cuda-gdb 13.0",
        r"\*\*Expected:\*\* The loop .* 0.14 s. One launch takes 3.4 µs.",
        r"\*\*Actual:\*\* Under cuda-gdb 13.0 it takes 2.74 s. One launch takes 67 µs.",
        "### Reproducer",
    ];
    let opening = regex::Regex::new(&opening.join("\n\n")).unwrap();
    assert!(opening.is_match(&post) && post.matches("× slower").count() == 1, "{post}");
    let parts = [
        "40,000 launches: ",
        "Their number is 40,000, about as in the program",
        "EVENTS = 40000;",
        "nvcc: 13.0.88 (launch_loop)",
    ];
    assert!(parts.iter().all(|part| post.contains(part)), "{post}");
}

/// `scripts/measure tickets` builds and runs these on a GPU.
#[test]
fn findings_on_the_gpu_get_their_reproducers() {
    for (recording, statement, command) in [
        ("sessions/gpu-next-in-kernel", "stepped<<<1, 32>>>", "run\nnext\nnext\n"),
        ("sessions/gpu-kernel-ignore-count", "visited<<<SIZE, 32>>>", "ignore $bpnum"),
        ("sessions/gpu-kernel-condition-32-warps", "visited<<<SIZE, 32>>>", "break if value"),
        // cuda-gdb suspended the GPU for each call that `next` stepped over. Of the 20 commands, 18 were seen.
        ("traces/next-over-calls", "turn++) called();", &format!("run\n{}while", "next\n".repeat(18))),
        // Such a call takes 3 µs, so a reproducer needs many, and no work between them.
        ("traces/function-attributes", "REPEATS = 1000000;\nconst long GAP_NS = 0;", "run\n"),
        ("traces/memsets", "cudaMemset(cells, 0, 16384);", "run\n"),
        ("traces/device-copies", "cudaMemcpyDeviceToDevice", "run\n"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.dbgprof(&["ticket", &fixture(&format!("{recording}.dbgprof")), "-o", "ticket"]).succeeded();
        assert!(sandbox.read("ticket/reproducer/reproducer.cu").contains(statement), "{recording}");
        assert!(sandbox.read("ticket/reproducer/commands.gdb").contains(command), "{recording}");
    }
}

#[test]
fn a_ticket_opens_with_the_cost_of_an_event_and_its_reproducer_has_the_programs_count() {
    for (recording, parts) in [
        ("libraries/triton", ["One launch takes 69 µs.", "as in the program"]),
        ("causes/host/reopen-plugin", ["One load or unload takes", "Their number is 1,000, about as in the program"]),
        (
            "causes/host/software-watchpoint",
            ["One single step takes", "Their number is 19,000, about as in the program"],
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.dbgprof(&["ticket", &fixture(&format!("{recording}.dbgprof")), "-o", "ticket"]).succeeded();
        let ticket = sandbox.read("ticket/ticket.md");
        assert!(parts.iter().all(|part| ticket.contains(part)), "{ticket}");
    }
}

/// A hit costs the debugger more than a stop that it passes over, so a reproducer must not add hits.
#[test]
fn a_reproducer_has_no_hits_where_the_program_had_none() {
    for (recording, commands) in [
        ("remedies/catchpoint-without-hits", "catch syscall 169\nrun\n"),
        ("causes/host/software-watchpoint", "watch unchanged\n"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.dbgprof(&["ticket", &fixture(&format!("{recording}.dbgprof")), "-o", "ticket"]).succeeded();
        assert!(sandbox.read("ticket/reproducer/commands.gdb").contains(commands), "{recording}");
    }
}

#[test]
fn a_backend_call_is_named_plainly_and_gets_its_own_remedy() {
    let summary = |name| Sandbox::new().dbgprof(&["report", &fixture(name)]).succeeded().stdout;
    assert!(summary("traces/function-attributes.dbgprof").contains("Each cudaFuncGetAttributes waits for"));
    assert!(summary("traces/memsets.dbgprof").contains("Try: clear memory less often"));
}

/// The program launched its kernel four times with 32 warps, which all reach the breakpoint.
#[test]
fn the_reproducer_of_a_kernels_breakpoint_has_about_as_many_warps_as_the_program() {
    let sandbox = Sandbox::new();
    sandbox
        .dbgprof(&["ticket", &fixture("sessions/gpu-kernel-condition-32-warps.dbgprof"), "-o", "ticket"])
        .succeeded();
    assert!(sandbox.read("ticket/ticket.md").contains("about 4 stops of the GPU"));
    let source = sandbox.read("ticket/reproducer/reproducer.cu");
    assert!(source.contains("REPEATS = 4;") && source.contains("SIZE = 30;"), "{source}");
}

#[test]
fn nothing_that_a_recording_says_gets_into_a_reproducer() {
    let (sandbox, attack) = (Sandbox::new(), "x\"; popen(\"touch ran\");\nshell touch ran\n`touch ran`");
    let mut recording = Synthetic::new(attack, 1);
    recording.add(
        json!({"process": [1, {"pid": 9, "executable": attack, "role": {"debugger": "cuda-gdb"}, "traced": false}]}),
    );
    recording.add(json!({"answer": ["settings", format!("cuda kernel_events: 'all'\ncuda api_failures: {attack}")]}));
    let stack = recording.stack(&["main", attack, "cudaLaunchKernel", "malloc"]);
    (0..100).for_each(|_| recording.running(&[stack]));
    recording.save(&sandbox.path(RECORDING));
    sandbox.dbgprof(&["ticket", RECORDING, "-o", "ticket"]).succeeded();
    let files = sandbox.shell("cat ticket/reproducer/*").succeeded().stdout;
    assert!(files.contains("set cuda kernel_events all\n") && !files.contains("touch"), "{files}");
}

#[test]
fn a_ticket_says_what_it_lacks_and_is_whole_or_absent() {
    let (sandbox, recording) = (Sandbox::new(), fixture("formats/version-1.dbgprof"));
    sandbox.run(&["true"]).succeeded();
    let said = sandbox.dbgprof(&["ticket", RECORDING, "--confirm", "-o", "plain"]).succeeded().stdout;
    assert!(said.contains("a reproducer: the run had neither") && said.contains("driver frames: no stack"), "{said}");
    sandbox.dbgprof(&["ticket", &recording, "-o", "plain"]).exited(125).said("plain is not empty");
    sandbox.dbgprof(&["ticket", &recording, "-o", RECORDING]).exited(125).said("cannot write the ticket to");
    let untried =
        sandbox.dbgprof(&["ticket", &recording, "--confirm", "--under", "no-gdb", "-o", "untried"]).exited(125);
    untried.said("cannot try the reproducer").said("cannot find the debugger no-gdb");
    assert!(!sandbox.path("untried").exists());
    sandbox
        .shell(&format!("trap '' XFSZ; ulimit -f 60; \"$DBGPROF\" ticket {recording} -o full"))
        .exited(125)
        .said("cannot write full/");
    assert!(!sandbox.path("full").exists());
}

#[test]
fn a_probe_that_hangs_is_given_up_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.shell("printf '#!/bin/sh\\nexec /bin/sleep 1000\\n' > nvidia-smi && chmod +x nvidia-smi").succeeded();
    sandbox
        .finish(sandbox.command(DBGPROF).env("PATH", sandbox.path("")).args(["run", "-o", RECORDING, "/bin/true"]))
        .succeeded();
    let post = sandbox.render(RECORDING, "markdown", &[]);
    assert!(post.contains("the probe failed (it gave no answer in 10 s)") && post.contains("libc: glibc 2."), "{post}");
}
