//! A cause that holds enough of a run to be reported, with its places, evidence and remedies.

use super::evidence::Evidence;
use super::remedy::Remedy;
use crate::analysis::compare::DebuggerStartupInclusion;
use crate::analysis::ledger::LedgerEntry;
use crate::analysis::phases::RunPhase;
use crate::analysis::stacks::{KernelName, UserCodeLocation};
use crate::debugger::DebuggerSettingsAndBreakpoints;
use crate::recording::AutomaticRemedy;
use serde::Serialize;

/// Identifies a cause. The text is its `id` in the JSON report, and must not change once it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct CauseId(pub(super) &'static str);

impl CauseId {
    /// These are never findings: a debugger's ordinary start and exit, what it adds to CUDA's ordinary initialization,
    /// and what dbgprof's own stops add.
    pub const DEBUGGER_START: Self = Self("debugger-start");
    pub const CUDA_START: Self = Self("cuda-start");
    pub const SAMPLING: Self = Self("sampling");
    /// Nor is this: the same code takes longer in a loop whose thread keeps being stopped or put to sleep.
    pub const SLOWER_OWN_CODE: Self = Self("slower-own-code");
}

impl std::fmt::Display for CauseId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub id: CauseId,
    /// One line that says what happens.
    pub summary: String,
    pub seconds: f64,
    /// How many of those seconds the debugger added. `None` without a run alone to compare with.
    pub added: Option<f64>,
    pub share: FindingShare,
    pub frequency: FindingObservedCount,
    /// `None` unless they can be counted to within a tenth.
    pub events: Option<FindingEventCountAndCost>,
    /// The largest first.
    pub places: Vec<FindingPlace>,
    pub evidence: Vec<Evidence>,
    pub remedies: Vec<Remedy>,
    /// Whether the seconds include part of the debugger's start.
    pub startup: DebuggerStartupInclusion,
    /// `None` if the run has no steady phase, or the finding lies in no one phase.
    pub phase: Option<RunPhase>,
    /// The entries of the ledger that the finding claims.
    pub entries: Vec<LedgerEntry>,
}

/// How often the event behind a finding happened, and what one cost in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FindingEventCountAndCost {
    pub kind: FindingEventKind,
    pub count: u64,
    /// Whether the debugger or the trace of the GPU counted them.
    pub is_exact: bool,
    pub each: f64,
    /// `None` for an event that costs nothing alone, and without a run alone.
    pub each_alone: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingEventKind {
    BreakpointHit,
    /// A stop at a breakpoint in a kernel, by any number of warps.
    GpuStop,
    WatchpointHit,
    SingleStep,
    SteppingCommand,
    SystemCall,
    Exception,
    Signal,
    Thread,
    /// A call of `dlopen` or `dlclose` that loads or unloads something.
    LibraryChange,
    JitNotification,
    FailingCall,
    Launch,
    /// A copy or a memset.
    Copy,
    PageFault,
}

/// A finding's size as a fraction. Each variant names the time that it is a fraction of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FindingShare {
    /// All that the debugger added. This is used wherever there is a run alone to compare with.
    AddedTime(f64),
    /// The run, with the debugger's start.
    Run(f64),
    /// What a filter left of the run.
    FilteredPart(f64),
    /// The cause is about as large in the run alone, so it is no part of the slowdown and has no share.
    AlsoAlone,
}

/// A cause that added too little time to be a finding, or that every debugged run has.
#[derive(Clone, Copy, Debug)]
pub struct MinorCause {
    pub id: CauseId,
    pub added: f64,
}

/// What dbgprof observed of a finding. One event of the program can cause several stops or waits.
#[derive(Clone, Copy, Debug)]
pub struct FindingObservedCount {
    pub count: u64,
    pub unit: ObservedCountUnit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ObservedCountUnit {
    Stops,
    Waits,
    Faults,
    /// For events that cannot be counted from outside the program.
    Samples,
}

/// A place in the program where part of a finding's time was spent.
#[derive(Clone, Debug)]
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

impl Finding {
    /// The site of the largest place in the user's own code, or else of the largest place that has one.
    pub fn site(&self) -> Option<String> {
        let sites = || self.places.iter().filter_map(|place| place.site.as_ref());
        sites().find(|site| site.is_own).or(sites().next()).map(ToString::to_string)
    }

    pub(super) fn with_count(self, count: f64, unit: ObservedCountUnit) -> Self {
        Self { frequency: FindingObservedCount { count: (count.round() as u64).max(1), unit }, ..self }
    }

    pub(super) fn with_evidence(mut self, evidence: impl Into<Option<Evidence>>) -> Self {
        self.evidence.extend(evidence.into());
        self
    }

    /// Adds a remedy that the user must apply by hand.
    pub(super) fn with_remedy(self, action: impl Into<String>) -> Self {
        self.with_action(action.into(), None)
    }

    /// Adds a remedy made of debugger commands. Those that this debugger lacks are left out, and so is a remedy
    /// that has none left.
    pub(super) fn with_commands(
        self,
        answers: &DebuggerSettingsAndBreakpoints,
        commands: &[&str],
        purpose: &str,
    ) -> Self {
        let commands: Vec<_> =
            commands.iter().filter(|command| answers.has_command(command)).map(ToString::to_string).collect();
        if commands.is_empty() {
            return self;
        }
        let action = format!("`{}` {purpose}", commands.join("` and `"));
        self.with_action(action, Some(AutomaticRemedy { commands, ..AutomaticRemedy::default() }))
    }

    /// Adds a remedy made of options of the sanitizer.
    pub(super) fn with_options(self, options: Vec<String>, purpose: &str) -> Self {
        let action = format!("`{}` {purpose}", options.join(" "));
        self.with_action(action, Some(AutomaticRemedy { commands: options, ..AutomaticRemedy::default() }))
    }

    /// Adds a remedy that sets an environment variable of the program.
    pub(super) fn with_variable(self, name: &str, value: &str, purpose: &str) -> Self {
        let change = AutomaticRemedy { environment: vec![(name.into(), value.into())], ..AutomaticRemedy::default() };
        self.with_action(format!("`{name}={value}` {purpose}"), Some(change))
    }

    fn with_action(mut self, action: String, change: Option<AutomaticRemedy>) -> Self {
        self.remedies.push(Remedy { change, ..Remedy::by_hand(action) });
        self
    }
}
