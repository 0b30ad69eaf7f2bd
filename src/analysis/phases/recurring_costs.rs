//! Picks the costs that can mark a loop.

use crate::analysis::ledger::{Cost, LedgerEntry, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;
use crate::analysis::stops::StopReason;
use crate::analysis::thresholds::UNLOADING_SHARE;

/// The entries of the debugger's costs that can come again with each turn of a loop. Loading a library or a module is
/// such a cost only in a program that also unloads them.
pub fn recurring_costs<'l>(ledger: &'l RunLedger, stacks: &ClassifiedStacks) -> Vec<&'l LedgerEntry> {
    let class = |entry: &LedgerEntry| entry.causing_stack().map(|stack| stacks.get(stack));
    let is_load = |entry: &LedgerEntry| {
        matches!(entry.reason(), Some(StopReason::LibraryLoad | StopReason::ModuleLoad | StopReason::BreakpointReset))
            || class(entry).is_some_and(|class| class.loads_module || class.ends_in_loader)
    };
    let is_cost = |entry: &&LedgerEntry| {
        let Some(class) = class(entry).filter(|class| !class.starts_cuda && !class.in_import && !class.compiles) else {
            return false;
        };
        let is_once = matches!(
            entry.reason(),
            Some(
                StopReason::SymbolLoad
                    | StopReason::Debuginfod
                    | StopReason::RemoteFile
                    | StopReason::Stepping
                    | StopReason::Command
                    | StopReason::Deadlock(_)
            )
        );
        !is_once && (entry.cost == Cost::Stopped || entry.reason().is_some() || class.in_backend)
    };
    let costs: Vec<_> = ledger.sampled_entries().filter(is_cost).collect();
    let loading = |fits: &dyn Fn(&LedgerEntry) -> bool| {
        costs.iter().filter(|entry| is_load(entry) && fits(entry)).map(|entry| entry.seconds).sum::<f64>()
    };
    let reloads =
        loading(&|entry| class(entry).is_some_and(|class| class.unloads)) > UNLOADING_SHARE * loading(&|_| true);
    costs.into_iter().filter(|entry| reloads || !is_load(entry)).collect()
}
