//! The seconds that the debugger added, in each part of the run.

use crate::analysis::ledger::{LedgerEntry, RunPart};
use std::collections::BTreeMap;
use std::ops::AddAssign;

#[derive(Clone, Debug, Default)]
pub struct AddedByPart(BTreeMap<RunPart, f64>);

impl AddedByPart {
    pub fn between<'e>(
        explained: impl IntoIterator<Item = &'e LedgerEntry>,
        alone: impl IntoIterator<Item = &'e LedgerEntry>,
    ) -> Self {
        let mut added = Self::default();
        for entry in explained {
            *added.0.entry(entry.part).or_default() += entry.seconds;
        }
        for entry in alone {
            *added.0.entry(entry.part).or_default() -= entry.seconds;
        }
        added
    }

    pub fn in_part(&self, part: RunPart) -> f64 {
        self.0.get(&part).copied().unwrap_or(0.0)
    }

    pub fn in_all(&self) -> f64 {
        self.0.values().fold(0.0, |sum, seconds| sum + seconds)
    }

    /// The parts that either run has time in, in their order.
    pub fn iter(&self) -> impl Iterator<Item = (RunPart, f64)> {
        self.0.iter().map(|(&part, &seconds)| (part, seconds))
    }

    /// Leaves out the parts in which the debugger saved time.
    pub fn costs(&self) -> Self {
        Self(self.iter().filter(|&(_, seconds)| seconds > 0.0).collect())
    }
}

impl Extend<(RunPart, f64)> for AddedByPart {
    fn extend<I: IntoIterator<Item = (RunPart, f64)>>(&mut self, more: I) {
        for (part, seconds) in more {
            *self.0.entry(part).or_default() += seconds;
        }
    }
}

impl AddAssign<&Self> for AddedByPart {
    fn add_assign(&mut self, other: &Self) {
        self.extend(other.iter());
    }
}
