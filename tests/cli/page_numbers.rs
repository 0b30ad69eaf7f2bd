//! The HTML report on recordings from a real GPU, in Chromium and in Firefox. Its numbers must be those of the JSON report.

use crate::support::{Chromium, Firefox, NamedKey, PageDriver, Sandbox, fixture, wait_until};
use serde_json::Value;

const CPP: &str = "traces/launch-loop.dbgprof";
const PYTORCH: &str = "libraries/pytorch.dbgprof";

struct OpenReport<'a> {
    page: &'a mut dyn PageDriver,
    sandbox: &'a Sandbox,
    recording: String,
}

/// The first time in the text, in seconds.
#[track_caller]
fn first_time(text: &str) -> f64 {
    let found =
        regex::Regex::new(r"([\d.]+) (m?)s\b").unwrap().captures(text).unwrap_or_else(|| panic!("no time in {text}"));
    found[1].parse::<f64>().unwrap() * if found[2].is_empty() { 1.0 } else { 1e-3 }
}

/// The page rounds to 10 ms, and a range that is given in milliseconds can be off by one.
#[track_caller]
fn assert_near(shown: f64, wanted: f64, what: &str) {
    assert!((shown - wanted).abs() <= 0.008, "{what}: the page has {shown}, and the JSON {wanted}");
}

/// The time that a search has found in the frames. The findings' rows come before it.
#[track_caller]
fn time_of_frames(status: &str) -> f64 {
    first_time(status.rsplit("The frames with this name have").next().unwrap())
}

fn debugged_rows(report: &Value) -> impl Iterator<Item = (&str, f64)> {
    let rows = report["runs"][1]["ledger"].as_array().unwrap().iter();
    rows.map(|row| (row["cost"].as_str().unwrap(), row["seconds"].as_f64().unwrap()))
}

fn seconds_with_frames(report: &Value) -> f64 {
    debugged_rows(report).filter(|(cost, _)| !["startup", "unsampled"].contains(cost)).map(|(_, seconds)| seconds).sum()
}

impl<'a> OpenReport<'a> {
    fn of(page: &'a mut dyn PageDriver, sandbox: &'a Sandbox, name: &str) -> Self {
        let (recording, file) = (fixture(name), format!("{}.html", name.replace('/', "-")));
        sandbox.dbgprof(&["report", &recording, "--format", "html", "-o", &file]).succeeded();
        page.open(sandbox, &file);
        Self { page, sandbox, recording }
    }

    fn json(&self, options: &[&str]) -> Value {
        serde_json::from_str(&self.sandbox.render(&self.recording, "json", options)).unwrap()
    }

    fn findings_have_their_own_time(&mut self) {
        for finding in self.json(&[])["findings"].as_array().unwrap().iter().take(2) {
            let index = finding["number"].as_u64().unwrap() - 1;
            self.page.click(&format!("[data-finding='{index}']"), "");
            let [seconds, added] = ["seconds", "added_s"].map(|field| finding[field].as_f64().unwrap());
            let status = self.page.text("#status");
            assert_near(first_time(&status), seconds, "the status");
            assert!(seconds - added < 0.02 || status.contains("the run alone spends"), "{status}");
            assert_near(first_time(&self.page.text(".frame")), seconds, "the top frame");
            assert!(self.page.text(".frame:not(.dim)").split('|').count() > 3);
        }
    }

    /// Each pair is a name on the page, and a pattern for `--focus` that selects the same stacks.
    fn names_are_found(&mut self, names: &[(&str, &str)]) {
        self.page.click("button", "Reset");
        for (name, focus) in names {
            let wanted = seconds_with_frames(&self.json(&["--focus", focus]));
            assert_near(time_of_frames(&self.page.search(name)), wanted, name);
            assert!(wanted > 0.01, "{name}");
        }
        let report = self.json(&[]);
        let places = report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|finding| finding["places"].as_array().unwrap().iter().take(2));
        for place in places {
            for name in
                ["short_kernel", "operator", "library_call", "where"].iter().filter_map(|field| place[field].as_str())
            {
                let status = self.page.search(name);
                assert!(time_of_frames(&status) + 0.008 >= place["seconds"].as_f64().unwrap(), "{name}: {status}");
            }
        }
        assert_eq!(self.page.search("m.in"), "No frame has this name.");
    }

    fn a_range_filters_the_graph_and_the_table(&mut self) {
        self.page.click("button", "Reset");
        assert!(
            self.page.text(".axis span").starts_with('0') && self.page.text(".band span").starts_with("start|loop")
        );
        let [left, width, y] = self.page.locate(".chart", "");
        self.page.drag([left + 0.7 * width, y], [left + 0.3 * width, y]);
        let range = self.page.text("#table-range");
        let (from, to) = range.split_once(" to ").map(|(from, to)| (first_time(from), first_time(to))).unwrap();
        let report = self.json(&["--from", &from.to_string(), "--to", &to.to_string()]);
        let wall = report["runs"][1]["wall_s"].as_f64().unwrap();
        assert!((from / wall - 0.3).abs() < 0.02 && (to / wall - 0.7).abs() < 0.02, "{range} of {wall} s");
        self.page.click(".frame", "all");
        assert_near(first_time(&self.page.text("#status")), seconds_with_frames(&report), "the range");
        let largest = self.page.text("#range-rows tr:first-child .number");
        assert_near(
            largest.split('|').next().unwrap().parse().unwrap(),
            debugged_rows(&report).next().unwrap().1,
            "the table",
        );
    }

    fn switching_clears_what_no_longer_holds(&mut self) {
        assert_ne!(self.page.text("#detail"), "");
        self.page.click("button", "Alone");
        assert_eq!(self.page.text("#detail, #flame-range, .range:not([hidden])"), "|");
        self.page.click("[data-finding]", "");
        let thread = self.page.text("option:nth-child(2)");
        let tid = thread.split_once(" busy (").unwrap().1.trim_end_matches(')');
        self.page.choose_thread(&thread);
        assert_eq!(self.page.text("#detail, .dim"), "");
        assert_near(
            first_time(&self.page.text(".frame")),
            seconds_with_frames(&self.json(&["--thread", tid])),
            &thread,
        );
    }

    /// The thread must be chosen already.
    fn the_table_follows_the_thread_and_the_keyboard(&mut self) {
        let thread = self.page.text("#table-thread");
        let tid = thread.split_once(" busy (").unwrap().1.trim_end_matches(')');
        self.page.with_element(".chart", "", "chart => chart.focus()");
        self.page.press(NamedKey::ArrowRight);
        let first_range = self.page.text("#table-range");
        self.page.press(NamedKey::End);
        let range = self.page.text("#table-range");
        assert!(first_range.contains("from 0.000 s") && range != first_range, "{first_range}, and then {range}");
        let [from, to] = [0, 1].map(|index| first_time(range.split(" to ").nth(index).unwrap()).to_string());
        let report = self.json(&["--thread", tid, "--from", &from, "--to", &to]);
        let largest = self.page.text("#range-rows tr:first-child .number");
        let largest = largest.split('|').next().unwrap().parse().unwrap();
        assert_near(largest, debugged_rows(&report).next().unwrap().1, &thread);
        self.page.choose_thread("All threads");
    }

    fn nothing_is_hidden(&mut self) {
        let is_on_top = "element => { const box = element.getBoundingClientRect(); \
                         return element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)) }";
        self.page.click("button", "Reset");
        self.page.click("label", " All driver frames");
        self.page.with_element(
            ".frame:last-child",
            "",
            "frame => { frame.scrollIntoView({block: 'start'}); frame.click() }",
        );
        assert_eq!(self.page.with_element(".frame:focus", "", is_on_top), true);
        self.page.with_element("#reset", "", "button => button.scrollIntoView({block: 'end'})");
        assert_eq!(self.page.with_element("#reset", "", is_on_top), true);
        assert_eq!(self.page.with_element(".source code", "", "line => line.getClientRects().length"), 1);
    }

    fn commands_are_copied(&mut self) {
        let command = self.page.with_element(
            ".finding code",
            "dbgprof reach",
            "code => { code.nextSibling.id = 'chosen'; return code.textContent }",
        );
        self.page.click("#chosen", "Copy");
        wait_until("the command is copied", || self.page.text("#chosen") != "Copy");
        self.page.with_element("#search", "", "box => { box.focus(); box.select() }");
        self.page.paste();
        wait_until("the command is pasted", || self.page.with_element("#search", "", "box => box.value") == command);
        let facts = self.page.text("#facts dd");
        assert!(facts.contains("driver 580.") && facts.contains("debugger cuda-gdb 13.0"), "{facts}");
    }
}

fn check(page: &mut dyn PageDriver, sandbox: &Sandbox) {
    let names: [&[_]; 2] = [
        &[("flux<3>", "flux<3>"), ("CUDA runtime", "^libcudart_static_|^cudart::|^__cudart")],
        &[("aten::linear", "^at::_ops::linear::(call|redispatch)$"), ("py::main", "py::main")],
    ];
    for (name, names) in [CPP, PYTORCH].into_iter().zip(names) {
        let mut report = OpenReport::of(page, sandbox, name);
        report.findings_have_their_own_time();
        report.names_are_found(names);
        report.a_range_filters_the_graph_and_the_table();
        report.switching_clears_what_no_longer_holds();
        report.the_table_follows_the_thread_and_the_keyboard();
        report.nothing_is_hidden();
        report.commands_are_copied();
        assert_eq!(report.page.text("#facts").contains("nvcc 13.0.88 (launch_loop)"), name == CPP);
    }
    OpenReport::of(page, sandbox, "sessions/gpu-next-in-kernel.dbgprof");
    assert_eq!(page.text("[aria-label=Commands] span").split('|').filter(|command| *command == "next").count(), 21);
    assert!(page.search("heat.cu:19").contains(" in its row \"relax at heat.cu:19\". The frames with this name have"));
    OpenReport::of(page, sandbox, "traces/kernels-cpp.dbgprof");
    assert!(page.search("react").starts_with("Matches: "));
    assert!(page.search("launches took").contains("The table of kernels has it: "));
    OpenReport::of(page, sandbox, CPP);
    assert_eq!(page.text("[aria-label=Commands] span"), "run", "dbgprof's own commands are left out");

    let [before, after] = [CPP, PYTORCH].map(fixture);
    sandbox.dbgprof(&["diff", &before, &after, "--format", "html", "-o", "diff.html"]).succeeded();
    let diff: Value =
        serde_json::from_str(&sandbox.dbgprof(&["diff", &before, &after, "--format", "json"]).stdout).unwrap();
    page.open(sandbox, "diff.html");
    let facts = page.text("#facts dd");
    assert!(
        facts.starts_with("launch-loop.dbgprof|")
            && facts.contains("|pytorch.dbgprof|")
            && diff["after"]["file"] == after,
        "{facts}"
    );
    assert!(page.text(".note").contains("different commands") && page.text("[aria-pressed=true]") == "Difference");
    let launches = diff["functions"].as_array().unwrap().iter().find(|function| function["name"] == "step").unwrap();
    assert_near(
        first_time(&page.with_element(".frame", "step ", "frame => frame.textContent").to_string()),
        launches["before_s"].as_f64().unwrap(),
        "step",
    );
}

#[test]
#[ignore = "needs Chromium"]
fn in_chromium() {
    let sandbox = Sandbox::new();
    check(&mut Chromium::start(&sandbox), &sandbox);
}

#[test]
#[ignore = "needs Firefox"]
fn in_firefox() {
    let sandbox = Sandbox::new();
    check(&mut Firefox::start(&sandbox), &sandbox);
}
