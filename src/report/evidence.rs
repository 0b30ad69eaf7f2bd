//! The sentences for a finding's evidence.

use super::words::{list, percent, seconds, short_time};
use crate::analysis::diagnose::{DebuggerProcessBusyShare, Evidence, Finding};

pub fn sentences(finding: &Finding) -> Vec<String> {
    finding.evidence.iter().map(sentence).collect()
}

fn sentence(evidence: &Evidence) -> String {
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
        Evidence::ListedBreakpoints(entries) => format!("The debugger lists: {}.", entries.join("; ")),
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
    }
}

fn name_of(process: &DebuggerProcessBusyShare) -> &str {
    process.helper_name.as_deref().unwrap_or("the debugger")
}
