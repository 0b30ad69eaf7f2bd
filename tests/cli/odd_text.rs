//! Odd bytes in names, paths and arguments stay text in every format.

use crate::support::{
    Chromium, DBGPROF, FLAMEGRAPH, FORMATS, PageDriver, RECORDING, Sandbox, Synthetic, debuggers,
    turns_for_milliseconds,
};
use serde_json::json;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const HOSTILE: &str = "a&b\"c'd;e|f`g``h\x1b[2J\u{9b}\u{202e}\u{ffff}</script><script>alert(1)</script><!--<img src=x>\n```\n# *i* [j](k) @l";

#[test]
#[ignore = "needs xmllint"]
fn odd_bytes_in_paths_thread_names_and_arguments_do_no_harm() {
    let (sandbox, odd) = (Sandbox::with("debuggee"), OsStr::from_bytes(b"a \xff\n) (b"));
    // A thread is named after its executable.
    let program = sandbox.path(odd).join(odd);
    std::fs::create_dir(sandbox.path(odd)).unwrap();
    std::fs::rename(sandbox.path("debuggee"), &program).unwrap();
    for debugger in debuggers() {
        let mut command = sandbox.command(DBGPROF);
        command
            .args(["run", "-o", RECORDING, "--under", &debugger])
            .arg(&program)
            .args(["50", &turns_for_milliseconds(3.0), "1"])
            .arg(odd);
        sandbox.finish(&command).succeeded();
        for format in &FORMATS[2..] {
            assert!(
                sandbox.render(RECORDING, format, &["--thread", &odd.to_string_lossy()]).contains("work"),
                "{format}"
            );
        }
        sandbox.shell("xmllint --noout report.svg && go tool pprof -top report.pprof").succeeded();
    }
}

fn hostile_recording() -> Sandbox {
    let (sandbox, mut recording) = (Sandbox::new(), Synthetic::new(HOSTILE, 1));
    recording.add(json!({"answer": ["settings", HOSTILE]}));
    recording.add(json!({"answer": ["breakpoints", format!("Num\n1 breakpoint keep y {HOSTILE}")]}));
    recording.add(json!({"debugger-version": HOSTILE}));
    let stack = recording.stack(&["main", HOSTILE, "malloc"]);
    (0..100).for_each(|_| recording.running(&[stack]));
    recording.save(&sandbox.path(RECORDING));
    sandbox
}

#[test]
fn no_name_can_steer_a_terminal() {
    let sandbox = hostile_recording();
    let diffs = ["text", "json", "html"]
        .map(|format| sandbox.dbgprof(&["diff", RECORDING, RECORDING, "--format", format]).stdout);
    let refusal = sandbox.dbgprof(&["report", RECORDING, "--thread", "none"]).stderr;
    for report in FORMATS[..6].iter().map(|format| sandbox.render(RECORDING, format, &[])).chain(diffs).chain([refusal])
    {
        assert!(report.contains("e|f") || report.contains(r"e\|f"), "{report}");
        assert!(!report.contains(['\x1b', '\u{9b}', '\u{202e}']), "{report}");
    }
}

#[test]
#[ignore = "needs flamegraph.pl and xmllint"]
fn the_readers_of_each_format_take_a_name_for_text() {
    let sandbox = hostile_recording();
    FORMATS.iter().for_each(|format| drop(sandbox.render(RECORDING, format, &[])));
    assert_eq!(sandbox.report().findings[0].r#where, Some(format!("{HOSTILE} at main.c:2")));
    assert_eq!(sandbox.folded().0[0].0.matches(';').count(), 4);
    assert!(sandbox.shell(&format!("{FLAMEGRAPH} report.folded")).succeeded().stderr.is_empty());
    assert!(sandbox.shell("go tool pprof -raw report.pprof").succeeded().stdout.contains("</script>"));
    let elements = "xmllint --xpath 'count(//*[local-name()=\"script\" or local-name()=\"img\"])' report.svg";
    assert_eq!(sandbox.shell(elements).succeeded().stdout.trim(), "0");

    let post =
        sandbox.shell("cmark-gfm --unsafe -e table -e autolink -e strikethrough report.markdown").succeeded().stdout;
    assert!(["<script", "<img", "<a ", "<em>", "<h1", "<!--"].iter().all(|tag| !post.contains(tag)), "{post}");
    assert!(post.contains("<code>a&amp;b&quot;c'd;e|f`g``h"), "{post}");

    let mut browser = Chromium::start(&sandbox);
    browser.open(&sandbox, "report.html");
    assert_eq!(browser.evaluate("document.querySelectorAll('script, img').length"), 2);
    assert_eq!(browser.evaluate("['h1', '.places', '#graph', '#environment pre'].every(part => document.querySelector(part).textContent.includes('e|f`g``h'))"), true);
}
