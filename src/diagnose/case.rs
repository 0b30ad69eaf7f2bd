//! The evidence that causes choose their seconds from.

use super::finding::{Finding, Place};
use crate::compare::Comparison;
use crate::ledger::{Cost, Entry, Profile, Reading, Readings, Zone, ranked};
use crate::recording::{Role, StackId};

/// The share of the run that a cause must hold to be a finding.
const FINDING_SHARE: f64 = 0.1;

pub struct Case<'a, 'r> {
    pub comparison: Comparison<'a, 'r>,
    pub profile: &'a Profile<'r>,
    pub readings: &'a Readings<'r>,
    /// By entry.
    is_claimed: Vec<bool>,
}

/// A debugger or its helper at work.
pub struct Busy<'r> {
    pub name: &'r str,
    /// Of the time for which the program waited.
    pub share: f64,
    pub function: Option<&'r str>,
}

/// Some of the ledger's entries, by index.
pub struct Claim {
    entries: Vec<usize>,
    pub seconds: f64,
}

impl<'a, 'r> Case<'a, 'r> {
    pub fn new(comparison: Comparison<'a, 'r>, readings: &'a Readings<'r>) -> Self {
        Self {
            comparison,
            profile: comparison.subject,
            readings,
            is_claimed: vec![false; comparison.subject.entries.len()],
        }
    }

    pub fn reading(&self, entry: &Entry) -> Option<&'a Reading<'r>> {
        entry.stack.map(|stack| self.readings.get(stack))
    }

    /// The entries that fit, and that no earlier cause has taken.
    pub fn select(&self, fits: impl Fn(&Entry) -> bool) -> Claim {
        let all = &self.profile.entries;
        let entries: Vec<_> = (0..all.len()).filter(|&index| !self.is_claimed[index] && fits(&all[index])).collect();
        Claim { seconds: entries.iter().fold(0.0, |sum, &index| sum + all[index].seconds), entries }
    }

    pub fn entries(&self, claim: &Claim) -> impl Iterator<Item = &'a Entry> {
        claim.entries.iter().map(|&index| &self.profile.entries[index])
    }

    /// The part of a claim that fits, as a fraction.
    pub fn part(&self, claim: &Claim, fits: impl Fn(&Entry) -> bool) -> f64 {
        self.entries(claim).filter(|entry| fits(entry)).fold(0.0, |sum, entry| sum + entry.seconds / claim.seconds)
    }

    pub fn stands_out(&self, seconds: f64) -> bool {
        self.profile.share(seconds) >= FINDING_SHARE
    }

    /// Takes the claim's entries and makes a finding of `seconds`, if those are enough for one.
    pub fn take(
        &mut self,
        claim: &Claim,
        id: &'static str,
        seconds: f64,
        summary: impl Into<String>,
    ) -> Option<Finding> {
        if !self.stands_out(seconds) {
            return None;
        }
        claim.entries.iter().for_each(|&index| self.is_claimed[index] = true);
        let places = self.places(claim, seconds / claim.seconds);
        let site = places.iter().find_map(|place| place.site.clone());
        let added = self.comparison.baseline().map(|_| seconds);
        Some(Finding {
            id,
            seconds,
            added,
            site,
            summary: summary.into(),
            places,
            evidence: Vec::new(),
            remedies: Vec::new(),
        })
    }

    fn places(&self, claim: &Claim, scale: f64) -> Vec<Place> {
        const PLACE_LIMIT: usize = 20;
        let keyed = self.entries(claim).filter_map(|entry| {
            let reading = self.reading(entry)?;
            let call = reading.api.filter(|_| reading.kernel.is_none());
            Some(((reading.kernel, call, reading.site.as_ref()), entry.seconds * scale))
        });
        let places = ranked(keyed).into_iter().filter(|(key, _)| *key != (None, None, None)).take(PLACE_LIMIT);
        let place = |((kernel, call, site), seconds): ((Option<&str>, Option<&str>, Option<_>), f64)| Place {
            kernel: kernel.map(String::from),
            call: call.map(String::from),
            site: site.map(ToString::to_string),
            seconds,
        };
        places.map(place).collect()
    }

    /// The process of the debugger's that ran most while the program bore `cost`.
    pub fn busiest_behind(&self, cost: Cost) -> Option<Busy<'r>> {
        let behind = || self.profile.behind.iter().filter(|behind| behind.cost == cost);
        let (process, seconds) = ranked(behind().map(|behind| (behind.process, behind.seconds))).into_iter().next()?;
        let stacks = behind()
            .filter(|behind| behind.process == process)
            .filter_map(|behind| Some((behind.stack?, behind.seconds)));
        let name = match self.profile.run.processes[process.index()].role {
            Role::Debugger(_) => "the debugger",
            _ => &self.profile.run.threads.iter().find(|thread| thread.process == process)?.name,
        };
        Some(Busy {
            name,
            share: (seconds / self.profile.cost(cost)).min(1.0),
            function: self.innermost_with_most(stacks, seconds),
        })
    }

    /// The innermost named function that is on the stack for over half of `whole`.
    fn innermost_with_most(&self, stacks: impl Iterator<Item = (StackId, f64)>, whole: f64) -> Option<&'r str> {
        let names = |stack| {
            self.readings
                .calls(stack)
                .into_iter()
                .filter(|call| call.zone == Zone::User)
                .filter_map(|call| call.symbol())
        };
        let mut stacks: Vec<_> = stacks.map(|(stack, seconds)| (names(stack).collect::<Vec<_>>(), seconds)).collect();
        let mut innermost = None;
        for depth in 0.. {
            let here = ranked(stacks.iter().filter_map(|(names, seconds)| Some((*names.get(depth)?, *seconds))));
            let Some(&(name, _)) = here.first().filter(|(_, seconds)| *seconds > whole / 2.0) else { break };
            stacks.retain(|(names, _)| names.get(depth) == Some(&name));
            innermost = Some(name);
        }
        innermost
    }

    /// The seconds of the run alone that fit, if that run did the same work.
    pub fn alone(&self, fits: impl Fn(&Entry) -> bool) -> Option<f64> {
        Some(self.comparison.baseline()?.seconds(fits))
    }
}
