//! What must not reach a ticket.

use crate::support::{DBGPROF, FORMATS, RECORDING, Report, Sandbox, fixture, in_repository};

fn ticket_text(sandbox: &Sandbox, directory: &str) -> String {
    let files = sandbox.shell(&format!("find {directory} -type f")).succeeded().stdout;
    assert!(files.contains("recording.dbgprof"));
    files.lines().map(|file| sandbox.read(file)).collect()
}

#[test]
fn planted_secrets_and_the_recorded_runs_names_are_in_nothing_that_is_shared() {
    let sandbox = Sandbox::with("debuggee");
    let (home, host) =
        (sandbox.path("lair/kestrel"), nix::sys::utsname::uname().unwrap().nodename().to_str().unwrap().to_owned());
    sandbox.shell("mkdir -p lair/kestrel && mv debuggee lair/kestrel").succeeded();
    let mut run = sandbox.command(DBGPROF);
    run.env("HOME", &home).env("USER", "kestrel").env("API_TOKEN", "planted-1").env("OMP_WAIT_POLICY", &home);
    run.args([
        "run",
        "-o",
        RECORDING,
        "--under",
        "gdb",
        "--ex",
        "break milestone if round < 0",
        "--ex",
        "set env DB_PASSWORD=planted-2",
    ]);
    run.arg(home.join("debuggee")).args(["2000", "100", "1", "--token=planted-3", "--password", "planted-4 planted-5"]);
    sandbox
        .finish(run.args(["ftp://me:planted-6@example.org/", "--log=kestrel.log", &format!("--node={host}")]))
        .succeeded();
    assert!(
        sandbox.render(RECORDING, "json", &[]).contains("planted-3") && !sandbox.read(RECORDING).contains("planted-1")
    );

    // The ticket is made with a different home directory and user name than the run had.
    sandbox.dbgprof(&["ticket", RECORDING, "-o", "ticket"]).succeeded();
    let diff = sandbox.dbgprof(&["diff", RECORDING, RECORDING, "--format", "html"]).succeeded().stdout;
    let shared = FORMATS[3..].iter().map(|format| sandbox.render(RECORDING, format, &[]));
    for text in shared.chain([diff, ticket_text(&sandbox, "ticket")]) {
        assert!(text.contains("milestone"));
        for private in ["planted", "kestrel", "lair", &format!("--node={host}")] {
            // A host that is called `localhost` or the like keeps its name.
            assert!(
                !text.contains(private)
                    || (private.starts_with("--") && ["localhost", "ubuntu", "debian"].contains(&&*host)),
                "{private}"
            );
        }
    }
    assert_eq!(sandbox.report_of("ticket/recording.dbgprof").finding_ids(), sandbox.report().finding_ids());
}

#[test]
fn a_value_that_looks_like_no_secret_is_shared_only_on_request() {
    let sandbox = Sandbox::with("debuggee");
    std::fs::write(sandbox.path("mesh.dat"), "").unwrap();
    let values =
        ["planted1", "--licence", "planted2", "-pplanted3", "--hook=https://hooks.example/planted4", "SEED=planted5"];
    let command =
        ["--under", "gdb", "--ex", "set env LOGIN planted6", "./debuggee", "10", "100", "1", "--mesh=mesh.dat"];
    sandbox.run(&[&command[..], &values].concat()).succeeded();
    for (folder, options, is_shown) in [("hidden", &[][..], false), ("kept", &["--keep-arguments"], true)] {
        sandbox.dbgprof(&[&["ticket", RECORDING, "-o", folder], options].concat()).succeeded();
        let diff = sandbox
            .dbgprof(&[&["diff", RECORDING, RECORDING, "--format", "html"], options].concat())
            .succeeded()
            .stdout;
        let reports = ["markdown", "html"].map(|format| sandbox.render(RECORDING, format, options));
        for text in reports.into_iter().chain([diff, ticket_text(&sandbox, folder)]) {
            assert!((1..=6).all(|number| text.contains(&format!("planted{number}")) == is_shown), "{text}");
            assert!(text.contains("10 100 1 --mesh=mesh.dat") && text.contains("--licence"), "{text}");
        }
    }
}

#[test]
fn numbers_patterns_and_folders_are_in_nothing_that_is_shared() {
    let sandbox = Sandbox::new();
    let folder = "Big Kestrel";
    std::fs::create_dir_all(sandbox.path(folder).join("kestrel_data")).unwrap();
    let source = r#"
        #include <sys/prctl.h>
        #include <unistd.h>
        void pay(long card) { usleep(100000); }
        int main() { prctl(PR_SET_NAME, "kestrel-shop"); pay(1); pay(2); }"#;
    std::fs::write(sandbox.path(folder).join("shop.c"), source).unwrap();
    sandbox.shell(&format!(r#"cc -g "$PWD/{folder}/shop.c" -o "{folder}/shop""#)).succeeded();
    let mut run = sandbox.command(DBGPROF);
    run.env("OMP_WAIT_POLICY", "kestrel");
    run.args(["run", "-o", RECORDING, "--progress", "kestrel sold", "--prepare", "true kestrel 58213907"]);
    run.args(["--under", "gdb"]);
    let commands = [
        "break pay if card == 58213907",
        &format!("break '{folder}/shop.c':4 if card == 0x58213907"),
        "print 58213907",
        "set var $card = 58213907",
        &format!("source {folder}/missing.gdb"),
    ];
    run.args(commands.iter().flat_map(|command| ["--ex", command]));
    run.arg(sandbox.path(folder).join("shop"));
    run.args(["200", "58213907", "--card", "58213907", "-c58213907", "--card58213907", "--steps=300"]);
    run.args(["--data", &format!("{folder}/kestrel_data"), &format!("{folder}/shop.c")]);
    sandbox.finish(&run).succeeded();

    sandbox.dbgprof(&["ticket", RECORDING, "-o", "ticket"]).succeeded();
    let diff = sandbox.dbgprof(&["diff", RECORDING, RECORDING, "--format", "html"]).succeeded().stdout;
    let shared = FORMATS[3..].iter().map(|format| sandbox.render(RECORDING, format, &[]));
    for text in shared.chain([diff, ticket_text(&sandbox, "ticket")]) {
        for private in ["58213907", "estrel", "Big "] {
            assert!(sandbox.read(RECORDING).contains(private));
            assert_eq!(text.lines().find(|line| line.contains(private)), None);
        }
    }
    let post = sandbox.read("ticket/ticket.md");
    for kept in ["/shop 200 ", "--steps=300", "break pay if card == …", "shop.c:4"] {
        assert!(post.contains(kept), "{kept} is not in {post}");
    }
}

#[test]
fn an_anonymous_ticket_has_nvidias_names_and_none_of_the_users() {
    let sandbox = Sandbox::new();
    sandbox.dbgprof(&["ticket", &fixture("formats/version-1.dbgprof"), "--anonymize", "-o", "ticket"]).succeeded();
    let text = ticket_text(&sandbox, "ticket");
    assert!(["tide", "flux", "limiter", "launch_loop", "/tmp/work"].iter().all(|name| !text.contains(name)));
    assert!(
        ["cudaLaunchKernel", "cuLaunchKernel", "pthread_cond_wait", "NvDebugAgent", "44703e836e7e"]
            .iter()
            .all(|name| text.contains(name))
    );
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_users_types_do_not_show_in_the_standard_librarys_templates() {
    let sandbox = Sandbox::new();
    sandbox.install("host/templates.cpp", &[], "acme");
    sandbox.run(&["--rate", "2000", "./acme"]).succeeded();
    sandbox.dbgprof(&["ticket", RECORDING, "--anonymize", "-o", "ticket"]).succeeded();
    let text = ticket_text(&sandbox, "ticket");
    assert!(
        sandbox.folded().seconds_in("acme::Order") > 0.0 && !text.contains("acme") && text.contains("std::sort<…>")
    );
}

#[test]
fn anonymizing_changes_no_diagnosis() {
    let sandbox = Sandbox::new();
    let folders =
        ["causes/gpu", "traces"].map(|folder| std::fs::read_dir(in_repository("tests/fixtures").join(folder)).unwrap());
    let files = folders.into_iter().flatten().map(|file| file.unwrap().path());
    for recording in files.filter(|path| path.extension().is_some_and(|end| end == "dbgprof")) {
        let [plain, anonymous] = [&[][..], &["--anonymize"]].map(|options| {
            let findings = Report::parse(&sandbox.render(recording.to_str().unwrap(), "json", options)).findings;
            findings
                .into_iter()
                .map(|finding| {
                    (
                        finding.id,
                        (finding.seconds * 100.0).round(),
                        finding.remedies.first().map(|first| first.action.contains("--launch-count")),
                    )
                })
                .collect::<Vec<_>>()
        });
        assert_eq!(plain, anonymous, "{recording:?}");
    }
}
