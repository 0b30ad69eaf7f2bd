//! Long runs, many threads and modules, and large recordings.

use crate::lab::{Figures, Lab, WORKLOAD, interleaved, median, verdict};
use crate::stride::RecentSampleCounts;
use crate::support::{Chromium, PageDriver, Sandbox, Synthetic};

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
    let [[wall, megabytes]] = cost_of_summaries(lab, ["million"]);
    println!(
        "\nreport on a million samples: {wall:.2} s, {megabytes:.0} MB  {}",
        verdict(wall < 2.0 && megabytes < 300.0)
    );
}

/// The seconds and the megabytes of each recording's summary.
fn cost_of_summaries<const COUNT: usize>(lab: &Lab, recordings: [&str; COUNT]) -> [[f64; 2]; COUNT] {
    let all = interleaved(3, &recordings, |name| lab.measure(&format!("dbgprof report {name} > summary")));
    all.map(|runs| {
        [("wall", 1.0), ("peak", 1024e-6)].map(|(figure, unit)| unit * median(runs.iter().map(|run| run[figure])))
    })
}

/// Nearly every sample has a new stack, among 10,000 functions.
pub fn many_functions(lab: &Lab) {
    let names: Vec<_> = (0..10_000).map(|index| format!("step_{index}")).collect();
    for (file, samples) in [("short", 20_000), ("long", 200_000)] {
        let (mut recording, mut random) = (Synthetic::new("app", 1), fastrand::Rng::with_seed(1));
        for _ in 0..samples {
            let calls: Vec<_> =
                ["main"].into_iter().chain((0..12).map(|_| &*names[random.usize(..names.len())])).collect();
            let stack = recording.stack(&calls);
            recording.running(&[stack]);
        }
        recording.save(&lab.path(file));
    }
    let [short, long] = cost_of_summaries(lab, ["short", "long"]);
    let [time, memory] = [0, 1].map(|figure| long[figure] / short[figure]);
    println!(
        "\nten times the samples among 10,000 functions: {time:.1}× the time ({:.2} s), {memory:.1}× the memory ({:.0} MB)  {}",
        long[0],
        long[1],
        verdict(time <= 12.0 && memory <= 12.0)
    );
}

/// An hour at the default rate of a program with 16 threads, of which some always run and the others sleep. It has the
/// ticks that the sampler would record.
pub fn an_hour(lab: &Lab) {
    println!();
    for busy in [1, 5, 16] {
        let (mut recording, mut random) = (Synthetic::new("app", 16), fastrand::Rng::with_seed(1));
        let stacks: Vec<_> =
            (0..500).map(|index| recording.stack(&["main", "solve", &format!("step_{index}")])).collect();
        let (mut counts, mut ticks) = (RecentSampleCounts::default(), 0);
        while ticks < 3600 * 200 {
            let stride = counts.stride().ticks();
            (0..stride).for_each(|_| counts.add_tick(busy));
            ticks += stride;
            recording.change_interval(stride);
            recording.running(&(0..busy).map(|_| stacks[random.usize(..stacks.len())]).collect::<Vec<_>>());
        }
        recording.save(&lab.path("hour"));
        let [[wall, megabytes]] = cost_of_summaries(lab, ["hour"]);
        println!(
            "an hour with {busy} of 16 threads busy: {wall:.2} s, {megabytes:.0} MB  {}",
            verdict(wall < 2.0 && megabytes < 200.0)
        );
    }
}

/// A zoom or a search lasts from the input to the end of the next frame that the browser draws.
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
    const SEARCHES: &str = "(async () => {
        const times = [], box = document.getElementById('search');
        for (const text of ['u', 'update_19', 'Block<double, 3>', 'main.c:777', 'nothing', '']) {
            const start = performance.now();
            box.value = text;
            box.dispatchEvent(new Event('input'));
            await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
            times.push(performance.now() - start);
        }
        return times;
    })()";
    Synthetic::with_distinct_stacks(100_000).save(&lab.path("wide"));
    lab.measure("dbgprof report wide --format html -o wide.html");
    let is_whole = !std::fs::read_to_string(lab.path("wide.html")).unwrap().contains("To keep this page small");
    let sandbox = Sandbox::new();
    let mut browser = Chromium::start(&sandbox);
    browser.open(&sandbox, lab.path("wide.html").to_str().unwrap());
    let opening =
        browser.evaluate("new Promise(done => requestAnimationFrame(() => done(performance.now())))").as_f64().unwrap();
    let searches: Vec<f64> = serde_json::from_value(browser.evaluate(SEARCHES)).unwrap();
    let slowest_search = searches.into_iter().fold(0.0, f64::max);
    let times: Vec<f64> = serde_json::from_value(browser.evaluate(ZOOMS)).unwrap();
    let (megabytes, slowest) = (lab.size("wide.html") / 1e6, times.iter().copied().fold(0.0, f64::max));
    println!(
        "\nHTML of 100,000 distinct stacks: {megabytes:.2} MB with {} frames; it opens in {opening:.0} ms; \
         the slowest search takes {slowest_search:.0} ms; a zoom takes {:.0} ms, at worst {slowest:.0} ms  {}",
        if is_whole { "all" } else { "the heavier" },
        median(times),
        verdict(megabytes < 5.0 && slowest < 200.0 && slowest_search < 200.0 && opening < 2000.0)
    );
}
