//! Starting a program under compute-sanitizer. The real one runs nothing without a GPU, so a stand-in takes its place
//! here; its finding is tested on a recording from a GPU, among the cases of the matrix.

use crate::support::{Sandbox, turns_for_milliseconds};

const STAND_IN: &str = r#"#!/bin/sh
[ "$1" = --version ] && exec printf 'NVIDIA (R) Compute Sanitizer\nVersion 1999.1.0.0 (a stand-in)\n'
printf '[%s]' "$@" > arguments
shift 3
NV_SANITIZER_INJECTION_PORT_BASE=1 "$@"
"#;

#[test]
fn it_gets_its_options_and_the_program_and_its_exit_code_counts() {
    let sandbox = Sandbox::with("debuggee");
    std::fs::write(sandbox.path("text"), STAND_IN).unwrap();
    sandbox.shell("cp text stand-in; chmod +x stand-in").succeeded();
    let under = ["--under", "./stand-in", "--ex", "--tool racecheck", "--ex", "--log-file=a"];
    let script = format!("./debuggee 60 {}; exit 3", turns_for_milliseconds(3.0));
    let program = ["sh", "-c", &script];
    sandbox.run(&[&under[..], &program].concat()).exited(3).said("under compute-sanitizer 1999.1");
    assert!(sandbox.read("arguments").starts_with("[--tool][racecheck][--log-file=a]["));
    let report = sandbox.report();
    assert_eq!([&report.runs[0].name, &report.runs[1].name], ["native", "debugged"]);
    assert!(sandbox.folded().seconds_in(";run;work;") > 0.0 && !report.finding_ids().contains(&"sanitizer"));

    sandbox.run(&["--under", "./stand-in", "--ex", "break main", "true"]).exited(125).said("--ex takes an option");
}
