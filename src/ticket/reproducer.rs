//! A small program with a finding's cause and none of the user's code. It is made of numbers and fixed templates, so
//! building and running it runs nothing that a recording says.

use super::workload::ReproducerWorkload;
use crate::analysis::Analysis;
use crate::analysis::diagnose::{CauseId, Finding, ReproducerEvent};
use crate::analysis::ledger::{LedgerEntry, RunLedger};
use crate::analysis::stacks::ClassifiedStacks;
use crate::cuda::CudaPath;
use crate::cuda::driver::has_stand_in;
use crate::cuda::variables::LAUNCH_BLOCKING;
use crate::debugger::cuda_options::{self, BREAK_ON_LAUNCH, KERNEL_EVENTS, set_option};
use crate::report::words;
use askama::Template;

/// The most work between two events, in seconds.
const LONGEST_GAP: f64 = 0.1;

#[derive(Debug, thiserror::Error)]
pub enum NoReproducerReason {
    #[error("the run had neither gdb nor cuda-gdb")]
    WithoutDebugger,
    #[error("a crash or a hang takes the program itself")]
    NeedsProgram,
    #[error("there is no finding to reproduce")]
    NothingFound,
    #[error("there is none for {0}")]
    OtherCause(CauseId),
}

#[derive(Template)]
#[template(path = "ticket/reproducer.cpp", escape = "none")]
pub struct ReproducerParameters {
    pub(super) finding: CauseId,
    pub(super) debugger: &'static str,
    /// Whether the finding is the first in the recording's summary.
    pub(super) is_first: bool,
    pub(super) event: ReproducerEvent,
    pub(super) workload: ReproducerWorkload,
    /// The program's own work between two events.
    pub(super) gap_ns: u64,
    /// Under cuda-gdb a host stop costs far more while there is a CUDA context.
    has_context: bool,
    has_device_debug_code: bool,
    /// Whether the program asks for blocking launches itself.
    blocks_launches: bool,
    pub(super) commands: Vec<String>,
}

impl ReproducerParameters {
    pub fn of(analysis: &Analysis) -> Result<Self, NoReproducerReason> {
        if analysis.stop.is_some() {
            return Err(NoReproducerReason::NeedsProgram);
        }
        let subject = analysis.subject();
        let findings = &analysis.diagnosis.findings;
        let debugger = subject.known_debugger().filter(|debugger| debugger.is_gdb_based());
        let debugger = debugger.ok_or(NoReproducerReason::WithoutDebugger)?.name();
        let in_reading_order: Vec<_> =
            analysis.diagnosis.in_reading_order().into_iter().map(|(_, finding)| finding).collect();
        let first = in_reading_order.first().ok_or(NoReproducerReason::NothingFound)?;
        let debugs_kernels = subject.debugger_facts.debugs_kernels;
        let uses_cuda =
            subject.entries.iter().any(|entry| entry.path != CudaPath::None) && !has_stand_in(analysis.recording());
        let reproducible = in_reading_order.iter().find_map(|&finding| Some((finding, finding.reproducer?)));
        let (finding, event) = reproducible.ok_or(NoReproducerReason::OtherCause(first.id))?;
        let has_context = event.needs_gpu() || (uses_cuda && debugs_kernels);

        let workload = ReproducerWorkload::of(finding, event, subject, has_context);
        // The work between two events is at most as long as an event, so that the finding still stands out.
        let gap = if event == ReproducerEvent::SoftwareWatchpoint || event.is_step() || event.fixed_count().is_some() {
            0.0
        } else {
            // Starting a thread or loading a library is work too, which the reproducer's event does itself.
            let in_events = if event.needs_gpu() { 0.0 } else { work_at_sites_of(finding, subject, &analysis.stacks) };
            let between_events = own_work(subject, findings) - in_events;
            workload.seconds_each * event.per_turn() as f64 * (between_events / finding.seconds).clamp(0.0, 1.0)
        };
        let settings = if debugs_kernels { settings(subject, finding) } else { Vec::new() };
        let steps = std::iter::repeat_n("next", if event.is_step() { workload.events as usize } else { 0 });
        Ok(Self {
            finding: finding.id,
            debugger,
            is_first: finding.id == first.id,
            event,
            workload,
            gap_ns: (gap.min(LONGEST_GAP) * 1e9) as u64,
            has_context,
            has_device_debug_code: event.stops_in_kernel()
                || analysis.recording().modules.iter().any(|module| module.has_device_debug_code),
            blocks_launches: event == ReproducerEvent::Launch && subject.variable(LAUNCH_BLOCKING) == Some("1"),
            commands: settings
                .into_iter()
                .chain(event.commands(subject.run.start.processor).iter().copied().chain(steps).map(String::from))
                .collect(),
        })
    }

    pub(super) fn source_name(&self) -> &'static str {
        if self.has_context { "reproducer.cu" } else { "reproducer.cpp" }
    }

    pub(super) fn build_command(&self) -> Vec<&'static str> {
        let compiler: &[_] = match (self.has_context, self.has_device_debug_code) {
            (true, true) => &["nvcc", "-g", "-G", "-arch=native"],
            (true, false) => &["nvcc", "-g", "-arch=native"],
            (false, _) => &["c++", "-g", "-pthread"],
        };
        [compiler, &["-o", "reproducer", self.source_name(), "-ldl"]].concat()
    }

    pub(super) fn environment(&self) -> Option<(&'static str, &'static str)> {
        self.blocks_launches.then_some((LAUNCH_BLOCKING, "1"))
    }

    pub(super) fn description(&self) -> String {
        let count = self.workload.events;
        let likeness = match self.workload.of_program {
            Some(own) if own.count.abs_diff(count) * 10 <= own.count => "about as in the program".into(),
            Some(own) => format!("where the program's was {}", words::rough_count(own.count)),
            None => "and the program's is not known".into(),
        };
        let work = match self.gap_ns {
            0 => String::new(),
            gap => format!(" Between two it does {} of host work.", words::short_time(gap as f64 / 1e9)),
        };
        format!(
            "It has none of the program's code. To show the finding `{}`, it repeats {}. Their number is {}, {likeness}.{work} \
             `sh run.sh` builds it and times it alone and under {}.",
            self.finding,
            self.event.events(),
            words::count(count),
            self.debugger,
        )
    }

    /// The name and the text of each of the reproducer's files.
    pub(super) fn files(&self) -> askama::Result<Vec<(String, String)>> {
        let start = (!self.commands.iter().any(|command| command == "run")).then_some("run");
        let to_the_end = "while $_isvoid($_exitcode) && $_isvoid($_exitsignal)\n  continue\nend\n";
        let commands: Vec<_> = self.commands.iter().map(String::as_str).chain(start).chain([to_the_end]).collect();
        let lines = [
            "#!/bin/sh\nset -e\n# A binary holds the path that it was built in, so it stays out of the ticket.".into(),
            "work=$(mktemp -d)\ntrap 'rm -r \"$work\"' EXIT\ncp \"$(dirname \"$0\")\"/* \"$work\"\ncd \"$work\"".into(),
            self.environment().map(|(name, value)| format!("export {name}={value}")).unwrap_or_default(),
            self.build_command().join(" "),
            format!("./reproducer\n{} -nx -batch -x commands.gdb ./reproducer\n", self.debugger),
        ];
        let script = lines.join("\n");
        let files =
            [(self.source_name(), self.render()? + "\n"), ("commands.gdb", commands.join("\n")), ("run.sh", script)];
        Ok(files.map(|(name, text)| (name.into(), text)).into())
    }
}

#[cfg(not(capture))]
impl ReproducerParameters {
    pub fn confirm(
        &mut self,
        _debugger: Option<&std::path::Path>,
    ) -> anyhow::Result<super::confirmation::ReproducerCheckResult> {
        anyhow::bail!("this build cannot sample a program; that takes a build for Linux on x86-64 or 64-bit Arm")
    }
}

/// The seconds that no finding claims, without CUDA's set-up.
fn own_work(subject: &RunLedger, findings: &[Finding]) -> f64 {
    let outside_setup = |entries: &mut dyn Iterator<Item = &LedgerEntry>| {
        entries
            .filter(|entry| entry.path != CudaPath::Setup && !entry.cost.is_set_aside())
            .map(|entry| entry.seconds)
            .sum::<f64>()
    };
    let claimed = outside_setup(&mut findings.iter().flat_map(|finding| &finding.entries));
    (outside_setup(&mut subject.sampled_entries()) - claimed).max(0.0)
}

/// The seconds outside the finding that were spent at its lines of the user's code.
fn work_at_sites_of(finding: &Finding, subject: &RunLedger, stacks: &ClassifiedStacks) -> f64 {
    let site = |entry: &LedgerEntry| stacks.get(entry.stack?).site.as_ref();
    let sites: Vec<_> = finding.places.iter().filter_map(|place| place.site.as_ref()).collect();
    let at_sites = |entries: &mut dyn Iterator<Item = &LedgerEntry>| {
        let fitting = entries.filter(|entry| site(entry).is_some_and(|site| sites.contains(&site)));
        fitting.map(|entry| entry.seconds).sum::<f64>()
    };
    (at_sites(&mut subject.sampled_entries()) - at_sites(&mut finding.entries.iter())).max(0.0)
}

/// Those of cuda-gdb's settings that affect speed and were not at their defaults.
fn settings(subject: &RunLedger, finding: &Finding) -> Vec<String> {
    let mut settings: Vec<_> =
        subject.debugger_facts.cuda_options.changed().map(|(name, value)| set_option(name, value)).collect();
    // A recording of the user's own session shows the stops at each launch, but not which option caused them.
    let stops_at_launches = |line: &String| line.contains(BREAK_ON_LAUNCH) || line.contains(KERNEL_EVENTS);
    if finding.id == CauseId::LaunchEvents && !settings.iter().any(stops_at_launches) {
        settings.push(set_option(KERNEL_EVENTS, "application"));
    }
    if subject.run.processes.iter().any(|process| process.blocks_launches) {
        settings.push(set_option(cuda_options::LAUNCH_BLOCKING, "on"));
    }
    settings.retain(|setting| subject.debugger_facts.has_command(setting));
    settings
}
