//! Amounts of work that give enough samples on any machine. A fixed number of turns or stops gives too few on a fast one.

use super::{Finished, Sandbox};
use std::sync::LazyLock;

/// This gives a hundred samples at the usual rate, and a finding needs fifteen.
const ENOUGH_SECONDS: f64 = 0.5;

static SECONDS_OF_A_TURN: LazyLock<f64> = LazyLock::new(|| {
    const SHORTEST_MEASURABLE: f64 = 0.05;
    let sandbox = Sandbox::with("debuggee");
    let mut turns = 10_000_000_u64;
    loop {
        let script = format!("TIMEFORMAT=%3U; time ./debuggee 1 {turns}");
        let timed = sandbox.finish(sandbox.command("bash").args(["-c", &script]).env("LC_ALL", "C")).succeeded();
        let seconds: f64 = timed.stderr.trim().parse().unwrap();
        if seconds >= SHORTEST_MEASURABLE {
            return seconds / turns as f64;
        }
        turns *= 4;
    }
});

/// Returns the argument for `debuggee` with which one round takes this much CPU time.
pub fn turns_for_milliseconds(milliseconds: f64) -> String {
    format!("{:.0}", milliseconds / 1e3 / *SECONDS_OF_A_TURN)
}

/// Calls `attempt` with a growing amount of work, until the seconds that it returns are enough for a finding. Returns the
/// last attempt's result.
#[track_caller]
pub fn with_enough_work<T>(first_amount: u64, mut attempt: impl FnMut(&str) -> (T, f64)) -> T {
    const MOST_ATTEMPTS: usize = 6;
    let mut amount = first_amount;
    for _ in 0..MOST_ATTEMPTS {
        let (result, seconds) = attempt(&amount.to_string());
        if seconds >= ENOUGH_SECONDS {
            return result;
        }
        amount *= (2.0 * ENOUGH_SECONDS / seconds).min(10.0) as u64;
    }
    panic!("the time does not grow with the amount of work");
}

impl Sandbox {
    /// Runs with a growing number in place of the argument `AMOUNT`, until the debugger's stops are enough for a finding.
    #[track_caller]
    pub fn run_with_enough_stops(&self, first_amount: u64, arguments: &[&str]) -> Finished {
        with_enough_work(first_amount, |amount| {
            let arguments: Vec<_> =
                arguments.iter().map(|&word| if word == "AMOUNT" { amount } else { word }).collect();
            let finished = self.run(&arguments).succeeded();
            (finished, self.report().last_run().cost("stopped"))
        })
    }
}
