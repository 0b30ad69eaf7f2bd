//! The HTML report in headless Chromium, with a real mouse and keyboard.

use crate::support::{Chromium, PageDriver, Sandbox, Synthetic, fixture};
use serde_json::json;

fn page_of(sandbox: &Sandbox, recording: &str) -> Chromium {
    sandbox.render(recording, "html", &[]);
    let mut page = Chromium::start(sandbox);
    page.open(sandbox, "report.html");
    page
}

#[test]
#[ignore = "needs Chromium"]
fn the_flame_graph_zooms_searches_switches_runs_and_follows_a_finding() {
    let sandbox = Sandbox::new();
    let mut page = page_of(&sandbox, &fixture("formats/version-1.dbgprof"));
    assert!(page.text("h1").contains("loop is 16.5× slower"));
    assert!((0.2..0.3).contains(&page.width("launch tide::limiter")));
    page.click(".frame", "launch tide::limiter");
    assert_eq!((page.width("launch tide::limiter"), page.width("launch tide::flux")), (1.0, 0.0));

    assert_eq!(page.width("libcudadebugger+0x"), 0.0);
    page.click(".frame", "⊞ libcudadebugger");
    assert!(page.width("libcudadebugger+0x") > 0.8 && page.width("⊞ libcuda ") > 0.8);
    page.click("button", "Reset");

    page.click("label", " Regular expression");
    page.press("/");
    page.type_text("cond_wa.t");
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

    page.choose_thread("NvDebugAgent");
    assert!(page.width("step") == 0.0 && page.width("⊞ libcudadebugger") > 0.5);

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.evaluate(background);
    page.call("Emulation.setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}));
    assert_ne!(page.evaluate(background), light);
    page.click("button", "Light / dark");
    assert_eq!(page.evaluate(background), light);
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_with_many_stacks_packs_them_and_still_zooms() {
    let sandbox = Sandbox::new();
    Synthetic::with_distinct_stacks(6000).save(&sandbox.path("many"));
    let mut page = page_of(&sandbox, "many");
    assert!(sandbox.read("report.html").contains("application/gzip"));
    assert_eq!(page.text("#status"), "all: 30.00 s, 100.0%");
    let name = "solver::mesh::Block<double, 6>::update_993 ";
    assert!((0.2..0.3).contains(&page.width(name)));
    page.click(".frame", name);
    assert_eq!(page.width(name), 1.0);
}
