//! The ranks of a real MPI job, in one report.

use crate::support::{FORMATS, Report, Sandbox, fixture, in_repository, installed, with_enough_work};
use serde_json::Value;

const FILES: [&str; 4] = ["rank-3.dbgprof", "rank-0.dbgprof", "rank-2.dbgprof", "rank-1.dbgprof"];

/// `rank` is the shell script that each rank runs. It can call `sampled COMMAND…`.
fn run_job(rank: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut compiler = sandbox.command(installed("mpicc"));
    compiler.args(["-O1", "-g", "-fno-inline", "-o", "ranks"]).arg(in_repository("testprogs/host/ranks.c"));
    sandbox.finish(&compiler).succeeded();
    let mut mpirun = sandbox.command(installed("mpirun"));
    mpirun.args("--allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader -n 4 sh -c".split(' '));
    let script = format!("sampled() {{ \"$DBGPROF\" run -o rank-%r.dbgprof -- \"$@\"; }}; {rank}");
    sandbox.finish(mpirun.arg(script)).succeeded().said("rank 3 is saved to rank-3.dbgprof");
    sandbox
}

fn report(sandbox: &Sandbox, options: &[&str]) -> String {
    sandbox.dbgprof(&[&["report"], &FILES[..], options].concat()).succeeded().stdout
}

fn outlier(sandbox: &Sandbox) -> Value {
    let json = report(sandbox, &["--format", "json"]);
    let ids: Vec<_> = Report::parse(&json).runs.into_iter().map(|run| run.id).collect();
    assert_eq!(ids, ["rank-0", "rank-1", "rank-2", "rank-3"]);
    serde_json::from_str::<Value>(&json).unwrap()["outlier"].take()
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_with_more_work_is_named_with_its_function_in_every_format() {
    let sandbox = run_job("sampled ./ranks 30 2");
    let outlier = outlier(&sandbox);
    assert_eq!(outlier["rank"], 2, "{}", report(&sandbox, &[]));
    assert!(report(&sandbox, &["--format", "folded"]).contains(";main;rebalance"));
    assert!(!report(&sandbox, &["--format", "folded", "--run", "rank-1"]).contains("rebalance"));
    assert!(outlier["reason"].as_str().unwrap().contains("in rebalance"), "{outlier}");
    for format in FORMATS {
        report(&sandbox, &["--format", format, "-o", "report"]);
        let has_verdict = sandbox.read("report").contains("Rank 2 stands out");
        assert!(has_verdict || ["folded", "svg", "pprof"].contains(&format), "in {format}");
    }

    assert!(report(&sandbox, &["--anonymize"]).starts_with("Rank 2 stands out"));
    sandbox.shell("head -c -20 rank-2.dbgprof > cut").succeeded();
    let without_end = sandbox.dbgprof(&["report", "rank-0.dbgprof", "cut"]).succeeded().stdout;
    assert!(without_end.starts_with("The 2 ranks cannot be compared"), "{without_end}");
    sandbox.dbgprof(&["report", FILES[0], FILES[0]]).exited(125).said("an earlier file is rank 3 too");
    sandbox
        .dbgprof(&["report", FILES[0], &fixture("formats/version-1-graph.dbgprof")])
        .exited(125)
        .said("`dbgprof diff` compares");
}

#[test]
#[ignore = "needs MPI"]
fn a_rank_under_a_debugger_is_named_with_its_breakpoint() {
    let debugged = "gdb -nx -batch -ex 'break update_cell if cell < 0' -ex run --args";
    let sandbox = with_enough_work(20, |rounds| {
        let ranks = format!("./ranks {rounds} -1");
        let sandbox = run_job(&format!(
            "if [ $OMPI_COMM_WORLD_RANK = 1 ]; then sampled {debugged} {ranks}; else sampled {ranks}; fi"
        ));
        let stopped = sandbox.report_of("rank-1.dbgprof").last_run().cost("stopped");
        (sandbox, stopped)
    });
    let outlier = outlier(&sandbox);
    assert_eq!(outlier["rank"], 1, "{}", report(&sandbox, &[]));
    assert!(outlier["reason"].as_str().unwrap().contains("in update_cell"), "{outlier}");
}

#[test]
fn two_runs_never_write_one_file() {
    let sandbox = Sandbox::new();
    let mut first = sandbox.start_run(&["sh", "-c", "echo begun; until test -e over; do sleep 0.01; done"]);
    first.wait_for_output("begun");
    sandbox.run(&["true"]).exited(125).said("another dbgprof is writing it; put %r");
    sandbox.shell("touch over").succeeded();
    first.finish().succeeded();
    assert!(!sandbox.report().has_note("damaged"));
}
