//! Batch jobs, file capabilities, sandboxes and restrictive kernels.

use crate::support::{RECORDING, SHELL_PROMPT, Sandbox, Synthetic, Terminal, debuggers, turns_for_milliseconds};
use serde_json::json;

#[test]
fn a_task_without_peers_may_run_several_times() {
    let sandbox = Sandbox::with("debuggee");
    let run = format!("\"$DBGPROF\" run -o {RECORDING} --under gdb ./debuggee 10 1000");
    for variables in ["SLURM_PROCID=0 SLURM_NTASKS=8", "PMIX_RANK=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"] {
        let summary = sandbox.shell(&format!("{variables} {run}")).succeeded().said("under gdb").stderr;
        assert!(!summary.contains("rank") && sandbox.report().runs.len() == 2, "{summary}");
    }
    let mut terminal = Terminal::open(&sandbox);
    terminal
        .ask(&format!("SLURM_PTY_PORT=1 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 {run}\n"), &["3 times", SHELL_PROMPT]);
    terminal.close();
}

/// Linux hides a process's /proc from its user if its file has capabilities, and also if the file cannot be read. Only root can
/// give a capability, and any capability has that effect.
#[test]
fn a_dbgprof_with_file_capabilities_debugs_the_program_with_its_whole_environment() {
    let sandbox = Sandbox::with("debuggee");
    let hide = if nix::unistd::geteuid().is_root() { "PATH=$PATH:/usr/sbin setcap cap_kill+ep" } else { "chmod 111" };
    // The copy has a folder of its own, since the sandbox's files are made readable for all.
    let copy = Sandbox::new();
    copy.shell(&format!("cp \"$DBGPROF\" .; chmod a+rx .; {hide} dbgprof")).succeeded();
    let start = format!("LD_LIBRARY_PATH=/kept {}", copy.path("dbgprof").display());
    let program = "sh -c 'echo $LD_LIBRARY_PATH $(ls /proc/$$/fd); exit 3'";
    let run = sandbox.shell_as_ordinary_user(&format!(
        "{start} run -o {RECORDING} --no-warm-up --under gdb --ex 'set $a = 1' {program}"
    ));
    let lines: Vec<_> = run
        .exited(3)
        .stdout
        .lines()
        .map(|line| line.split(' ').filter(|word| word.len() > 1).collect::<String>())
        .collect();
    assert!(lines.len() == 2 && lines[0] == lines[1] && lines[0].starts_with("/kept"), "{lines:?}");
    let reach =
        format!("{start} reach --under gdb --batch --ex 'print round' --at milestone --hit 3 ./debuggee 10 1000");
    assert!(sandbox.shell_as_ordinary_user(&reach).succeeded().stderr.contains("$1 = "));
}

#[test]
fn a_sandbox_that_keeps_dbgprof_from_stacks_is_named() {
    let sandbox = Sandbox::with("debuggee");
    sandbox.install("standin/gvisor.c", &["-shared", "-fPIC"], "like_gvisor.so");
    sandbox.install("tools/without_perf_event.c", &["-DREFUSED=SYS_process_vm_readv"], "without_reads");
    for (prefix, reason) in
        [("LD_PRELOAD=$PWD/like_gvisor.so", "as gVisor does"), ("./without_reads", "forbids process_vm_readv")]
    {
        let turns = turns_for_milliseconds(3.0);
        let run = format!("{prefix} \"$DBGPROF\" run -o {RECORDING} --sampler ptrace ./debuggee 100 {turns}");
        assert!(sandbox.shell(&run).succeeded().said(reason).stdout.contains("result"));
        assert!(sandbox.report().has_note("no-running-stacks"));
    }
}

#[test]
fn the_advice_under_yama_fits_its_scope() {
    let sandbox = Sandbox::new();
    for (restriction, advice) in [("yama-admin-only", "needs CAP_SYS_PTRACE"), ("yama-no-tracing", "and reboot")] {
        let mut recording = Synthetic::with_setup("app", 1, json!({"restrictions": [restriction]}));
        recording.add(json!({"obstacle": "ptrace-denied"}));
        recording.running(&[]);
        recording.save(&sandbox.path(RECORDING));
        let report = sandbox.render(RECORDING, "json", &[]);
        assert!(
            report.contains(advice) && !report.contains("container") && !report.contains("`dbgprof run`"),
            "{report}"
        );
    }
}

#[test]
fn no_room_for_temporary_files_is_needed() {
    let sandbox = Sandbox::new();
    for debugger in debuggers() {
        let run =
            format!("TMPDIR=/proc \"$DBGPROF\" run -o {RECORDING} --under {debugger} --ex 'set $a = 1' sh -c 'exit 4'");
        sandbox.shell(&run).exited(4).said("Saved to");
    }
}
