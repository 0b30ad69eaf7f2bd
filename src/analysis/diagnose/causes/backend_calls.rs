//! `backend-calls`: CUDA calls other than launches go through the debugger's backend too, such as copies from one device
//! buffer to another.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::{EventCount, FindingEventKind};
use crate::analysis::diagnose::inputs::DiagnosisInputs;
use crate::analysis::diagnose::reproducer_event::{BackendCallKind, ReproducerEvent};
use crate::analysis::ledger::{Cost, LedgerEntry};
use crate::analysis::ranked;
use crate::analysis::thresholds::{MAJORITY, NEARLY_ALL};
use crate::cpp_names::without_template_arguments;
use crate::cuda::CudaPath;

pub(super) const CAUSE: Cause = Cause {
    name: "backend calls",
    claim,
    finding: Some(FindingParts { rule: FindingRule::IfLarge, describe, count, reproducer }),
    suspicion: None,
};

fn is_other_call(entry: &LedgerEntry) -> bool {
    entry.path != CudaPath::Launch
}

fn call_of<'a>(entry: &LedgerEntry, inputs: &DiagnosisInputs<'a>) -> Option<&'a str> {
    inputs.stacks.get(entry.stack?).api
}

/// The largest first.
fn seconds_by_call<'a, 'e>(
    entries: impl Iterator<Item = &'e LedgerEntry>,
    inputs: &DiagnosisInputs<'a>,
) -> Vec<(&'a str, f64)> {
    ranked(entries.filter_map(|entry| Some((call_of(entry, inputs)?, entry.seconds))))
}

/// Beside a run alone, a call that is mostly in the backend counts whole. Any other counts only in the backend.
fn claim<'a>(inputs: &'a DiagnosisInputs<'a>) -> Claim<'a> {
    let is_in_backend = |entry: &LedgerEntry| inputs.stack_fits(entry, |class| class.in_backend);
    let calls = || inputs.ledger.entries.iter().filter(|entry| is_other_call(entry) && entry.cost != Cost::Stopped);
    let all_by_call = seconds_by_call(calls(), inputs);
    let mut whole_calls = seconds_by_call(calls().filter(|entry| is_in_backend(entry)), inputs);
    whole_calls.retain(|(name, in_backend)| {
        inputs.has_run_alone() && all_by_call.iter().any(|(other, all)| other == name && *in_backend > MAJORITY * all)
    });
    Claim::entries(move |entry| {
        let is_whole = whole_calls.iter().any(|&(name, _)| call_of(entry, inputs) == Some(name));
        is_other_call(entry) && (is_in_backend(entry) || is_whole)
    })
}

fn describe(time: &CauseTime) -> Description {
    let title = match seconds_by_call(time.entries.iter(), time.inputs).first() {
        Some((name, seconds)) if *seconds > MAJORITY * time.seconds() => {
            format!("Each {} waits for the debugger's backend", without_template_arguments(name))
        }
        _ => "CUDA calls other than launches wait for the debugger's backend".into(),
    };
    // The backend takes no time alone, so that time says something only if whole calls were counted.
    let alone = time.time_alone().filter(|_| time.claimed.alone > Some(0.0));
    Description { title, places: time.places(), evidence: Vec::from_iter(alone), remedies: vec![remedy(time)] }
}

fn remedy(time: &CauseTime) -> Advice {
    let or_graph = if time.inputs.uses_graphs() { "" } else { ", or capture the loop in a CUDA graph" };
    if time.share_on_stacks(|class| class.api.is_some_and(|name| name.contains("Memset"))) > MAJORITY {
        Advice::by_hand(format!("clear memory less often: join small memsets, or clear it in a kernel{or_graph}"))
    } else if time.is_mostly(|entry| entry.path == CudaPath::Copy) {
        Advice::by_hand(format!("copy less often: swap the pointers, or join small copies into one{or_graph}"))
    } else if time.share_on_stacks(|class| class.library_call.is_some() || class.in_backward_pass) > MAJORITY {
        Advice::by_hand("call the library less often, with more work in each call")
    } else {
        Advice::by_hand("make these calls once outside the loop, and keep what they return")
    }
}

/// The trace counts all copies, also those of graphs and those that do not wait for the backend. So its count holds only if the
/// program waited about as often.
fn count(time: &CauseTime) -> Option<EventCount> {
    let copies = time.inputs.gpu.filter(|gpu| gpu.is_exact)?.trace.copies.count;
    let is_copy = |entry: &LedgerEntry| entry.path == CudaPath::Copy;
    let applies = time.share_of(is_copy) > NEARLY_ALL
        && time.has_nearly_all(is_copy)
        && time.switches() > MAJORITY * copies as f64;
    EventCount::exact(FindingEventKind::Copy, copies).filter(|_| applies)
}

/// The call with the most time among those that a reproducer can make.
fn reproducer(time: &CauseTime) -> Option<ReproducerEvent> {
    let mut calls = seconds_by_call(time.entries.iter(), time.inputs).into_iter();
    calls.find_map(|(name, _)| BackendCallKind::of(name)).map(ReproducerEvent::BackendCall)
}
