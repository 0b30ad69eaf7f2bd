//! Stacks that are hard to walk. Each program runs and sleeps on them, because a sleeping thread's frame pointer is unknown.

use crate::support::{Folded, Sandbox, each_way, installed, samplers, with_samplers_in_turn};

const FROM_ENTRY: &str = ";_start;__libc_start_main;__libc_start_call_main;main;";

fn stacks_with(sampler: &str, mode: &[&str], flags: &[&str]) -> Folded {
    let sandbox = Sandbox::new();
    sandbox.install("host/stacks.c", flags, "stacks");
    sandbox.run_with(sampler, &[&["--rate", "1000", "./stacks"], mode].concat()).succeeded();
    sandbox.folded()
}

fn stacks_of(mode: &[&str], flags: &[&str]) -> Vec<Folded> {
    samplers().into_iter().map(|sampler| stacks_with(sampler, mode, flags)).collect()
}

const FRAME_POINTER_FLAGS: [&str; 2] = ["-fno-omit-frame-pointer", "-fomit-frame-pointer"];

#[track_caller]
fn assert_runs_and_sleeps_under(folded: &Folded, callers: &str) {
    folded.assert_always_within(";dwell;", &format!("{FROM_ENTRY}{callers}"));
    assert!(folded.seconds_in(";dwell;usleep;") > 0.0 && folded.seconds_in(";dwell;") > folded.seconds_in(";usleep;"));
}

#[track_caller]
fn assert_dwells_under(mode: &[&str], callers: &str) {
    for (flag, sampler) in with_samplers_in_turn(&FRAME_POINTER_FLAGS) {
        assert_runs_and_sleeps_under(&stacks_with(sampler, mode, &[flag]), callers);
    }
}

/// The same for a stack that is larger than perf_event's copy. If stops have given no stack for a while, as after a
/// long sleep, perf_event's samples are used. They are marked as cut, and must stay the exception.
#[track_caller]
fn assert_dwells_on_a_large_stack_under(mode: &[&str], callers: &str) {
    const END_OF_COPY: &str = ";[cut: unreadable memory];";
    for (flag, sampler) in with_samplers_in_turn(&FRAME_POINTER_FLAGS) {
        let mut folded = stacks_with(sampler, mode, &[flag]);
        if sampler == "perf" {
            let cut = folded.seconds_in(END_OF_COPY);
            folded.0.retain(|(stack, _)| !stack.starts_with(END_OF_COPY));
            let running = folded.seconds_in(";dwell;") - folded.seconds_in(";usleep;");
            assert!(cut < running, "{cut} s are on cut stacks, and {running} s of running are on whole ones");
        }
        assert_runs_and_sleeps_under(&folded, callers);
    }
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn through_a_frame_of_100_kb() {
    assert_dwells_on_a_large_stack_under(&["big-frame"], "big_frame;dwell;");
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn through_5000_calls() {
    assert_dwells_on_a_large_stack_under(&["recursion", "5000"], &format!("{}dwell;", "recurse;".repeat(5001)));
}

#[test]
fn past_the_depth_limit_a_stack_is_marked_as_cut() {
    for folded in stacks_of(&["recursion", "20000"], &[]) {
        assert!(folded.seconds_in(";[cut: depth limit];recurse;") > 0.0);
        // If stops are slow to give stacks, perf_event's are used, which end with its copy of the stack.
        folded.assert_always_within(";dwell;", ";[cut: ");
    }
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn out_of_a_signal_handler_on_either_stack() {
    assert_dwells_under(&["handler"], "interrupted;raise;");
    assert_dwells_under(&["alternate-stack"], "interrupted;raise;");
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn through_alloca_without_the_frames_of_earlier_calls() {
    assert_dwells_under(&["alloca"], "with_alloca;dwell;");
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn out_of_the_vdso() {
    for folded in stacks_of(&["vdso"], &[]) {
        let in_vdso = |stack: &&(String, f64)| stack.0.contains(";now;") && !stack.0.ends_with(";clock_gettime;");
        assert!(folded.0.iter().filter(in_vdso).any(|(stack, _)| stack.contains("vdso")), "{folded:#?}");
        folded.assert_always_within("vdso", &format!("{FROM_ENTRY}in_vdso;"));
    }
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn out_of_the_plt() {
    for folded in stacks_of(&["plt"], &["-Wl,-z,lazy"]) {
        folded.assert_always_within(";stacks+0x", &format!("{FROM_ENTRY}in_plt;"));
    }
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn out_of_lazy_binding() {
    let sandbox = Sandbox::new();
    sandbox.install("host/stacks.c", &["-Wl,-z,lazy", "-fomit-frame-pointer"], "stacks");
    sandbox.run(&["env", "LD_BIND_NOT=1", "./stacks", "binding"]).succeeded();
    let mut folded = sandbox.folded();
    // The loader binds calls of its own, and of `env`, before the program has a `main`.
    folded.0.retain(|(stack, _)| stack.starts_with(";[cut") || stack.contains(";in_binding;"));
    folded.assert_always_within("_dl_runtime_resolve", &format!("{FROM_ENTRY}in_binding;"));
}

#[test]
fn through_alloca_in_a_function_that_a_tail_call_reaches_through_the_plt() {
    let sandbox = Sandbox::new();
    sandbox.install("host/tail_call.c", &["-DLIBRARY", "-O2", "-shared", "-fPIC"], "libtail.so");
    sandbox.install("host/tail_call.c", &["-O2", "-fomit-frame-pointer", "-c"], "app.o");
    sandbox.shell("cc app.o -o app -L. -Wl,-rpath,. -ltail").succeeded();
    let _job = sandbox.start_run(&["--sampler", "passive", "--", "./app"]);
    sandbox.wait_for_stack(";main;call_library;wait_with_buffer;");
}

#[test]
#[ignore = "needs xz"]
fn through_the_distributions_stripped_programs() {
    let sandbox = Sandbox::new();
    sandbox.shell("seq 150000 > numbers").succeeded();
    let python = "import json, re\nfor i in range(50000): re.sub('a+', 'b', json.dumps({'a': [i, str(i)]}))";
    let perl = "my %h; $h{$_ % 5000} .= sprintf('%x', $_) =~ s/a/b/r for 1..400000";
    let programs = [["/usr/bin/python3", "-c", python], ["perl", "-e", perl], ["xz", "-kfT2", "numbers"]];
    for ([program, flag, argument], sampler) in with_samplers_in_turn(&programs) {
        sandbox.run_with(sampler, &["--rate", "1000", &installed(program), flag, argument]).succeeded();
        sandbox.report().last_run().assert_stacks_complete();
    }
}

fn below_assembly(mode: &str, mut check: impl FnMut(Folded)) {
    let sandbox = Sandbox::with("assembly");
    each_way(|way| {
        sandbox.run(&[way, &["./assembly", mode]].concat()).succeeded();
        assert_eq!(sandbox.folded().seconds_in("never_a_caller"), 0.0, "{way:?}");
        check(sandbox.folded());
    });
}

#[test]
fn at_code_without_cfi_a_stack_is_marked_as_cut() {
    below_assembly("no-cfi", |folded| {
        folded.assert_always_within(";dwell;", ";[cut: no unwind info];without_cfi;dwell;")
    });
}

#[test]
#[ignore = "needs glibc's debug symbols"]
fn through_a_frame_that_is_found_by_a_register_or_through_memory() {
    for name in ["cfa_in_register", "cfa_in_memory"] {
        below_assembly(&name.replace('_', "-"), |folded| {
            folded.assert_always_within(";dwell;", &format!("{FROM_ENTRY}{name};dwell;"))
        });
    }
}

#[test]
#[cfg_attr(target_arch = "x86_64", ignore = "needs glibc's debug symbols")]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn under_a_debugger_too() {
    let sandbox = Sandbox::with("stacks");
    let cases = [
        ("big-frame", "big_frame;dwell;"),
        ("recursion 5000", "recurse;recurse;"),
        ("alternate-stack", "interrupted;raise;"),
    ];
    for ((mode, callers), sampler) in with_samplers_in_turn(&cases) {
        let arguments: Vec<_> =
            ["gdb", "-batch", "-ex", "run", "--args", "./stacks"].into_iter().chain(mode.split(' ')).collect();
        sandbox.run_with(sampler, &arguments).succeeded();
        sandbox.folded().assert_always_within(";dwell;", &format!("{FROM_ENTRY}{callers}"));
    }
}
