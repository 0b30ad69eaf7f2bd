//! Python, PyTorch and other programs that generate code.

use crate::support::{RECORDING, Sandbox, each_way, fixture, installed};
use serde_json::Value;

const SCRIPT: &str = "\
import os, sys, time
def inner():
    until = time.process_time() + 0.2
    while time.process_time() < until: sum(range(10000))
class Net:
    def forward(self): inner()
def start():
    if os.fork() == 0: return Net().forward()
    os.wait()
start()
os.unlink(f'/tmp/perf-{os.getpid()}.map')
";

#[test]
#[ignore = "needs Python 3.12"]
fn pythons_functions_have_names_and_the_interpreter_is_folded() {
    let (sandbox, python) =
        (Sandbox::new(), installed(&std::env::var("DBGPROF_PYTHON").unwrap_or("python3.12".into())));
    std::fs::write(sandbox.path("net.py"), SCRIPT).unwrap();
    each_way(|options| {
        sandbox.run(&[options, &["--", &python, "-X", "perf", "net.py"]].concat()).succeeded();
        let folded = sandbox.folded();
        folded.assert_always_within(";py::inner;", ";py::Net.forward;");
        folded.assert_always_within(";py::inner;", ";Py_BytesMain;");
        // The child inherits this function, which only its parent's perf map lists.
        folded.assert_always_within(";py::inner;", ";py::start;");
        let summary = sandbox.dbgprof(&["report", RECORDING, "--focus", "py::inner"]).succeeded().stdout;
        let flame = summary.split_once("Flame summary").unwrap().1;
        assert!(flame.contains("Net.forward → inner") && !flame.contains("_PyEval"), "{summary}");
    });
}

#[test]
fn a_jits_functions_have_names_and_callers() {
    let sandbox = Sandbox::with("jit");
    each_way(|options| {
        sandbox.run(&[options, &["./jit"]].concat()).succeeded();
        sandbox.folded().assert_always_within(";hot;", ";main;JS:*outer a.js:3;inner;hot;");
    });
    // A perf map that is a link is ignored, because any user can make a link in /tmp.
    sandbox.run(&["./jit", "link"]).succeeded();
    sandbox.folded().assert_always_within(";hot;", ";[cut: no unwind info];[generated code];hot;");
}

/// The recording is of testprogs/cuda/train.py on a real GPU.
#[test]
fn a_training_loop_has_its_causes_and_its_operators() {
    let sandbox = Sandbox::new();
    let report = sandbox.report_of(&fixture("libraries/pytorch-training.dbgprof"));
    assert_eq!(report.finding_ids(), ["symbol-loading", "launch-overhead", "backend-calls"]);
    let added = report.runs[1].wall_s - report.runs[0].wall_s;
    assert!(report.findings.iter().map(|finding| finding.seconds).sum::<f64>() > 0.8 * added);

    let json: Value =
        serde_json::from_str(&sandbox.render(&fixture("libraries/pytorch-training.dbgprof"), "json", &[])).unwrap();
    let place = &json["findings"][1]["places"][0];
    assert_eq!((&place["operator"], &place["where"]), (&"aten::linear".into(), &"py::Net.forward at train.py".into()));
}
