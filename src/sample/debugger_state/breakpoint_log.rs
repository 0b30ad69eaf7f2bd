//! Merges the readings of gdb's list of breakpoints, and decides when they are written to the recording.

use crate::recording::{BreakpointNumber, Micros, ObservedBreakpoint, ObservedBreakpointKind, Record};
use std::collections::{BTreeMap, BTreeSet};

/// Counts of hits change all the time, so changes are written only this often.
const WRITE_INTERVAL: Micros = Micros(250_000);

#[derive(Default)]
pub struct BreakpointLog {
    known: BTreeMap<BreakpointNumber, ObservedBreakpoint>,
    /// `None` if there is nothing to write.
    changed: Option<BTreeSet<BreakpointNumber>>,
    written_at: Option<Micros>,
}

impl BreakpointLog {
    /// `enabled` is the whole list at one moment.
    pub fn update(&mut self, enabled: Vec<ObservedBreakpoint>, now: Micros) {
        let mut changed = BTreeSet::new();
        let numbers: BTreeSet<_> = enabled.iter().map(|entry| entry.number).collect();
        for gone in
            self.known.values_mut().filter(|known| known.enabled_until.is_none() && !numbers.contains(&known.number))
        {
            gone.enabled_until = Some(now);
            changed.insert(gone.number);
        }
        for mut entry in enabled {
            if let Some(known) = self.known.get(&entry.number) {
                // gdb counts an ignore count down, resets the hits at `run`, and drops a kernel's places with its module.
                entry.enabled_from = known.enabled_from;
                entry.had_ignore_count |= known.had_ignore_count;
                // A reading between gdb's updates of the two counts is one too high.
                let first_hits = [entry.first_hit_after_ignoring, known.first_hit_after_ignoring];
                entry.first_hit_after_ignoring = first_hits.into_iter().flatten().min();
                entry.hits = entry.hits.max(known.hits);
                entry.condition = entry.condition.or_else(|| known.condition.clone());
                let has_line = |entry: &ObservedBreakpoint| entry.places.iter().any(|place| place.source.is_some());
                let was_hit_there = entry.hits > 0 && entry.hits == known.hits && !known.places.is_empty();
                if entry.places.is_empty() || was_hit_there || (has_line(known) && !has_line(&entry)) {
                    entry.places.clone_from(&known.places);
                }
            }
            if self.known.get(&entry.number) != Some(&entry) {
                changed.insert(entry.number);
                self.known.insert(entry.number, entry);
            }
        }
        if !changed.is_empty() || self.written_at.is_none() {
            self.changed.get_or_insert_default().append(&mut changed);
        }
    }

    pub fn has_single_stepping_entry(&self) -> bool {
        let steps =
            |kind| matches!(kind, ObservedBreakpointKind::SoftwareWatchpoint | ObservedBreakpointKind::Autostep);
        self.known.values().any(|entry| entry.enabled_until.is_none() && steps(entry.kind))
    }

    pub fn record_if_due(&mut self, now: Micros) -> Option<Record> {
        self.written_at
            .is_none_or(|at| now >= at + WRITE_INTERVAL)
            .then(|| self.record())?
            .inspect(|_| self.written_at = Some(now))
    }

    pub fn record(&mut self) -> Option<Record> {
        Some(Record::Breakpoints(self.changed.take()?.iter().map(|number| self.known[number].clone()).collect()))
    }
}
