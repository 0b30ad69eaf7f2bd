//! Runs that did different work, hangs that the debugger causes, and remedies that must fit the evidence.

use crate::support::{Sandbox, fixture};

fn summary_of(recording: &str) -> String {
    let text = Sandbox::new().dbgprof(&["report", &fixture(recording)]).succeeded().stdout;
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_program_that_works_for_a_fixed_time_is_not_about_as_fast() {
    let summary = summary_of("causes/host/fixed-time.dbgprof");
    assert!(summary.contains("The two runs did different work") && !summary.contains("as fast"), "{summary}");
}

#[test]
fn a_hang_is_named_with_the_setting_behind_it() {
    let summary = summary_of("causes/host/held-child.dbgprof");
    assert!(summary.contains("hangs under gdb") && summary.contains("`set detach-on-fork on`"), "{summary}");
}

#[test]
fn a_command_that_dbgprof_overrides_is_reported() {
    let sandbox = Sandbox::with_cause("fork_per_task");
    let output = sandbox.run(&["--under", "gdb", "--ex", "set detach-on-fork off", "./fork_per_task", "1"]);
    output.succeeded().said("dbgprof overrides `set detach-on-fork off`");
    assert!(sandbox.report().has_note("overridden-command"));
}

#[test]
fn two_costly_signals_are_in_one_line() {
    let report = Sandbox::new().report_of(&fixture("causes/host/two-signals.dbgprof"));
    let remedy = &report.finding("signals").remedies[0].action;
    assert!(
        ["`handle SIGPWR SIGXCPU nostop", "`handle SIGXCPU SIGPWR nostop"].iter().any(|line| remedy.starts_with(line))
    );
}

#[test]
fn no_index_is_advised_where_the_time_goes_to_macros() {
    let summary = summary_of("remedies/macro-info.dbgprof");
    assert!(summary.contains("`-g` in place of `-g3`") && !summary.contains("gdb-add-index"), "{summary}");
}

#[test]
fn a_remedy_that_leaves_too_little_to_sample_has_helped() {
    let summary = summary_of("remedies/too-short-with-remedy.dbgprof");
    assert!(summary.contains("measured: at least") && !summary.contains("not comparable"), "{summary}");
}

#[test]
fn the_first_remedy_is_reach_with_the_users_own_condition() {
    let report = Sandbox::new().report_of(&fixture("causes/host/call-in-condition.dbgprof"));
    let remedies = &report.finding("breakpoint").remedies;
    assert!(remedies[0].action.contains("--at visit --if 'is_odd_one(index)' -- "), "{remedies:#?}");
}
