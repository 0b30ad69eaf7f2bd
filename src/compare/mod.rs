//! A debugged run beside the same program alone. Runs are compared in seconds, never in shares.

use crate::ledger::{Cost, Profile, Readings};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Measured,
    /// A lower bound.
    Estimated,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Slowdown {
    pub ratio: f64,
    pub basis: Basis,
}

/// The run that is to be explained, and what it can be held against.
#[derive(Clone, Copy)]
pub struct Comparison<'a, 'r> {
    pub subject: &'a Profile<'r>,
    pub native: Option<&'a Profile<'r>>,
}

impl<'a, 'r> Comparison<'a, 'r> {
    /// `None` without runs.
    pub fn among(profiles: &'a [Profile<'r>]) -> Option<Self> {
        let subject = profiles.iter().find(|profile| profile.is_debugged).or(profiles.first())?;
        Some(Self { subject, native: profiles.iter().find(|profile| subject.is_debugged && !profile.is_debugged) })
    }

    /// The native run, if both runs did the same work: each went to its own end, and they ended alike.
    pub fn baseline(&self) -> Option<&'a Profile<'r>> {
        let exit =
            |profile: &Profile| profile.run.end.as_ref().filter(|end| end.cut.is_none()).and_then(|end| end.exit);
        self.native
            .filter(|native| exit(native).is_some() && exit(native) == exit(self.subject) && native.active() > 0.0)
    }

    /// The seconds that the debugger added, where that was measured.
    pub fn added(&self) -> Option<f64> {
        self.baseline().map(|native| self.subject.active() - native.active())
    }

    pub fn slowdown(&self, readings: &Readings) -> Option<Slowdown> {
        let debugged = Some(self.subject).filter(|subject| subject.is_debugged)?;
        if let Some(native) = self.baseline() {
            return Some(Slowdown { ratio: debugged.active() / native.active(), basis: Basis::Measured });
        }
        let whole_native =
            self.native.filter(|native| !native.run.is_cut() && debugged.run.is_cut() && native.active() > 0.0);
        let so_far = whole_native.map_or(1.0, |native| debugged.active() / native.active());
        Some(Slowdown { ratio: so_far.max(least_slowdown(debugged, readings)), basis: Basis::Estimated })
    }
}

/// What the run's own ledger shows: without a debugger there would be no stops and no backend.
fn least_slowdown(debugged: &Profile, readings: &Readings) -> f64 {
    let debuggers = debugged.seconds(|entry| {
        entry.cost == Cost::Stopped
            || (!entry.cost.is_set_aside() && entry.stack.is_some_and(|stack| readings.get(stack).in_backend))
    });
    // The rest may stand on a handful of samples, so it is taken at the top of what they allow.
    let (rest, interval) = ((debugged.active() - debuggers).max(0.0), debugged.run.start.interval.seconds());
    let rest = rest + 2.0 * (rest * interval).sqrt() + 3.0 * interval;
    if rest > 0.0 { (debugged.active() / rest).max(1.0) } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::builder::Builder;
    use crate::recording::{Recording, State};

    fn slowdown(recording: &Recording) -> Option<Slowdown> {
        let readings = Readings::of(recording);
        let profiles: Vec<_> = recording.runs.iter().map(|run| Profile::of(run, &readings)).collect();
        Comparison::among(&profiles).unwrap().slowdown(&readings)
    }

    fn one_second_then(stopped: f64, running: f64) -> Builder {
        let mut builder = Builder::native();
        let main = builder.thread();
        builder.spend(1.0, &[(main, State::Running, "app:main")]);
        builder.then_debugged();
        builder.spend(0.5, &[]);
        let main = builder.thread();
        builder.spend(stopped, &[(main, State::Held(None), "app:main")]);
        builder.spend(running, &[(main, State::Running, "app:main")]);
        builder
    }

    #[test]
    fn two_whole_runs_are_measured_without_the_debuggers_start() {
        let Slowdown { ratio, basis } = slowdown(&one_second_then(3.0, 1.0).finish()).unwrap();
        assert!((ratio - 4.0).abs() < 0.01 && basis == Basis::Measured, "{ratio}");
    }

    #[test]
    fn a_cut_run_gives_the_better_of_two_lower_bounds() {
        let Slowdown { ratio, basis } = slowdown(&one_second_then(0.0, 3.0).cut_short()).unwrap();
        assert!((ratio - 3.0).abs() < 0.01 && basis == Basis::Estimated, "{ratio}");
        let ratio = slowdown(&one_second_then(1.9, 0.1).cut_short()).unwrap().ratio;
        assert!((10.0..20.0).contains(&ratio), "{ratio}");
    }

    #[test]
    fn there_is_none_without_a_debugger() {
        assert!(slowdown(&Builder::native().finish()).is_none());
    }
}
