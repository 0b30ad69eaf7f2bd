//! The sentences for a finding's evidence.

use super::gpu;
use super::words::{list, percent, seconds, short_time};
use crate::analysis::diagnose::{BreakpointCost, DebuggerProcessBusyShare, Evidence};
use crate::recording::{ObservedBreakpoint, ObservedBreakpointKind};

pub const NAMED_BREAKPOINT_LIMIT: usize = 4;

/// The one-screen summary shows only such evidence.
pub fn names_what_to_change(evidence: &Evidence) -> bool {
    matches!(
        evidence,
        Evidence::ListedBreakpoints(_)
            | Evidence::BreakpointCosts(_)
            | Evidence::Commands(_)
            | Evidence::LaunchesBlockedBy(_)
            | Evidence::LaunchOptionsOn(_)
            | Evidence::LaunchOptionsSuspected(_)
            | Evidence::SharedGpu(_)
            | Evidence::HasSymbolIndex(_)
    )
}

pub fn sentence(evidence: &Evidence) -> String {
    match evidence {
        Evidence::Observation(text) => (*text).into(),
        Evidence::TimeAlone(time) => format!("Without the debugger it takes {}.", seconds(*time)),
        Evidence::DebuggerWork { before_program_runs, while_program_is_held } => {
            let parts = [
                before_program_runs.map(|time| format!("{} before the program runs", seconds(time))),
                while_program_is_held.map(|time| format!("{} while it holds the program", seconds(time))),
            ];
            format!("The debugger spends {}.", list(&parts.into_iter().flatten().collect::<Vec<_>>()))
        }
        Evidence::ListedBreakpoints(entries) => {
            format!("`info breakpoints` has: `{}`.", entries.join("`, `"))
        }
        Evidence::BreakpointCosts(costs) => breakpoint_costs(costs),
        Evidence::Commands(texts) => {
            format!("The time goes to {}.", list(&texts.iter().map(|text| format!("`{text}`")).collect::<Vec<_>>()))
        }
        Evidence::AllocatorEntryPoints { shares, is_called_by_driver } => {
            let shares: Vec<_> = shares.iter().map(|(name, share)| format!("{} in {name}", percent(*share))).collect();
            format!("It is {}{}.", list(&shares), if *is_called_by_driver { ", called by the driver" } else { "" })
        }
        Evidence::CpuShortage { wanted, got, wait } => format!(
            "Its threads were ready to use {wanted:.1} CPUs and got {got:.1}, after waits of about {}.",
            short_time(*wait)
        ),
        Evidence::RanWhileProgramWasHeld(process) => {
            format!("For {} of all held time {} was running.", percent(process.share), name_of(process))
        }
        Evidence::LaunchesBlockedBy(variable) => {
            format!("{variable}=1 is set, so the kernels' own time is in these seconds.")
        }
        Evidence::LaunchOptionsOn(options) => format!("This session has {} on.", options.join(" and ")),
        Evidence::LaunchOptionsSuspected(options) => {
            format!("It is held inside the launch, as with {}.", options.join(" or "))
        }
        Evidence::LaunchTimeInBackend { share, helper } => {
            let running = |helper| format!(", with {} running for {} of that", name_of(helper), percent(helper.share));
            let helper = helper.as_ref().map(running).unwrap_or_default();
            format!("{} of launch time is in the debugger's backend{helper}.", percent(*share))
        }
        Evidence::LaunchTimeAlone(time) => format!("Alone they take {}.", seconds(*time)),
        Evidence::TimeInSanitizer(time) => {
            format!("The program spends {} in the sanitizer's libraries.", seconds(*time))
        }
        Evidence::CudaCallTimeAlone(time) => format!("Alone its CUDA calls take {}.", seconds(*time)),
        Evidence::SanitizerCostOfLaunch { seconds, is_per_launch } => format!(
            "It adds {} to a launch, {}.",
            short_time(*seconds),
            if *is_per_launch { "which preparing the launch can explain" } else { "most of it in the kernel" }
        ),
        Evidence::MostLaunched(shares) => {
            let shares: Vec<_> = shares.iter().map(|(name, share)| format!("{name} ({})", percent(*share))).collect();
            format!("The most launches are of {}.", list(&shares))
        }
        Evidence::GpuWorkTime(time) => format!("The GPU's own work takes {} without a debugger.", seconds(*time)),
        Evidence::SharedGpu(lost) => gpu::lost_time(lost),
        Evidence::PageMigrations(migrations) => gpu::migrations(*migrations),
        Evidence::HasSymbolIndex(file) => format!("{file} has an index already."),
    }
}

fn name_of(process: &DebuggerProcessBusyShare) -> &str {
    process.helper_name.as_deref().unwrap_or("the debugger")
}

/// Such as `Breakpoint 2 (relax at heat.cu:25, if step < 0)`.
pub fn breakpoint_name(entry: &ObservedBreakpoint) -> String {
    let kind = match entry.kind {
        ObservedBreakpointKind::Breakpoint | ObservedBreakpointKind::HardwareBreakpoint => "Breakpoint",
        ObservedBreakpointKind::HardwareWatchpoint | ObservedBreakpointKind::SoftwareWatchpoint => "Watchpoint",
        ObservedBreakpointKind::Catchpoint => "Catchpoint",
        ObservedBreakpointKind::Autostep => "Autostep",
    };
    let details = [
        entry.places.last().map(ToString::to_string).filter(|place| !place.is_empty()).or(entry.target.clone()),
        entry.condition.as_ref().map(|condition| format!("if {condition}")),
        entry.had_ignore_count.then(|| "with an ignore count".into()),
    ];
    let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
    if details.is_empty() { format!("{kind} {}", entry.number) } else { format!("{kind} {} ({details})", entry.number) }
}

fn breakpoint_costs(costs: &[BreakpointCost]) -> String {
    let cost = |BreakpointCost { breakpoint, seconds: time }: &BreakpointCost| {
        let time = time.filter(|_| costs.len() > 1).map(|time| format!(" with {}", seconds(time)));
        breakpoint_name(breakpoint) + &time.unwrap_or_default()
    };
    let more = (costs.len() > NAMED_BREAKPOINT_LIMIT).then(|| format!("{} more", costs.len() - NAMED_BREAKPOINT_LIMIT));
    let names = list(&costs.iter().take(NAMED_BREAKPOINT_LIMIT).map(cost).chain(more).collect::<Vec<_>>());
    match costs {
        [_] => format!("It is {names}."),
        [BreakpointCost { seconds: None, .. }, ..] => format!("They are {names}, whose parts dbgprof cannot tell."),
        _ => format!("They are {names}."),
    }
}
