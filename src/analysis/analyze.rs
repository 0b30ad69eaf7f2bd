//! The entry point of the analysis, and the value that it returns.

use super::compare::{ComparedRunIds, ComparedRuns, Slowdown};
use super::diagnose::{Diagnosis, diagnose};
use super::gpu::GpuWork;
use super::gpu_frames::GpuFrames;
use super::job::JobAnalysis;
use super::ledger::{FilterWithinRun, LedgerInputs, ReportFilter, RunLedger};
use super::notes::{Note, notes};
use super::phases::{MainLoopStacks, SteadyPhaseFinder, SteadyPhaseTimes};
use super::ranked;
use super::stacks::{ClassifiedStacks, KernelName};
use super::stop::StopAnalysis;
use super::verdict::SpeedVerdict;
use crate::cuda::CudaPath;
use crate::recording::{Recording, RunId};
use regex::Regex;

/// All that a report can say about a recording.
pub struct Analysis<'r> {
    pub stacks: ClassifiedStacks<'r>,
    /// The slowdown and the verdict are of whole runs, even with a filter. Both are `None` without a debugger.
    pub slowdown: Option<Slowdown>,
    pub verdict: Option<SpeedVerdict>,
    /// `None` if the two runs show no steady phase.
    pub steady: Option<SteadyPhaseTimes>,
    /// `None` if no run was traced. It is of a whole run, even with a filter.
    pub gpu: Option<GpuWork<'r>>,
    pub gpu_frames: GpuFrames,
    pub diagnosis: Diagnosis,
    pub notes: Vec<Note>,
    /// `None` unless the runs are the ranks of a parallel job. The other fields are then about one of the ranks.
    pub job: Option<JobAnalysis>,
    /// With this, the recording is about a place and not about time, and has no findings.
    pub stop: Option<StopAnalysis<'r>>,
    whole_ledgers_by_run: Vec<RunLedger<'r>>,
    /// A filter's selection, and the ledger of what it leaves of each run.
    filtered: Option<(FilterWithinRecording, Vec<RunLedger<'r>>)>,
    whole_pair: ComparedRunIds,
}

/// What a filter selects from each run. It holds no names, so it stays valid when the recording is anonymized.
pub struct FilterWithinRecording {
    /// The filter as a report names it.
    pub caption: String,
    selections_by_run: Vec<FilterWithinRun>,
    /// Whether the selected parts of the runs can be compared. The same stretch of time holds other work in each run.
    is_same_work: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the recording holds no run")]
pub struct NoRunsError;

impl FilterWithinRecording {
    /// `None` if the filter selects everything.
    pub fn of(recording: &Recording, filter: &ReportFilter) -> Option<Self> {
        let stacks = (!filter.is_empty()).then(|| ClassifiedStacks::of(recording))?;
        let is_traced = recording.runs.iter().any(|run| run.gpu_trace.is_some());
        let whole = (filter.focus.is_some() && is_traced).then(|| analyze(recording, None).ok()).flatten();
        let awaits = |stack, focus: &Regex| {
            whole
                .as_ref()
                .is_some_and(|whole| whole.gpu_frames.waits_mostly_for(stack, |frame| focus.is_match(&frame.name())))
        };
        let selections_by_run: Vec<_> = recording.runs.iter().map(|run| filter.select(run, &stacks, awaits)).collect();
        let has_thread =
            |selection: &FilterWithinRun| selection.threads.as_ref().is_none_or(|threads| threads.contains(&true));
        let is_same_work = !filter.has_window() && selections_by_run.iter().all(has_thread);
        Some(Self { caption: filter.to_string(), selections_by_run, is_same_work })
    }
}

/// Analyzes the selected part of a recording, or all of it.
pub fn analyze(recording: &Recording, selection: Option<FilterWithinRecording>) -> Result<Analysis<'_>, NoRunsError> {
    let stacks = ClassifiedStacks::of(recording);
    let mut inputs: Vec<_> = recording.run_ids().map(|id| LedgerInputs::of(id, &stacks)).collect();
    let mut wholes: Vec<_> = inputs.iter().map(|inputs| inputs.ledger(None)).collect();
    let stop = StopAnalysis::of(&wholes, &stacks);
    let job = stop.is_none().then(|| JobAnalysis::of(&wholes, &stacks)).flatten();
    let whole_pair = match &job {
        Some(job) => ComparedRunIds::of_rank(job.ranks.shown()),
        None => ComparedRunIds::of(&wholes).ok_or(NoRunsError)?,
    };
    let undivided = whole_pair.compare(&wholes, &wholes);
    let loop_stacks = MainLoopStacks::of(undivided.subject, undivided.native, &stacks);
    let steady = SteadyPhaseFinder::new(undivided.subject, loop_stacks.as_ref()).steady_phase(undivided);
    // Runs that are compared by a unit of progress are all loop.
    if let Some(steady) = steady.filter(|_| undivided.seconds_per_unit().is_none()) {
        for id in recording.run_ids().filter(|&id| steady.span_in(id).is_some()) {
            inputs[id.index()].loop_span = steady.span_in(id);
            wholes[id.index()] = inputs[id.index()].ledger(None);
        }
    }
    let selections = selection.iter().flat_map(|selection| &selection.selections_by_run);
    let parts: Vec<_> =
        inputs.iter().zip(selections).map(|(inputs, selection)| inputs.ledger(Some(selection))).collect();
    drop(inputs);

    let whole = whole_pair.compare(&wholes, &wholes);
    let slowdown = whole.slowdown(&stacks);
    let verdict = slowdown.map(|slowdown| SpeedVerdict::of(whole.subject, slowdown));
    let phases = SteadyPhaseFinder::new(whole.subject, loop_stacks.as_ref());
    let warm_up = recording.warm_up().map(|id| LedgerInputs::of(id, &stacks).ledger(None));
    let gpu = GpuWork::of(whole, warm_up.as_ref());
    let mut notes = notes(&stacks, whole, warm_up.as_ref(), gpu);
    notes.extend(selection.iter().map(|selection| Note::Filtered(selection.caption.clone())));

    // No cause lies in a phase that the comparison with the run alone does not bear out.
    let phases = Some(&phases).filter(|_| steady.is_some() || whole.native.is_none());
    let filtered = selection.map(|selection| (selection, parts));
    // The trace has only sums, which say nothing about a part of the run.
    let matched_gpu = gpu.filter(|gpu| gpu.scale.is_some() && filtered.is_none());
    let diagnosis = match stop {
        Some(_) => Diagnosis::default(),
        None => diagnose(filtered_comparison(whole_pair, &wholes, filtered.as_ref()), &stacks, phases, matched_gpu),
    };
    notes.retain(|note| stop.is_none() || note.bears_on_stacks());
    notes.retain(|note| !note.is_told_by(&diagnosis.findings));
    let verdict = verdict.map(|verdict| verdict.beside(whole.subject, &diagnosis.findings, &notes));
    let gpu_frames = GpuFrames::of(gpu.as_ref(), whole.subject, &diagnosis.findings, &stacks);
    Ok(Analysis {
        stacks,
        slowdown,
        verdict,
        steady,
        gpu,
        gpu_frames,
        diagnosis,
        notes,
        job,
        stop,
        whole_ledgers_by_run: wholes,
        filtered,
        whole_pair,
    })
}

fn filtered_comparison<'a, 'r>(
    pair: ComparedRunIds,
    wholes: &'a [RunLedger<'r>],
    filtered: Option<&'a (FilterWithinRecording, Vec<RunLedger<'r>>)>,
) -> ComparedRuns<'a, 'r> {
    match filtered {
        Some((selection, parts)) if selection.is_same_work => pair.compare(wholes, parts),
        Some((_, parts)) => pair.without_baseline().compare(wholes, parts),
        None => pair.compare(wholes, wholes),
    }
}

impl<'r> Analysis<'r> {
    pub fn recording(&self) -> &'r Recording {
        self.stacks.recording
    }

    /// The ledger of each run, with what the filter leaves of it.
    pub fn ledgers(&self) -> &[RunLedger<'r>] {
        self.filtered.as_ref().map_or(&self.whole_ledgers_by_run, |(_, parts)| parts)
    }

    /// The ledger that the findings explain.
    pub fn subject(&self) -> &RunLedger<'r> {
        self.comparison().subject
    }

    /// The explained run and the run alone, with what the filter leaves of them.
    pub fn comparison(&self) -> ComparedRuns<'_, 'r> {
        filtered_comparison(self.whole_pair, &self.whole_ledgers_by_run, self.filtered.as_ref())
    }

    /// The same two runs without the filter.
    pub fn whole_comparison(&self) -> ComparedRuns<'_, 'r> {
        filtered_comparison(self.whole_pair, &self.whole_ledgers_by_run, None)
    }

    pub fn filter_caption(&self) -> Option<&str> {
        self.filtered.as_ref().map(|(selection, _)| &*selection.caption)
    }

    /// The name that tells each run from the others, such as `debugged-1` or `rank-0`.
    pub fn run_names(&self) -> Vec<String> {
        if let Some(job) = &self.job {
            return job.ranks.times_by_run.iter().map(|time| format!("rank-{}", time.rank)).collect();
        }
        let mut counts = [0; 2];
        let name = |ledger: &RunLedger| {
            let count = &mut counts[usize::from(ledger.is_debugged)];
            *count += 1;
            format!("{}-{count}", ledger.kind_name())
        };
        self.ledgers().iter().map(name).collect()
    }

    /// Finds a run by one of [`Self::run_names`]. `native` and `debugged` name the two runs that are compared.
    pub fn find_run(&self, name: &str) -> Option<&RunLedger<'r>> {
        let ComparedRuns { subject, native, .. } = self.comparison();
        let by_run_name = || Some(&self.ledgers()[self.run_names().iter().position(|other| other == name)?]);
        native.into_iter().chain([subject]).find(|ledger| ledger.kind_name() == name).or_else(by_run_name)
    }

    /// The host time spent launching each kernel, the largest first.
    pub fn launch_seconds_by_kernel(&self, ledger: &RunLedger) -> Vec<(&KernelName, f64)> {
        let launches = ledger.entries.iter().filter(|entry| entry.path == CudaPath::Launch);
        let by_kernel =
            ranked(launches.filter_map(|entry| Some((self.stacks.get(entry.stack?).kernel?, entry.seconds))));
        by_kernel.into_iter().map(|(kernel, seconds)| (self.stacks.kernel_name(kernel), seconds)).collect()
    }

    /// What the filter selects of a run. `None` without a filter.
    pub(super) fn selection_in(&self, id: RunId) -> Option<&FilterWithinRun> {
        self.filtered.as_ref().map(|(selection, _)| &selection.selections_by_run[id.index()])
    }
}
