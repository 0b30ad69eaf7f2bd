//! Divides a finding's time among the places in the program where it was spent.

use crate::analysis::ledger::LedgerEntry;
use crate::analysis::ranked;
use crate::analysis::stacks::{ClassifiedStacks, KernelName, UserCodeLocation, operator_label};

pub const PLACE_LIMIT: usize = 20;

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
    let keyed = entries.filter_map(|entry| Some((key(entry, stacks)?, entry.seconds)));
    let places = ranked(keyed).into_iter().filter(|(key, _)| *key != FindingPlaceKey::default()).take(PLACE_LIMIT);
    let place = |(key, seconds): (FindingPlaceKey, f64)| FindingPlace {
        kernel: key.kernel.map(|kernel| stacks.kernel_name(kernel).clone()),
        call: key.call.map(String::from),
        operator: key.operator.map(operator_label),
        library_call: key.library_call.map(String::from).or(key.operator.map(operator_label)),
        site: key.site.map(UserCodeLocation::to_static),
        seconds,
    };
    places.map(place).collect()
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
