//! Divides a finding's time among the places in the program where it was spent.

use crate::analysis::ledger::LedgerEntry;
use crate::analysis::stacks::{ClassifiedStacks, KernelName, UserCodeLocation, operator_label};
use std::collections::BTreeMap;

/// A place in the program where part of a finding's time was spent.
#[derive(Clone, Debug, Default)]
pub struct FindingPlace {
    pub kernel: Option<KernelName>,
    /// The CUDA call that was made there, if no kernel is known.
    pub call: Option<String>,
    /// The PyTorch operator, which is given in place of its kernels and calls.
    pub operator: Option<String>,
    /// The outermost call into a library from the site.
    pub library_call: Option<String>,
    pub site: Option<UserCodeLocation<'static>>,
    pub seconds: f64,
    pub origin: PlaceOrigin,
}

/// How a place's part of a finding is known.
#[derive(Clone, Debug, Default)]
pub enum PlaceOrigin {
    /// The stacks of these entries show the place.
    Stacks(Vec<LedgerEntry>),
    /// The place is in a kernel, which the trace or the debugger has named.
    Gpu,
    /// The place is on the host, and the trace or the debugger has counted its part.
    #[default]
    Counts,
}

/// Entries with the same key are one place.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct FindingPlaceKey<'a> {
    kernel: Option<&'a str>,
    call: Option<&'a str>,
    operator: Option<&'a str>,
    library_call: Option<&'a str>,
    site: Option<&'a UserCodeLocation<'a>>,
}

/// The largest places first.
pub fn places<'e>(entries: impl Iterator<Item = &'e LedgerEntry>, stacks: &ClassifiedStacks) -> Vec<FindingPlace> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for (key, entry) in entries.filter_map(|entry| Some((key(entry, stacks)?, entry))) {
        by_key.entry(key).or_default().push(*entry);
    }
    by_key.remove(&FindingPlaceKey::default());
    let place = |(key, entries): (FindingPlaceKey, Vec<LedgerEntry>)| FindingPlace {
        kernel: key.kernel.map(|kernel| stacks.kernel_name(kernel).clone()),
        call: key.call.map(String::from),
        operator: key.operator.map(operator_label),
        library_call: key.library_call.map(String::from).or(key.operator.map(operator_label)),
        site: key.site.map(UserCodeLocation::to_static),
        seconds: entries.iter().map(|entry| entry.seconds).sum(),
        origin: PlaceOrigin::Stacks(entries),
    };
    let mut places: Vec<_> = by_key.into_iter().map(place).collect();
    places.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    places
}

fn key<'a>(entry: &LedgerEntry, stacks: &'a ClassifiedStacks) -> Option<FindingPlaceKey<'a>> {
    let class = stacks.get(entry.causing_stack()?);
    let requester = entry.requested_by.filter(|_| class.in_backward_pass && !class.has_own_site());
    // The names of an operator's kernels say less than the operator's name does.
    let kernel = class.kernel.filter(|_| class.operator.is_none());
    let origin = requester.map_or(class, |requester| stacks.get(requester));
    Some(FindingPlaceKey {
        kernel,
        call: class.api.filter(|_| kernel.or(class.operator).is_none()),
        operator: class.operator,
        library_call: origin.library_call.as_deref().filter(|_| requester.is_none() || class.operator.is_none()),
        site: origin.site.as_ref(),
    })
}
