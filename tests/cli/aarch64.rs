//! What only Arm has, and what dbgprof leaves out there. `scripts/test-arm` runs these in an emulator.

use crate::reach::{assert_printed, assert_reaches, reach};
use crate::support::{RECORDING, Sandbox};

#[test]
fn a_running_thread_keeps_all_its_registers_through_a_hand_over_and_a_fast_continue() {
    let sandbox = Sandbox::new();
    sandbox.install("reach/vectors.c", &[], "vectors");
    let options = "--at step --hit 5 --ex 'break step if number == 900' --ex fast-continue --ex 'print number'";
    let reached = assert_reaches(&sandbox, options, "./vectors 1000", &["$1 = 900"]);
    assert_eq!(reached.stdout, "unchanged\n");
}

#[test]
fn functions_that_sign_their_return_address_are_counted_and_tested() {
    let sandbox = Sandbox::new();
    sandbox.install("reach/entries.c", &["-O2", "-mbranch-protection=pac-ret+leaf+bti"], "entries");
    assert_reaches(
        &sandbox,
        "--at count_down --hit 3 --ex backtrace",
        "./entries 5",
        &["call 3 of count_down", " in main "],
    );
    assert_reaches(&sandbox, "--at next --if 'number == 2' --ex 'print number'", "./entries 5", &["$1 = 2"]);
}

#[test]
fn the_c_library_is_hooked_between_libraries_that_no_branch_spans() {
    let sandbox = Sandbox::new();
    sandbox.install("reach/entries.c", &["-c"], "entries.o");
    let build = "for name in a b; do echo \"char $name[300 << 20];\" | cc -xc -shared - -o lib$name.so; done; \
                 cc entries.o -o entries -L. -Wl,--no-as-needed,-rpath,. -la -lc -lb";
    sandbox.shell(build).succeeded();
    let reached = assert_reaches(&sandbox, "--after-output 'turn 2'", "./entries 3", &["reached the line of output"]);
    assert!(!reached.stderr.contains("cannot"), "{}", reached.stderr);
}

#[test]
fn a_thread_that_is_held_in_a_leaf_has_its_callers() {
    let sandbox = Sandbox::with_cause("checked_visits");
    let session = [
        "gdb",
        "-nx",
        "-batch",
        "-ex",
        "break visit if index < 0",
        "-ex",
        "run",
        "--args",
        "./checked_visits",
        "1000000000",
    ];
    let _job = sandbox.start_run(&[&["--sampler", "ptrace", "--"], &session[..]].concat());
    sandbox.wait_for_stack(";main;work;visit");
}

#[test]
fn a_leaf_gets_no_caller_that_a_tail_call_through_a_pointer_can_have_replaced() {
    for (command, stack) in [(&["./app"][..], ";main;named;sleep_in_leaf"), (&["./app", "pointer"], "];sleep_in_leaf")]
    {
        let sandbox = Sandbox::new();
        sandbox.install("host/two_leaf_callers.c", &["-O2"], "app");
        let _job = sandbox.start_run(&[&["--sampler", "passive", "--"], command].concat());
        sandbox.wait_for_stack(";sleep_in_leaf");
        sandbox.folded().assert_always_within(";sleep_in_leaf", stack);
    }
}

#[test]
fn the_report_says_that_a_debugged_thread_gives_no_stacks_while_it_runs() {
    let sandbox = Sandbox::with("debuggee");
    let session =
        ["--sampler", "ptrace", "--", "gdb", "-batch", "-ex", "run", "--args", "./debuggee", "1000000000", "100000"];
    let _job = sandbox.start_run(&session);
    crate::support::wait_until("the report has the note", || {
        sandbox.dbgprof(&["report", RECORDING, "--format", "json"]).stdout.contains("only while it sleeps or is held")
    });
    assert!(sandbox.shell("zcat *.dbgprof*").stdout.contains(r#""processor":"aarch64""#));
}

#[test]
fn doctor_accepts_a_gdb_whose_program_gives_no_stacks_while_it_runs() {
    assert!(Sandbox::new().dbgprof(&["doctor"]).succeeded().stdout.contains("on Arm, its stacks need perf_event"));
}

#[test]
fn a_stand_in_driver_is_left_alone_with_a_notice() {
    let sandbox = Sandbox::new();
    sandbox.install("standin/libcuda.c", &["-shared", "-fPIC"], "libcuda.so.1");
    let reached = reach(&sandbox, "--stall 1h", "env LD_PRELOAD=./libcuda.so.1 true").succeeded();
    assert_printed(&reached, &["sees no launches", "No stall is reported"]);
}

#[test]
fn a_function_that_takes_scalable_vectors_is_refused_and_keeps_them() {
    let sandbox = Sandbox::new();
    let source = "#include <arm_sve.h>\nint printf(const char *, ...);\n\
        __attribute__((noipa)) double total(svbool_t all, svfloat64_t values) { return svaddv(all, values); }\n\
        int main(void) { printf(\"%g\\n\", total(svptrue_b64(), svdup_f64(1))); }\n";
    std::fs::write(sandbox.path("total.c"), source).unwrap();
    sandbox.shell("cc -O1 -g -march=armv8.2-a+sve total.c -o total").succeeded();
    assert_reaches(&sandbox, "--at total", "./total", &["takes SVE's registers"]);
}
