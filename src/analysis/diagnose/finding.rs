//! What a cause has to say.

use super::words;
use crate::analysis::compare::{Comparison, StartupTime};
use crate::analysis::ledger::LedgerEntry;
use crate::debugger::DebuggerAnswers;
use crate::recording::RemedySettings;
use serde::Serialize;

/// Two runs of one program can differ by this much for no reason.
const REAL_EFFECT: f64 = 1.25;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub id: &'static str,
    pub seconds: f64,
    /// How many of those seconds the debugger added, where a run alone was measured.
    #[serde(rename = "added_s")]
    pub added: Option<f64>,
    #[serde(flatten)]
    pub frequency: EventCount,
    /// The call site of its largest place.
    #[serde(rename = "where")]
    pub site: Option<String>,
    pub summary: String,
    /// The largest first.
    pub places: Vec<FindingPlace>,
    pub evidence: Vec<String>,
    pub remedies: Vec<Remedy>,
    #[serde(skip)]
    pub start: StartupTime,
    /// The entries of the ledger that it claims.
    #[serde(skip)]
    pub entries: Vec<LedgerEntry>,
}

/// How often it happened.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct EventCount {
    pub count: u64,
    #[serde(rename = "count_of")]
    pub unit: CountUnit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CountUnit {
    Stops,
    Waits,
    Faults,
    /// For what cannot be counted from outside.
    Samples,
}

impl std::fmt::Display for EventCount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (count, plural) = (words::rough_count(self.count), if self.count == 1 { "" } else { "s" });
        match self.unit {
            CountUnit::Stops => write!(f, "{count} stop{plural}"),
            CountUnit::Waits => write!(f, "{count} wait{plural}"),
            CountUnit::Faults => write!(f, "{count} fault{plural}"),
            CountUnit::Samples => write!(f, "{} sample{plural}", words::count(self.count)),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct FindingPlace {
    pub kernel: Option<String>,
    /// The CUDA call that was made there.
    pub call: Option<String>,
    /// PyTorch's, which stands for its kernels and calls.
    pub operator: Option<String>,
    #[serde(rename = "where")]
    pub site: Option<String>,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    pub action: String,
    /// What `--try-remedies` applies.
    pub change: Option<RemedySettings>,
    /// `None` until it was measured.
    pub speedup: Option<f64>,
    /// The same in words. `None` if it was not tried.
    pub result: Option<String>,
}

impl Remedy {
    pub fn helped(&self) -> bool {
        self.speedup.is_some_and(|speedup| speedup >= REAL_EFFECT)
    }
}

/// A fact without seconds.
#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub id: &'static str,
    pub summary: String,
}

impl Finding {
    pub(super) fn counted(self, count: f64, unit: CountUnit) -> Self {
        Self { frequency: EventCount { count: (count.round() as u64).max(1), unit }, ..self }
    }

    pub(super) fn because(mut self, evidence: impl Into<Option<String>>) -> Self {
        self.evidence.extend(evidence.into());
        self
    }

    /// One that takes the user's own hand.
    pub(super) fn remedy(self, action: impl Into<String>) -> Self {
        self.with(action.into(), None)
    }

    /// Commands that this debugger lacks are left out, and the remedy too if it has none of them.
    pub(super) fn setting(self, options: &DebuggerAnswers, commands: &[&str], purpose: &str) -> Self {
        let commands: Vec<_> =
            commands.iter().filter(|command| options.has_command(command)).map(ToString::to_string).collect();
        if commands.is_empty() {
            return self;
        }
        self.with(
            format!("`{}` {purpose}", commands.join("` and `")),
            Some(RemedySettings { commands, ..RemedySettings::default() }),
        )
    }

    pub(super) fn variable(self, name: &str, value: &str, purpose: &str) -> Self {
        let environment = vec![(name.into(), value.into())];
        self.with(
            format!("`{name}={value}` {purpose}"),
            Some(RemedySettings { environment, ..RemedySettings::default() }),
        )
    }

    fn with(mut self, action: String, change: Option<RemedySettings>) -> Self {
        self.remedies.push(Remedy { action, change, speedup: None, result: None });
        self
    }

    pub(super) fn measure_remedies(&mut self, comparison: Comparison) {
        for remedy in &mut self.remedies {
            let Some(change) = remedy.change.as_ref().filter(|change| comparison.was_tried(change)) else { continue };
            remedy.speedup = comparison.speedup(change, self.start);
            remedy.result = Some(match remedy.speedup {
                Some(speedup) if speedup >= REAL_EFFECT => format!("{} faster", words::ratio(speedup)),
                Some(speedup) if speedup <= 1.0 / REAL_EFFECT => {
                    format!("no effect for the better: {} slower", words::ratio(1.0 / speedup))
                }
                Some(_) => "no effect".into(),
                None => "not comparable, since the run with it ended differently".into(),
            });
        }
    }
}
