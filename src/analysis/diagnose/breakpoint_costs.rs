//! Ties the time of stops to the entries of the debugger's list of breakpoints.

use super::evidence::BreakpointCost;
use super::finding::{Finding, FindingPlace};
use super::unclaimed::EntriesLeftToDiagnose;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::stacks::{FunctionOnStack, UserCodeLocation, is_library_path};
use crate::cpp_names::identifier;
use crate::recording::{FunctionAndLine, ObservedBreakpoint, ObservedBreakpointKind, SourceLocation};
use std::borrow::Cow;

fn is_same_line(a: &SourceLocation, b: &SourceLocation) -> bool {
    a.to_string() == b.to_string()
}

impl<'r> EntriesLeftToDiagnose<'_, 'r> {
    pub(super) fn observed(&self, kinds: &[ObservedBreakpointKind]) -> Vec<&'r ObservedBreakpoint> {
        let all = self.ledger.run.session.breakpoints.iter().flat_map(|all| all.values());
        all.filter(|entry| kinds.contains(&entry.kind)).collect()
    }

    /// Gives each entry's time to the breakpoint at its line, or else to the only one in its function. The largest is first.
    pub(super) fn host_breakpoint_costs(&self, entries: &[LedgerEntry], seconds: f64) -> Vec<BreakpointCost> {
        let all = self.observed(&[ObservedBreakpointKind::Breakpoint, ObservedBreakpointKind::HardwareBreakpoint]);
        let only = |fits: &dyn Fn(&ObservedBreakpoint) -> bool| {
            let mut fitting = (0..all.len()).filter(|&index| fits(all[index]));
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let breakpoint_at = |leaf: &FunctionOnStack| {
            let is_at_line = |place: &FunctionAndLine| {
                place.source.as_ref().zip(leaf.source()).is_some_and(|(a, b)| is_same_line(a, b))
            };
            // Without debug info, only the breakpoint's target names its function.
            let is_in_function = |entry: &ObservedBreakpoint| {
                let mut names =
                    entry.places.iter().filter_map(|place| place.function.as_deref()).chain(entry.target.as_deref());
                leaf.symbol().is_some_and(|function| names.any(|name| identifier(name) == identifier(function)))
            };
            only(&|entry| entry.places.iter().any(is_at_line)).or_else(|| only(&is_in_function))
        };
        let (mut shares, whole) = (vec![0.0; all.len()], entries.iter().map(|entry| entry.seconds).sum::<f64>());
        for entry in entries {
            let index = entry.causing_stack().and_then(|stack| breakpoint_at(self.stacks.calls(stack).last()?));
            index.into_iter().for_each(|index| shares[index] += entry.seconds / whole);
        }
        ranked_costs(all.into_iter().zip(shares).filter(|(_, share)| *share > 0.0), seconds)
    }

    /// The host's stack does not show which breakpoint stops the GPU. So these are the entries that are in no function of
    /// the host, and that let the program go on by themselves or were hit.
    pub(super) fn device_breakpoint_costs(&self, kind: ObservedBreakpointKind, seconds: f64) -> Vec<BreakpointCost> {
        let host_sites: Vec<_> = self
            .ledger
            .entries
            .iter()
            .filter_map(|entry| self.stacks.get(entry.causing_stack()?).site.as_ref())
            .collect();
        let is_on_host =
            |place: &FunctionAndLine| host_sites.iter().any(|site| Some(&*site.function) == place.function.as_deref());
        let mut suspects = self.observed(&[kind]);
        suspects.retain(|entry| entry.places.last().is_some_and(|place| !is_on_host(place)));
        suspects
            .retain(|entry| entry.condition.is_some() || entry.hits > 0 || kind == ObservedBreakpointKind::Autostep);
        if suspects.iter().any(|entry| entry.condition.is_some()) {
            suspects.retain(|entry| entry.condition.is_some() || entry.had_ignore_count);
        }
        costs_by_hits(suspects, seconds)
    }

    /// The places of the costs whose seconds are known. A kernel's breakpoint is also in its launch stub, which comes first.
    pub(super) fn places_of(&self, costs: &[BreakpointCost]) -> Vec<FindingPlace> {
        costs
            .iter()
            .filter_map(|cost| {
                Some(
                    self.place_at(cost.breakpoint.places.last().filter(|place| place.source.is_some())?, cost.seconds?),
                )
            })
            .collect()
    }

    /// After a stop in a kernel, only the breakpoint tells where the program stands. This uses it if no other was hit.
    pub(super) fn with_place_of_stop(&self, mut finding: Finding) -> Finding {
        let mut hit = self.observed(&[ObservedBreakpointKind::Breakpoint]);
        hit.retain(|breakpoint| breakpoint.hits > 0);
        if let ([], [only]) = (&finding.places[..], &hit[..]) {
            finding.places.extend(
                only.places
                    .last()
                    .filter(|place| place.source.is_some())
                    .map(|place| self.place_at(place, finding.seconds)),
            );
        }
        finding
    }

    pub(super) fn place_at(&self, place: &FunctionAndLine, seconds: f64) -> FindingPlace {
        let function = place.function.clone().unwrap_or("a function".into());
        let is_own = place.source.as_ref().is_some_and(|source| !is_library_path(&source.file));
        FindingPlace {
            kernel: self.stacks.launched_kernel(&function).cloned(),
            call: None,
            operator: None,
            library_call: None,
            site: Some(UserCodeLocation {
                function: function.into(),
                source: place.source.clone().map(Cow::Owned),
                is_own,
            }),
            seconds,
        }
    }
}

/// Divides the seconds by the debugger's counts of hits. gdb counts no hit that fails a condition, so with a condition
/// only a single entry gets its seconds.
pub(super) fn costs_by_hits(entries: Vec<&ObservedBreakpoint>, seconds: f64) -> Vec<BreakpointCost> {
    let hits: f64 = entries.iter().map(|entry| entry.hits as f64).sum();
    match entries[..] {
        [only] => ranked_costs([(only, 1.0)].into_iter(), seconds),
        _ if hits > 0.0 && entries.iter().all(|entry| entry.condition.is_none()) => ranked_costs(
            entries.into_iter().filter(|entry| entry.hits > 0).map(|entry| (entry, entry.hits as f64 / hits)),
            seconds,
        ),
        _ => entries.into_iter().map(|entry| BreakpointCost { breakpoint: entry.clone(), seconds: None }).collect(),
    }
}

fn ranked_costs<'r>(shares: impl Iterator<Item = (&'r ObservedBreakpoint, f64)>, seconds: f64) -> Vec<BreakpointCost> {
    let mut shares: Vec<_> = shares.collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
        .into_iter()
        .map(|(entry, share)| BreakpointCost { breakpoint: entry.clone(), seconds: Some(share * seconds) })
        .collect()
}
