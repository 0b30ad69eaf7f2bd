//! Where a job is at a trigger of `reach`, or in a hang that was sampled.

mod kernel;
mod next_steps;
mod processes;
mod standstill;
mod threads;

pub use kernel::StoppedKernel;
pub use next_steps::{NextStep, NextStepPurpose};
pub use processes::{ProcessGroup, StoppedProcess};

use super::ledger::RunLedger;
use super::stacks::ClassifiedStacks;
use crate::recording::{Micros, RecordedStop, StopTrigger};
use threads::ThreadHistory;

pub struct StopAnalysis<'r> {
    pub reason: StopReason<'r>,
    pub groups: Vec<ProcessGroup<'r>>,
    pub kernel: Option<StoppedKernel<'r>>,
    pub next_steps: Vec<NextStep>,
}

#[derive(Clone, Copy)]
pub enum StopReason<'r> {
    Trigger(&'r RecordedStop),
    /// No process has moved for so many seconds at the end of the sampling.
    Standstill(f64),
}

impl<'r> StopAnalysis<'r> {
    /// `ledgers` are those of a single run, or of a job's ranks.
    pub(super) fn of(ledgers: &[RunLedger<'r>], stacks: &ClassifiedStacks<'r>) -> Option<Self> {
        let stops = ledgers.iter().filter_map(|ledger| ledger.run.stop.as_deref());
        // One rank's failure makes the others stall.
        let stop = stops.min_by_key(|stop| (!stop.trigger.is_failure(), stop.trigger.is_of_whole_job(), stop.after));
        let is_one_job = ledgers.len() == 1 || ledgers.iter().all(|ledger| ledger.run.start.rank.is_some());
        if stop.is_none() && (!is_one_job || ledgers.iter().any(|ledger| ledger.is_debugged || !ledger.run.is_cut())) {
            return None;
        }
        let (mut processes, mut standstill) = (Vec::new(), f64::INFINITY);
        for &RunLedger { run, .. } in ledgers {
            let histories = ThreadHistory::all_of(run, stacks);
            let since = if stop.is_some() { Micros(0) } else { standstill::standstill_since(run, &histories, stacks)? };
            standstill = standstill.min((run.wall() - since).seconds());
            processes.extend(StoppedProcess::all_of(run, histories, since, stacks));
        }
        let groups = processes::grouped(processes, stacks);
        let all = || groups.iter().flat_map(|group| &group.processes);
        let on_gpu = all().filter(|process| process.is_chosen()).find_map(|process| {
            let stop = process.run.stop.as_deref()?;
            Some((stop, process, StoppedKernel::of(stop, process, stacks)?))
        });
        let next_steps = match &on_gpu {
            Some((stop, process, kernel)) if stop.trigger == StopTrigger::DeviceException => {
                next_steps::after_device_exception(stop, process, kernel)
            }
            _ => Vec::from_iter(all().next().and_then(|process| next_steps::after_attach(process, stacks))),
        };
        let kernel = on_gpu.map(|(.., kernel)| kernel);
        Some(Self {
            reason: stop.map_or(StopReason::Standstill(standstill), StopReason::Trigger),
            groups,
            kernel,
            next_steps,
        })
    }

    pub fn processes(&self) -> impl Iterator<Item = &StoppedProcess<'r>> {
        self.groups.iter().flat_map(|group| &group.processes)
    }
}
