//! `--thread`, `--focus`, `--from` and `--to`.

use crate::support::{Folded, Report, Sandbox, fixture};

fn folded(options: &[&str]) -> Folded {
    Folded::parse(&Sandbox::new().render(&fixture("formats/version-1.dbgprof"), "folded", options))
}

#[test]
fn stretches_of_time_add_up_to_the_run_and_are_not_compared() {
    let parts = [&["--to", "2500ms"][..], &["--from", "2.5", "--to", "4"], &["--from", "4s"]]
        .map(|options| folded(options).seconds_in(";"));
    assert!(
        (parts[1] - 1.5).abs() < 1e-3 && (parts.iter().sum::<f64>() - folded(&[]).seconds_in(";")).abs() < 1e-3,
        "{parts:?}"
    );
    let summary = Sandbox::new().render(&fixture("formats/version-1.dbgprof"), "text", &["--from", "2", "--to", "3"]);
    assert!(
        summary.contains("loop is 16.5× slower")
            && summary.contains("only --from 2s --to 3s")
            && !summary.contains("added"),
        "{summary}"
    );
}

#[test]
fn a_focus_keeps_whole_stacks_and_narrows_the_findings() {
    let focused = folded(&["--focus", "lim.ter$"]);
    focused.assert_always_within(";", ";main;step;tide::limiter;");
    assert!((focused.seconds_in(";") - folded(&[]).seconds_in(";tide::limiter;")).abs() < 1e-3);
    let report =
        Report::parse(&Sandbox::new().render(&fixture("formats/version-1.dbgprof"), "json", &["--focus", "limiter"]));
    assert!(report.findings[0].share_of("tide::limiter") > 0.99 && report.has_note("filtered"), "{report:#?}");
}

#[test]
fn a_thread_is_shown_with_all_its_time_even_if_it_is_parked() {
    let parked = folded(&["--thread", "cuda-EvtHandlr"]);
    assert!(parked.seconds_in(";poll;") > 8.0 && parked.seconds_in(";main;") == 0.0, "{parked:#?}");
    assert!(folded(&["--thread", "cuda-EvtHandlr", "--run", "native"]).seconds_in(";") < 1.0);
}

#[test]
fn a_thread_of_the_drivers_that_has_the_programs_name_takes_none_of_its_time() {
    assert!(
        (folded(&["--thread", "launch_loop"]).seconds_in(";step;") - folded(&[]).seconds_in(";step;")).abs() < 0.05
    );
}

#[test]
fn a_filter_takes_the_real_names_and_does_not_give_them_away() {
    let post = Sandbox::new().render(
        &fixture("formats/version-1.dbgprof"),
        "markdown",
        &["--focus", "limiter", "--anonymize"],
    );
    assert!(post.contains("100% `kernel_") && !post.contains("limiter"), "{post}");
}

#[test]
fn a_filter_that_leaves_nothing_says_what_there_is() {
    let (sandbox, recording) = (Sandbox::new(), fixture("formats/version-1.dbgprof"));
    let refused = |options: &[&str]| sandbox.dbgprof(&[&["report", &recording], options].concat()).exited(125);
    refused(&["--thread", "worker"]).said("cuda-EvtHandlr (");
    refused(&["--from", "1h"]).said("it took 10.22 s");
    refused(&["--focus", "no_such_function"]).said("nothing in the run fits");
    refused(&["--focus", "("]).said("--focus");
    refused(&["--from", "3", "--to", "2"]).said("--from must come before --to");
}
