//! What must hold for the summary of every recording from a real GPU, and what it says about launch wrappers and waits.

use crate::support::{Chromium, PageDriver, Sandbox, fixture};
use serde_json::Value;
use std::collections::BTreeSet;

/// The sessions whose names begin so had no GPU.
const WITHOUT_GPU: &str = "host-";

/// Their names are relative to the folder of fixtures.
fn gpu_fixtures() -> Vec<String> {
    let in_folder = |folder: &'static str| {
        let names =
            std::fs::read_dir(fixture(folder)).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        names
            .filter(|name| name.ends_with(".dbgprof") && !name.starts_with(WITHOUT_GPU))
            .map(move |name| format!("{folder}/{name}"))
    };
    let folders = ["formats", "causes/gpu", "traces", "libraries", "sessions"];
    let names: Vec<_> = folders.into_iter().flat_map(in_folder).chain(["remedies/api-errors.dbgprof".into()]).collect();
    assert!(names.len() > 60, "{names:?}");
    names
}

fn json_of(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.render(&fixture(name), "json", &[])).unwrap()
}

fn list<'a>(value: &'a Value, field: &str) -> &'a [Value] {
    value[field].as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value, field: &str) -> f64 {
    value[field].as_f64().unwrap()
}

/// The lines of a text that are the rows of a finding's places.
fn row_lines<'t>(text: &'t str, finding: &Value) -> Vec<&'t str> {
    let is_row = regex::Regex::new(r"^ {3,}[~<>]?\d+%  ").unwrap();
    let title = format!("{}. ", finding["number"]);
    let below =
        text.lines().skip_while(|line| !line.starts_with(&title)).skip(1).take_while(|line| line.starts_with("   "));
    below.filter(|line| is_row.is_match(line)).collect()
}

#[test]
fn each_fits_one_screen_and_its_flame_lines_cover_the_time() {
    let sandbox = Sandbox::new();
    for name in gpu_fixtures() {
        let (text, json) = (sandbox.render(&fixture(&name), "text", &[]), json_of(&sandbox, &name));
        assert!(text.lines().count() <= 45 && text.lines().all(|line| line.chars().count() <= 100), "{name}:\n{text}");
        let lines = list(&json["flame"], "lines");
        assert_eq!(text.contains("Flame summary"), !lines.is_empty(), "{name}:\n{text}");
        let is_leaf = |index: usize| {
            lines.get(index + 1).is_none_or(|next| number(next, "depth") <= number(&lines[index], "depth"))
        };
        let in_leaves: f64 =
            (0..lines.len()).filter(|&index| is_leaf(index)).map(|index| number(&lines[index], "seconds")).sum();
        assert!(lines.is_empty() || in_leaves >= 0.8 * number(&json["flame"], "seconds"), "{name}:\n{text}");
        for part in list(&json, "parts") {
            let in_causes: f64 = list(part, "causes").iter().map(|cause| number(cause, "added_s")).sum();
            assert!(
                (in_causes + number(part, "unexplained_s") - number(part, "added_s")).abs() < 1e-6,
                "{name}: {part}"
            );
        }
        if let Some(in_loop) = list(&json, "parts").iter().find(|part| part["part"] == "loop") {
            let steady = &json["slowdown"]["steady"];
            let by_headline = number(steady, "debugged_s") - number(steady, "native_s");
            assert!((number(in_loop, "added_s") - by_headline).abs() < 0.005, "{name}: {in_loop} against {steady}");
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn each_row_is_the_same_in_the_text_the_json_and_the_pages_search() {
    let sandbox = Sandbox::new();
    let mut page = Chromium::start(&sandbox);
    let mut rows_checked = 0;
    for (index, name) in gpu_fixtures().iter().enumerate() {
        let (text, json) = (sandbox.render(&fixture(name), "text", &["--full"]), json_of(&sandbox, name));
        let file = format!("{index}.html");
        sandbox.dbgprof(&["report", &fixture(name), "-o", &file, "--keep-arguments"]).succeeded();
        page.open(&sandbox, &file);
        for finding in list(&json, "findings") {
            let (rows, lines) = (list(finding, "rows"), row_lines(&text, finding));
            let without_shares: BTreeSet<_> = lines.iter().map(|line| line.split_once('%').unwrap().1).collect();
            assert!(lines.len() == rows.len() && without_shares.len() == rows.len(), "{name}:\n{text}");
            let on_page = page.text(&format!("#finding-{} .places .number", finding["number"]));
            let on_page: Vec<_> = on_page.split('|').collect();
            for ((row, line), figures) in rows.iter().zip(lines).zip(on_page.chunks(2)) {
                let (share, words) = (row["share"].as_str().unwrap(), row["text"].as_str().unwrap());
                let source = row["source"].as_str().unwrap_or_default();
                assert!(line.trim_start().starts_with(share) && line.ends_with(source), "{name}: {row} is not {line}");
                assert!(
                    figures[0] == share && is_written_as(number(row, "seconds"), figures[1]),
                    "{name}: {row}: {figures:?}"
                );
                let status = page.search(words);
                let sentence = format!("Finding {} has {} in its row \"{words}\".", finding["number"], figures[1]);
                assert!(status.contains(&sentence), "{name}: {sentence} is not in {status}");
                rows_checked += 1;
            }
        }
    }
    assert!(rows_checked > 100, "{rows_checked}");
}

fn is_written_as(seconds: f64, written: &str) -> bool {
    let (figure, unit) = written.split_once(' ').unwrap();
    let (factor, rounding) = if unit == "ms" { (1e-3, 0.000_51) } else { (1.0, 0.0051) };
    (figure.parse::<f64>().unwrap() * factor - seconds).abs() <= rounding
}

/// The lines of a fixture's flame summary, each as its frames and its source.
fn flame_lines(name: &str) -> Vec<String> {
    let json = json_of(&Sandbox::new(), name);
    let line = |line: &Value| {
        let frames: Vec<_> = list(line, "frames").iter().map(|frame| frame.as_str().unwrap()).collect();
        format!("{} at {}", frames.join(" → "), line["source"].as_str().unwrap_or("no line"))
    };
    list(&json["flame"], "lines").iter().map(line).collect()
}

#[test]
fn the_loop_comes_before_a_longer_start() {
    let text = Sandbox::new().render(&fixture("libraries/pytorch.dbgprof"), "text", &[]);
    let parts =
        ["In the loop: +", "1. Each kernel launch", "torch.Tensor.backward ", "Once, at the start", "import torch"];
    assert!(parts.map(|part| text.find(part).expect(part)).is_sorted(), "{text}");
    assert_eq!(text.matches("debugger start").count() + text.matches("start the debugger.").count(), 1, "{text}");
}

#[test]
fn each_wait_names_its_own_kernel() {
    let lines = flame_lines("traces/three-waits.dbgprof");
    let wanted = [
        "cudaDeviceSynchronize → [GPU: solve] at three_waits.cu:24",
        "cudaDeviceSynchronize → [GPU: assemble] at three_waits.cu:22",
        "cudaDeviceSynchronize at three_waits.cu:29",
        "[GPU: smooth] at no line",
        "[GPU: restrict_grid] at no line",
    ];
    assert_eq!(lines[1..6], wanted);
}

/// The launch of `clamp` finds the driver's queue full, and waits there for `react`.
#[test]
#[ignore = "needs Go"]
fn every_format_gives_a_wait_to_the_kernel_that_the_finding_blames() {
    let (sandbox, recording) = (Sandbox::new(), fixture("traces/debug-build-queued.dbgprof"));
    for format in ["text", "json", "markdown", "html", "svg"] {
        assert!(sandbox.render(&recording, format, &[]).contains("[GPU: react]"), "{format}");
    }
    let in_finding =
        number(&json_of(&sandbox, "traces/debug-build-queued.dbgprof")["findings"][0]["rows"][0], "seconds");
    let folded = crate::support::Folded::parse(&sandbox.render(&recording, "folded", &[]));
    assert!((folded.seconds_in(";[GPU: react];") / in_finding - 1.0).abs() < 0.03, "{in_finding}: {folded:?}");
    sandbox.dbgprof(&["report", &recording, "-o", "profile.pprof"]).succeeded();
    let top = sandbox.shell("go tool pprof -top profile.pprof").succeeded().stdout;
    assert!(top.lines().skip_while(|line| !line.contains("flat%")).nth(1).unwrap().ends_with("[GPU: react]"), "{top}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_diff_fits_a_phone_and_draws_both_runs_to_one_scale() {
    let sandbox = Sandbox::new();
    let [before, after] = ["formats/version-1.dbgprof", "libraries/lambdas.dbgprof"].map(fixture);
    sandbox.dbgprof(&["diff", &before, &after, "-o", "diff.html"]).succeeded();
    let json: Value =
        serde_json::from_str(&sandbox.dbgprof(&["diff", &before, &after, "--format", "json"]).stdout).unwrap();
    let mut page = Chromium::start(&sandbox);
    let phone = serde_json::json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    page.call("Emulation.setDeviceMetricsOverride", phone);
    page.open(&sandbox, "diff.html");
    assert_eq!(page.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    assert_eq!(page.text("figcaption"), "Before (launch_loop)|After (lambdas)");
    let rows = page.text("#tables th[scope=row]");
    let wanted = [
        "Each kernel launch waits for the debugger's helper process",
        "step (launch_loop)",
        "main (launch_loop → lambdas)",
    ];
    assert!(wanted.iter().all(|label| rows.split('|').any(|row| row == *label)), "{rows}");

    let ratio = number(&json["after"], "wall_s") / number(&json["before"], "wall_s");
    let charts = page
        .evaluate("(([before, after]) => after.offsetWidth / before.offsetWidth)(document.querySelectorAll('.chart'))");
    assert!((charts.as_f64().unwrap() / ratio - 1.0).abs() < 0.03, "{charts} against {ratio}");
    let [before, after] = ["Before", "After"].map(|side| {
        page.click("#runs button", side);
        page.locate(".frame", "all")[1]
    });
    assert!((after / before / ratio - 1.0).abs() < 0.1, "{after} and {before} against {ratio}");
}

#[test]
#[ignore = "needs Chromium"]
fn the_focus_and_the_pages_search_find_the_waits_for_a_kernel() {
    let (sandbox, recording) = (Sandbox::new(), fixture("traces/debug-build-queued.dbgprof"));
    let focused = crate::support::Folded::parse(&sandbox.render(&recording, "folded", &["--focus", "GPU: react"]));
    assert!(focused.seconds_in(";[GPU: react];") > 3.3, "{focused:?}");
    sandbox.dbgprof(&["report", &recording, "-o", "report.html"]).succeeded();
    let mut page = Chromium::start(&sandbox);
    page.open(&sandbox, "report.html");
    page.click("[data-search]", "");
    let status = page.text("#status");
    let agrees = regex::Regex::new(r"has 3.41 s in its row .* have 3.4\d s, .*; 3.4\d s of it in this row").unwrap();
    assert!(agrees.is_match(&status), "{status}");
}

#[test]
fn a_launch_wrapper_is_no_place_with_or_without_its_name() {
    let sandbox = Sandbox::new();
    let lines = |options: &[&str]| {
        let json: Value =
            serde_json::from_str(&sandbox.render(&fixture("traces/wrapped-launches.dbgprof"), "json", options))
                .unwrap();
        list(&json["findings"][0], "places")
            .iter()
            .filter_map(|place| place["line"].as_u64())
            .take(3)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!([lines(&[]), lines(&["--anonymize"])], [[21, 22, 23].into(), [21, 22, 23].into()]);
}

#[test]
fn a_ticket_does_not_expect_the_time_of_a_run_that_did_other_work() {
    let sandbox = Sandbox::new();
    sandbox.dbgprof(&["ticket", &fixture("causes/host/fixed-time.dbgprof"), "-o", "ticket"]).succeeded();
    assert!(sandbox.read("ticket/ticket.md").contains("without a debugger. No run alone did the same work."));
}

/// Alone, the second program ends before a sample shows it.
#[test]
fn the_loop_of_one_program_is_not_compared_with_that_of_the_program_before_it() {
    let text = Sandbox::new().render(&fixture("phases/unseen-second-program.dbgprof"), "text", &[]);
    assert!(text.starts_with("fork_per_task is 3.6× slower") && text.contains("\n2. A JIT compiler stops"), "{text}");
}
