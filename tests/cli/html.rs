//! The HTML report in headless Chromium, with a real mouse and keyboard.

use crate::support::{Browser, Sandbox, Synthetic, fixture};
use serde_json::json;

struct Page(Browser);

impl Page {
    fn of(sandbox: &Sandbox, recording: &str) -> Self {
        sandbox.render(recording, "html", &[]);
        Self(Browser::open(sandbox, "report.html"))
    }

    fn find(selector: &str, text: &str) -> String {
        format!(
            "[...document.querySelectorAll({selector:?})].find(element => element.textContent.startsWith({text:?}))"
        )
    }

    fn click(&mut self, selector: &str, text: &str) {
        let middle = "element.scrollIntoView({block: 'center'}); const box = element.getBoundingClientRect(); \
                      return [box.x + box.width / 2, box.y + box.height / 2]";
        let at = self.0.evaluate(&format!("(element => {{ {middle} }})({})", Self::find(selector, text)));
        for kind in ["mousePressed", "mouseReleased"] {
            self.0.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1}),
            );
        }
    }

    fn press(&mut self, key: &str) {
        let text = if key == "Enter" {
            "\r"
        } else if key.len() == 1 {
            key
        } else {
            ""
        };
        self.0.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key, "text": text}));
        self.0.call("Input.dispatchKeyEvent", json!({"type": "keyUp", "key": key}));
    }

    /// Returns the frame's width as a share of the graph, or zero if the frame is not drawn.
    fn width(&mut self, frame: &str) -> f64 {
        self.0
            .evaluate(&format!("({}?.offsetWidth ?? 0) / graph.offsetWidth", Self::find(".frame", frame)))
            .as_f64()
            .unwrap()
    }

    fn text(&mut self, selector: &str) -> String {
        let texts =
            format!("[...document.querySelectorAll({selector:?})].map(element => element.textContent).join('|')");
        self.0.evaluate(&texts).as_str().unwrap().into()
    }
}

#[test]
fn the_flame_graph_zooms_searches_switches_runs_and_follows_a_finding() {
    let sandbox = Sandbox::new();
    let mut page = Page::of(&sandbox, &fixture("launch-loop.dbgprof"));
    assert!(page.text("h1").contains("loop is 16.5× slower"));
    assert!((0.2..0.3).contains(&page.width("launch tide::limiter")));
    page.click(".frame", "launch tide::limiter");
    assert_eq!((page.width("launch tide::limiter"), page.width("launch tide::flux")), (1.0, 0.0));

    assert_eq!(page.width("libcudadebugger+0x"), 0.0);
    page.click(".frame", "⊞ libcudadebugger");
    assert!(page.width("libcudadebugger+0x") > 0.8 && page.width("⊞ libcuda ") > 0.8);
    page.click("button", "Reset");

    page.press("/");
    page.0.call("Input.insertText", json!({"text": "cond_wa.t"}));
    assert!(page.text("#status").starts_with("Matches: 6.7"), "{}", page.text("#status"));
    assert!(page.text(".found").split('|').all(|name| name.contains("cond_wait")));
    page.press("Escape");

    page.click("button", "Alone");
    assert_eq!((page.text("#status"), page.width("⊞ libcudadebugger")), ("all: 0.98 s, 100.0%".into(), 0.0));
    page.click("button", "Difference");
    assert_eq!(page.text("#status"), "all: alone 0.98 s, debugged 9.89 s, +8.91 s");

    page.click("a", "Show its frames");
    assert_eq!((page.text("[aria-pressed=true]"), page.width("step")), ("Debugged".into(), 1.0));
    assert!(
        page.text("#status").starts_with("Finding 1") && page.text(".frame:not(.dim)").contains("launch tide::flux<3>")
    );

    ["ArrowDown", "ArrowRight", "Enter"].into_iter().for_each(|key| page.press(key));
    assert_eq!(page.width("tide::limiter"), 1.0);

    page.0.evaluate(&format!("thread.value = {}.value; thread.onchange()", Page::find("option", "NvDebugAgent")));
    assert!(page.width("step") == 0.0 && page.width("⊞ libcudadebugger") > 0.5);

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.0.evaluate(background);
    page.0.call("Emulation.setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}));
    assert_ne!(page.0.evaluate(background), light);
    page.click("button", "Light / dark");
    assert_eq!(page.0.evaluate(background), light);
    page.0.assert_quiet();
}

#[test]
fn a_page_with_many_stacks_packs_them_and_still_zooms() {
    let sandbox = Sandbox::new();
    Synthetic::with_distinct_stacks(6000).save(&sandbox.path("many"));
    let mut page = Page::of(&sandbox, "many");
    assert!(sandbox.read("report.html").contains("application/gzip"));
    assert_eq!(page.text("#status"), "all: 30.00 s, 100.0%");
    let name = "solver::mesh::Block<double, 6>::update_993 ";
    assert!((0.2..0.3).contains(&page.width(name)));
    page.click(".frame", name);
    assert_eq!(page.width(name), 1.0);
    page.0.assert_quiet();
}

#[test]
fn a_diff_opens_on_the_difference() {
    let sandbox = Sandbox::new();
    let [before, after] = ["launch-loop.dbgprof", "graph.dbgprof"].map(fixture);
    sandbox.dbgprof(&["diff", &before, &after, "--format", "html", "-o", "diff.html"]).succeeded();
    let mut page = Page(Browser::open(&sandbox, "diff.html"));
    assert!(page.text(".frame").contains("|main −9.24 s|") && page.text("pre").contains("./launch_loop → ./graph"));
    page.0.assert_quiet();
}
