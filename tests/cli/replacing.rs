//! What `-o` names is replaced only by something finished, and only if it is meant to be replaced.

use crate::support::{RECORDING, Sandbox, fixture};
use nix::sys::signal::Signal;

const UNFINISHED: &str = "out.dbgprof.unfinished";
const SAYS_WHERE: &str = "out.dbgprof is still the earlier recording; the unfinished one is in out.dbgprof.unfinished";

/// `earlier` is a second copy, to compare with.
fn with_earlier_recording() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["true", "the-earlier-one"]).succeeded();
    sandbox.shell("cp out.dbgprof earlier").succeeded();
    sandbox
}

#[track_caller]
fn assert_earlier_stays(sandbox: &Sandbox) {
    sandbox.shell("cmp earlier out.dbgprof").succeeded();
}

#[test]
fn a_failing_prepare_command_leaves_the_earlier_recording_and_the_unfinished_ones() {
    let sandbox = with_earlier_recording();
    sandbox.run(&["-q", "--under", "gdb", "--prepare", "mkdir once", "true"]).exited(125).said(SAYS_WHERE);
    sandbox
        .run(&["--repeat", "3", "--prepare", "mkdir again", "true"])
        .exited(125)
        .said("Saved to out.dbgprof.unfinished-2");
    assert_earlier_stays(&sandbox);
    assert!(sandbox.read(UNFINISHED).contains("warm_up"));
    assert_eq!(sandbox.report_of("out.dbgprof.unfinished-2").runs.len(), 1);
}

#[test]
fn a_killed_dbgprof_leaves_both_recordings_and_a_report_points_to_the_newer() {
    let sandbox = with_earlier_recording();
    sandbox.shell("touch -d yesterday out.dbgprof").succeeded();
    assert_eq!(sandbox.run(&["sh", "-c", "kill -KILL $PPID"]).code, None);
    assert_earlier_stays(&sandbox);
    assert!(sandbox.report_of(UNFINISHED).last_run().cut);
    sandbox.dbgprof(&["report", RECORDING]).succeeded().said("out.dbgprof.unfinished has a newer recording");
}

#[test]
fn an_interrupt_finishes_a_recording_only_in_its_last_run() {
    let sandbox = with_earlier_recording();
    let interrupt = |runs| {
        let mut job = sandbox.start_run_over_earlier(&["--repeat", runs, "sh", "-c", "echo begun; exec sleep 1000"]);
        job.wait_for_output("begun");
        sandbox.run(&["true"]).exited(125).said("another dbgprof is writing it");
        job.signal(Signal::SIGINT);
        job.finish().exited(128 + Signal::SIGTERM as i32)
    };
    interrupt("2").said(SAYS_WHERE);
    assert_earlier_stays(&sandbox);
    interrupt("1");
    assert!(sandbox.report().last_run().cut);
}

#[test]
fn a_finished_recording_keeps_the_link_and_the_permissions_of_the_earlier_one() {
    let sandbox = with_earlier_recording();
    sandbox
        .shell("chmod 640 out.dbgprof; ln -s out.dbgprof link; \"$DBGPROF\" run -o link true")
        .succeeded()
        .said("Saved to link");
    assert_eq!(sandbox.shell("stat -c '%n %a' out*; readlink link").stdout, "out.dbgprof 640\nout.dbgprof\n");
    assert!(!sandbox.read(RECORDING).contains("the-earlier-one"));
}

#[test]
fn a_file_that_the_program_has_put_in_the_earlier_recordings_place_stays() {
    let sandbox = with_earlier_recording();
    sandbox
        .run(&["sh", "-c", "echo result > out.dbgprof"])
        .exited(125)
        .said("the recording is in out.dbgprof.unfinished");
    assert_eq!(sandbox.read(RECORDING), "result\n");
    assert!(!sandbox.report_of(UNFINISHED).last_run().cut);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_costs_no_earlier_recording_report_or_diff() {
    let sandbox = with_earlier_recording();
    let recording = fixture("formats/version-1.dbgprof");
    // One page stays free. That is enough for a recording to begin, and too little for its program's long argument.
    let script = format!(
        "mkdir disk && mount -t tmpfs -o size=256k none disk && cd disk && cp ../earlier out.dbgprof && echo old > page.html
         echo > page; cat /dev/zero > filler; rm page
         \"$DBGPROF\" run -q -o out.dbgprof true $(head -c 20000 /dev/urandom | base64); echo run $?
         cmp ../earlier out.dbgprof && rm -f *unfinished
         for name in page.html new.html; do \"$DBGPROF\" report {recording} -o $name; echo report $?; done
         \"$DBGPROF\" diff {recording} {recording} -o page.html; echo diff $?
         cat page.html; ls -A; cp out.dbgprof .."
    );
    let output = sandbox.finish(sandbox.command("unshare").args(["-Urm", "sh", "-c", &script])).succeeded();
    let expected = "run 125\nreport 125\nreport 125\ndiff 125\nold\nfiller\nout.dbgprof\npage.html\n";
    assert_eq!(output.stdout, expected, "{}", output.stderr);
    assert_eq!(output.stderr.matches("No space left").count(), 5, "{}", output.stderr);
    assert_earlier_stays(&sandbox);
}

#[test]
fn a_file_that_is_no_recording_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.shell("echo 'int main() {}' > mine.c; ln -s mine.c link; gzip -k mine.c").succeeded();
    for command in [
        "run -o mine.c touch ran",
        "run -o link touch ran",
        "run -o mine.c.gz touch ran",
        "run -o /dev/stdout touch ran >> mine.c",
        "attach --duration 10ms -o mine.c $$",
    ] {
        sandbox.shell(&format!("\"$DBGPROF\" {command}; exit $?")).exited(125).said("it exists and is not a recording");
    }
    assert_eq!(sandbox.shell("ls -A").stdout, "link\nmine.c\nmine.c.gz\n");
    assert_eq!(["mine.c", "mine.c.gz"].map(|name| sandbox.read(name)), ["int main() {}\n"; 2]);
}

#[test]
fn an_empty_file_a_pipe_a_descriptor_and_a_link_to_nothing_take_a_recording() {
    let sandbox = Sandbox::new();
    sandbox.shell("touch empty; mkfifo pipe; ln -s target link").succeeded();
    for name in ["empty", "link"] {
        sandbox.dbgprof(&["run", "--prepare", "false", "-o", name, "true"]).exited(125);
    }
    assert_eq!(sandbox.shell("ls -A; cat empty").stdout, "empty\nlink\npipe\n");
    for (rest, result) in [
        ("empty true", "empty"),
        ("link true", "target"),
        ("pipe true & cat pipe > from-pipe; wait $!", "from-pipe"),
        ("/dev/stdout true > from-output", "from-output"),
        ("/dev/fd/3 true 3> from-descriptor", "from-descriptor"),
    ] {
        sandbox.shell(&format!("\"$DBGPROF\" run -o {rest}")).succeeded();
        assert!(!sandbox.report_of(result).last_run().cut, "{rest}");
    }
}

#[test]
fn what_cannot_be_replaced_safely_is_refused() {
    let sandbox = with_earlier_recording();
    sandbox.shell("echo old > page").succeeded();
    for (lock, reason) in
        [("chmod a-w mine/*", "Permission denied"), ("chmod a-w mine", "none can be made in its folder")]
    {
        for command in ["run -o mine/out.dbgprof true", "report earlier -o mine/page"] {
            let script = format!(
                "mkdir mine; cp out.dbgprof page mine; {lock}; \"$DBGPROF\" {command}; code=$?
                 cmp earlier mine/out.dbgprof && cat mine/page; chmod u+w mine; rm -rf mine; exit $code"
            );
            assert_eq!(sandbox.shell_as_ordinary_user(&script).exited(125).said(reason).stdout, "old\n");
        }
    }
}

#[test]
fn a_report_keeps_links_permissions_and_the_shells_own_files_and_spares_every_recording() {
    let sandbox = with_earlier_recording();
    let summary = sandbox.dbgprof(&["report", RECORDING]).succeeded().stdout;
    let script = "echo old | tee page > log; chmod 604 page; ln -s page link; \"$DBGPROF\" report earlier -o link && \
                  \"$DBGPROF\" report earlier -o /dev/stdout >> log; stat -c %a page; readlink link";
    assert_eq!(sandbox.shell(script).succeeded().stdout, "604\npage\n");
    assert_eq!(["page", "log"].map(|name| sandbox.read(name)), [summary.clone(), format!("old\n{summary}")]);
    for command in [&["report", "earlier"][..], &["diff", "earlier", "earlier"]] {
        sandbox.dbgprof(&[command, &["-o", RECORDING]].concat()).exited(125).said("would overwrite the recording");
    }
    assert_earlier_stays(&sandbox);
}

#[test]
fn a_run_that_is_terminated_leaves_the_earlier_recording() {
    let sandbox = with_earlier_recording();
    let mut job = sandbox.start_run_over_earlier(&["sh", "-c", "echo begun; exec sleep 1000"]);
    job.wait_for_output("begun");
    job.signal(Signal::SIGTERM);
    job.finish().exited(128 + Signal::SIGTERM as i32).said(SAYS_WHERE);
    assert_earlier_stays(&sandbox);
}
