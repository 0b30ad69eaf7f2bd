//! dbgprof beside perf. `cargo bench` runs every part, and `cargo bench -- NAME…` some. docs/internals/measurements.md has the
//! method. It needs perf, gdb, GNU time and chromium, a quiet machine, and the right to sample the kernel.

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/cli/support/mod.rs"]
mod support;

#[path = "../../src/sample/thinning/stride.rs"]
mod stride;

mod cost;
mod lab;
mod python;
mod sizes;

use lab::Lab;

type Part = fn(&Lab);

fn main() {
    let parts: [(&str, Part); 8] = [
        ("taken", cost::time_taken),
        ("answer", cost::beside_perf),
        ("python", python::added_cost),
        ("scaling", sizes::scaling),
        ("million", sizes::a_million_samples),
        ("functions", sizes::many_functions),
        ("hour", sizes::an_hour),
        ("html", sizes::a_large_page),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names = parts.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&&**name)), "the parts are {names:?}");
    let lab = Lab::new();
    for (_, part) in parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)) {
        part(&lab);
    }
}
