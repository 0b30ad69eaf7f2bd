//! Ties the time of stops to the entries of the debugger's list of breakpoints.

use super::cause_time::CauseTime;
use super::evidence::{BreakpointCost, Evidence};
use super::inputs::DiagnosisInputs;
use super::places::{FindingPlace, PlaceOrigin};
use crate::analysis::stacks::{FunctionOnStack, UserCodeLocation, is_library_path};
use crate::analysis::thresholds::LISTED_BREAKPOINT_LIMIT;
use crate::cpp_names::identifier;
use crate::debugger::BreakpointKind;
use crate::recording::{FunctionAndLine, ObservedBreakpoint, ObservedBreakpointKind, SourceLocation};
use std::borrow::Cow;

fn is_same_line(a: &SourceLocation, b: &SourceLocation) -> bool {
    a.to_string() == b.to_string()
}

impl<'a> DiagnosisInputs<'a> {
    /// The entries of these kinds that dbgprof saw in the debugger's memory.
    pub fn observed(&self, kinds: &[ObservedBreakpointKind]) -> Vec<&'a ObservedBreakpoint> {
        let all = self.debugger.observed_breakpoints(self.ledger.run).into_iter().flat_map(|all| all.values());
        all.filter(|entry| kinds.contains(&entry.kind)).collect()
    }

    /// Whether an entry of the debugger's list fits. It is also true if the list could not be read.
    pub fn may_have_entry(&self, fits: impl Fn(&ObservedBreakpoint) -> bool) -> bool {
        self.debugger.observed_breakpoints(self.ledger.run).is_none_or(|entries| entries.values().any(fits))
    }

    /// The costs if there are any, and otherwise what `info breakpoints` lists of this kind.
    pub fn breakpoint_evidence(&self, costs: Vec<BreakpointCost>, kind: BreakpointKind) -> Option<Evidence> {
        if !costs.is_empty() {
            return Some(Evidence::BreakpointCosts(costs));
        }
        let entries: Vec<_> = self.debugger.listed_of_kind(kind).map(|entry| entry.description.clone()).collect();
        (1..=LISTED_BREAKPOINT_LIMIT).contains(&entries.len()).then_some(Evidence::ListedBreakpoints(entries))
    }

    /// The places of the costs whose seconds are known. A kernel's breakpoint is also in its launch stub, which comes first.
    pub fn places_of(&self, costs: &[BreakpointCost]) -> Vec<FindingPlace> {
        costs.iter().filter_map(|cost| self.place_of(&cost.breakpoint, cost.seconds?)).collect()
    }

    fn place_of(&self, breakpoint: &ObservedBreakpoint, seconds: f64) -> Option<FindingPlace> {
        Some(self.place_at(breakpoint.places.last().filter(|place| place.source.is_some())?, seconds))
    }

    pub fn place_at(&self, place: &FunctionAndLine, seconds: f64) -> FindingPlace {
        let function = place.function.clone().unwrap_or("a function".into());
        let is_own = place.source.as_ref().is_some_and(|source| !is_library_path(&source.file));
        let is_on_host = |entry| {
            self.stack_fits(entry, |class| {
                class.site.as_ref().is_some_and(|site| identifier(&site.function) == identifier(&function))
            })
        };
        let is_on_gpu = self.suspends_gpu() && place.function.is_some() && !self.ledger.entries.iter().any(is_on_host);
        FindingPlace {
            origin: if is_on_gpu { PlaceOrigin::Gpu } else { PlaceOrigin::Counts },
            kernel: self.stacks.launched_kernel(&function).cloned(),
            site: Some(UserCodeLocation {
                function: function.into(),
                source: place.source.clone().map(Cow::Owned),
                is_own,
            }),
            seconds,
            ..FindingPlace::default()
        }
    }
}

impl CauseTime<'_> {
    /// Gives each entry's time to the breakpoint at its line, or else to the only one in its function. The largest is first.
    pub fn host_breakpoint_costs(&self) -> Vec<BreakpointCost> {
        let all =
            self.inputs.observed(&[ObservedBreakpointKind::Breakpoint, ObservedBreakpointKind::HardwareBreakpoint]);
        let only = |fits: &dyn Fn(&ObservedBreakpoint) -> bool| {
            let mut fitting = (0..all.len()).filter(|&index| fits(all[index]));
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let breakpoint_at = |leaf: FunctionOnStack| {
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
        let mut seconds = vec![0.0; all.len()];
        for entry in &self.entries {
            let leaf = entry.causing_stack().and_then(|stack| self.inputs.stacks.calls(stack).pop());
            if let Some(index) = leaf.and_then(breakpoint_at) {
                seconds[index] += entry.seconds;
            }
        }
        ranked_costs(all.into_iter().zip(seconds).filter(|(_, seconds)| *seconds > 0.0))
    }

    /// The host's stack does not show which breakpoint stops the GPU. So these are the entries that are in no function of
    /// the host, and that let the program go on by themselves or were hit.
    pub fn device_breakpoint_costs(&self, kind: ObservedBreakpointKind) -> Vec<BreakpointCost> {
        let DiagnosisInputs { ledger, stacks, .. } = self.inputs;
        let host_sites: Vec<_> =
            ledger.entries.iter().filter_map(|entry| stacks.get(entry.causing_stack()?).site.as_ref()).collect();
        let is_on_host =
            |place: &FunctionAndLine| host_sites.iter().any(|site| Some(&*site.function) == place.function.as_deref());
        let mut suspects = self.inputs.observed(&[kind]);
        suspects.retain(|entry| entry.places.last().is_some_and(|place| !is_on_host(place)));
        suspects
            .retain(|entry| entry.condition.is_some() || entry.hits > 0 || kind == ObservedBreakpointKind::Autostep);
        if suspects.iter().any(|entry| entry.condition.is_some()) {
            suspects.retain(|entry| entry.condition.is_some() || entry.had_ignore_count);
        }
        costs_by_hits(suspects, self.claimed.explained)
    }

    /// Where the program stands while the debugger works. After a stop in a kernel only the breakpoint tells that, and it is used
    /// if no other was hit.
    pub fn places_of_stop(&self) -> Vec<FindingPlace> {
        let places = self.places();
        let mut hit = self.inputs.observed(&[ObservedBreakpointKind::Breakpoint]);
        hit.retain(|breakpoint| breakpoint.hits > 0);
        match hit[..] {
            [only] if places.is_empty() => self.inputs.place_of(only, self.claimed.explained).into_iter().collect(),
            _ => places,
        }
    }
}

/// Divides the seconds by the debugger's counts of hits. gdb counts no hit that fails a condition, so with a condition
/// only a single entry gets its seconds.
pub(super) fn costs_by_hits(entries: Vec<&ObservedBreakpoint>, seconds: f64) -> Vec<BreakpointCost> {
    let hits: f64 = entries.iter().map(|entry| entry.hits as f64).sum();
    match entries[..] {
        [only] => ranked_costs([(only, seconds)].into_iter()),
        _ if hits > 0.0 && entries.iter().all(|entry| entry.condition.is_none()) => ranked_costs(
            entries.into_iter().filter(|entry| entry.hits > 0).map(|entry| (entry, seconds * entry.hits as f64 / hits)),
        ),
        _ => entries.into_iter().map(|entry| BreakpointCost { breakpoint: entry.clone(), seconds: None }).collect(),
    }
}

fn ranked_costs<'r>(costs: impl Iterator<Item = (&'r ObservedBreakpoint, f64)>) -> Vec<BreakpointCost> {
    let mut costs: Vec<_> = costs.collect();
    costs.sort_by(|a, b| b.1.total_cmp(&a.1));
    costs
        .into_iter()
        .map(|(entry, seconds)| BreakpointCost { breakpoint: entry.clone(), seconds: Some(seconds) })
        .collect()
}
