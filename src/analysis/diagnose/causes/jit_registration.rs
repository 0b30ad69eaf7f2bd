//! `jit-registration`: a JIT tells the debugger of each piece of code that it makes.

use crate::analysis::diagnose::advice::Advice;
use crate::analysis::diagnose::cause::{Cause, Description, FindingParts, FindingRule};
use crate::analysis::diagnose::cause_time::CauseTime;
use crate::analysis::diagnose::claim::Claim;
use crate::analysis::diagnose::events::FindingEventKind;
use crate::analysis::diagnose::evidence::Evidence;
use crate::analysis::ranked;
use crate::analysis::stops::StopReason;
use crate::debugger::gdb;
use crate::recording::Module;

pub(super) const CAUSE: Cause = Cause {
    name: "JIT registration",
    claim: |_| Claim::stops(|reason| reason == StopReason::JitRegistration),
    finding: Some(FindingParts {
        rule: FindingRule::IfLarge,
        describe,
        count: |time| time.by_stops(FindingEventKind::JitNotification, 2.0),
        reproducer: |_| None,
    }),
    suspicion: None,
};

fn describe(time: &CauseTime) -> Description {
    let by_module = ranked(time.entries.iter().filter_map(|entry| {
        let leaf = time.inputs.stacks.calls(entry.causing_stack()?).pop()?;
        Some((leaf.module.map(Module::file_name)?, entry.seconds))
    }));
    // The debugger sets its breakpoint only if it finds the JIT's symbols, so both remedies hide them.
    let remedy = match by_module.first().is_some_and(|(name, _)| name.contains(".so")) {
        true => Advice::skip_library_symbols(time.inputs, "so that the debugger does not see the JIT"),
        false => Advice::by_hand(format!(
            "hide the JIT from the debugger: debug a copy made with `objcopy -N {} PROGRAM COPY`",
            gdb::JIT_DESCRIPTOR
        )),
    };
    Description {
        title: "A JIT compiler stops the program to show the debugger its code".into(),
        places: time.places(),
        evidence: vec![Evidence::Observation(
            "It is held in __jit_debug_register_code, and each stop costs more than the last.",
        )],
        remedies: vec![remedy],
    }
}
