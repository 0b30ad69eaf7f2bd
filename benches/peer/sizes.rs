//! Long runs, many threads and modules, and large recordings.

use crate::lab::{Figures, Lab, WORKLOAD, interleaved, median, verdict};
use crate::support::{Browser, Sandbox, Synthetic};

pub fn scaling(lab: &Lab) {
    lab.measure(&format!(
        "cc -O2 -g -shared -fPIC -o lib.so {WORKLOAD} && for i in $(seq 0 199); do cp lib.so lib$i.so; done"
    ));
    println!("\nTen times as much");
    for (name, sizes) in
        [("run length", ["2", "20"]), ("threads", ["2 100", "2 1000"]), ("modules", ["2 0 20", "2 0 200"])]
    {
        let [small, large] =
            interleaved(3, &sizes, |size| lab.measure(&format!("exec dbgprof run -o out ./busy {size} 2> summary")));
        let ratio = |figure: &dyn Fn(&Figures) -> f64| {
            median(large.iter().zip(&small).map(|(large, small)| figure(large) / figure(small)))
        };
        let (cpu, wait) = (ratio(&|run| run["cpu"] - run["own_cpu"]), ratio(&|run| run["finished"] - run["ended"]));
        let memory = ratio(&|run| run["profilers_peak"]);
        let is_met = cpu <= 10.0 && wait <= 10.0 && (name != "run length" || memory < 1.05);
        println!(
            "  {name:11} {cpu:.1}× the CPU time, {wait:.1}× the wait for the summary, {memory:.2}× the recorder's memory  {}",
            verdict(is_met)
        );
    }
}

/// A million ticks, each with the stack of a running thread.
pub fn a_million_samples(lab: &Lab) {
    let (mut recording, mut random) = (Synthetic::new("app", 1), fastrand::Rng::with_seed(1));
    let names: Vec<_> = (0..500).map(|index| format!("solver::step_{index}")).collect();
    let mut stack = |_| {
        let calls: Vec<_> = (0..20).map(|depth| &*names[random.usize(..=depth * depth)]).collect();
        recording.stack(&calls)
    };
    let stacks: Vec<_> = (0..5000).map(&mut stack).collect();
    (0..1_000_000).for_each(|_| recording.running(&[stacks[random.usize(..stacks.len())]]));
    recording.save(&lab.path("million"));
    let [runs] = interleaved(3, &["dbgprof report million > summary"], |command| lab.measure(command));
    let [wall, peak] = ["wall", "peak"].map(|figure| median(runs.iter().map(|run| run[figure])));
    let megabytes = peak * 1024.0 / 1e6;
    println!(
        "\nreport on a million samples: {wall:.2} s, {megabytes:.0} MB  {}",
        verdict(wall < 2.0 && megabytes < 300.0)
    );
}

/// A zoom lasts from the click to the end of the next frame that the browser draws.
pub fn a_large_page(lab: &Lab) {
    const ZOOMS: &str = "(async () => {
        const times = [];
        for (let zoom = 0; zoom < 40; zoom++) {
            const frames = document.querySelectorAll('.frame'), start = performance.now();
            frames[zoom % 4 == 3 ? 0 : (zoom * 7) % Math.min(frames.length, 30)].click();
            await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
            times.push(performance.now() - start);
        }
        return times;
    })()";
    Synthetic::with_distinct_stacks(50_000).save(&lab.path("wide"));
    lab.measure("dbgprof report wide --format html -o wide.html");
    let is_whole = !std::fs::read_to_string(lab.path("wide.html")).unwrap().contains("To keep this page small");
    let sandbox = Sandbox::new();
    let mut browser = Browser::open(&sandbox, lab.path("wide.html").to_str().unwrap());
    let times: Vec<f64> = serde_json::from_value(browser.evaluate(ZOOMS)).unwrap();
    browser.assert_quiet();
    let (megabytes, slowest) = (lab.size("wide.html") / 1e6, times.iter().copied().fold(0.0, f64::max));
    println!(
        "\nHTML of 50,000 distinct stacks: {megabytes:.2} MB with {} frames; a zoom takes {:.0} ms, at worst {slowest:.0} ms  {}",
        if is_whole { "all" } else { "the heavier" },
        median(times),
        verdict(megabytes < 5.0 && slowest < 200.0)
    );
}
