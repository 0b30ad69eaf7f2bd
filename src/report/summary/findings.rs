//! The summary of each finding, with its places and remedies.

use super::place_rows::PlaceRow;
use crate::analysis::diagnose::{CauseId, Diagnosis, Finding, FindingPlace, FindingPosition, FindingShare, Remedy};
use crate::analysis::ledger::RunPart;
use crate::analysis::phases::RunPhase;
use crate::recording::AutomaticRemedy;
use crate::report::{evidence, phrases, words};
use schemars::JsonSchema;
use serde::Serialize;

const PLACE_LIMIT: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct FindingSummary<'a> {
    #[schemars(with = "String")]
    pub id: CauseId,
    /// Its number in the other formats, where the findings of the loop come before those of the start.
    pub number: usize,
    #[schemars(range(min = 0))]
    seconds: f64,
    /// The seconds of this cause less its seconds alone, in the whole run. They can be below zero. Null without a run alone that
    /// did the same work.
    added_s: Option<f64>,
    /// The part of the run that the finding is listed under. Null if it is no part of the added time.
    pub in_part: Option<FindingInPart>,
    /// How many hits, calls, signals, threads or launches there were. Null unless that is known to within a tenth.
    events: Option<u64>,
    /// What one of those events takes in this run.
    event_s: Option<f64>,
    /// What the debugger adds to one of them. Multiplied by events, it is added_s.
    event_added_s: Option<f64>,
    /// The phase that holds most of the finding, if there is one.
    phase: Option<RunPhase>,
    /// The place in the user's code that has the most of this finding's seconds.
    r#where: Option<String>,
    pub summary: &'a str,
    /// The 20 largest places.
    places: Vec<PlaceSummary<'a>>,
    /// The places as the other formats show them, with those joined that would read alike or are small.
    pub rows: Vec<PlaceRow<'a>>,
    pub evidence: Vec<String>,
    pub remedies: Vec<RemedySummary<'a>>,

    #[serde(skip)]
    pub finding: &'a Finding,
    #[serde(skip)]
    pub position: FindingPosition,
    /// Its seconds and its share in words.
    #[serde(skip)]
    pub size: String,
    #[serde(skip)]
    pub events_in_words: Option<String>,
    /// The evidence that names what to change, such as a breakpoint or a setting.
    #[serde(skip)]
    pub culprits: Vec<String>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct FindingInPart {
    part: RunPart,
    /// What the cause added in that part.
    pub added_s: f64,
    /// Its share of all the costs in that part, before what the debugger saved is taken off.
    #[schemars(range(min = 0, max = 1))]
    pub share: f64,
}

#[derive(Serialize, JsonSchema)]
struct PlaceSummary<'a> {
    /// The kernel's full name.
    kernel: Option<&'a str>,
    /// The kernel's name without the template arguments that do not tell it from the others.
    short_kernel: Option<&'a str>,
    /// The CUDA call, where no kernel is named.
    call: Option<&'a str>,
    /// The PyTorch operator, which is given instead of the kernel and the call.
    operator: Option<&'a str>,
    /// The outermost call into a library from this place, such as thrust::reduce.
    library_call: Option<&'a str>,
    /// The function, with its file's name and its line where they are known.
    r#where: Option<String>,
    /// The path of that file.
    file: Option<&'a str>,
    line: Option<u32>,
    /// False if the stacks have none of the user's code. where is then a library's function, or null.
    own_code: bool,
    #[schemars(range(min = 0))]
    seconds: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct RemedySummary<'a> {
    action: &'a str,
    /// What --try-remedies applies.
    change: Option<&'a AutomaticRemedy>,
    /// Null until it was measured.
    speedup: Option<f64>,
    /// The speedup in words, such as "no effect". Null if it was not tried.
    result: Option<String>,
    /// The phase that speedup is about. Null for the whole run.
    phase: Option<RunPhase>,
    /// Even the shortest summary shows such a remedy.
    #[serde(skip)]
    pub is_essential: bool,
}

impl<'a> FindingSummary<'a> {
    /// They are in the order of the diagnosis.
    pub(super) fn all_of(diagnosis: &'a Diagnosis) -> Vec<Self> {
        let numbered = diagnosis.in_reading_order().into_iter().zip(1..);
        let mut all: Vec<_> =
            numbered.map(|((position, finding), number)| Self::of(finding, position, number)).collect();
        all.sort_by_key(|summary| diagnosis.findings.iter().position(|finding| finding.id == summary.id));
        all
    }

    fn of(finding: &'a Finding, position: FindingPosition, number: usize) -> Self {
        let in_part = match finding.share {
            FindingShare::AddedTime { part, added, share } => Some(FindingInPart { part, added_s: added, share }),
            _ => None,
        };
        let culprits = finding.evidence.iter().filter(|fact| evidence::names_what_to_change(fact));
        Self {
            id: finding.id,
            number,
            seconds: finding.seconds,
            added_s: finding.added,
            in_part,
            events: finding.events.map(|events| events.count),
            event_s: finding.events.map(|events| events.each),
            event_added_s: finding.events.zip(finding.added).map(|(events, added)| added / events.count as f64),
            phase: finding.phase,
            r#where: finding.site(),
            summary: &finding.summary,
            places: finding.places.iter().take(PLACE_LIMIT).map(PlaceSummary::of).collect(),
            rows: PlaceRow::all_of(finding),
            evidence: finding.evidence.iter().map(evidence::sentence).collect(),
            remedies: finding
                .remedies
                .iter()
                .enumerate()
                .map(|(index, remedy)| RemedySummary::of(remedy, index))
                .collect(),
            finding,
            position,
            size: size(finding),
            events_in_words: events_in_words(finding),
            culprits: culprits.map(evidence::sentence).collect(),
        }
    }

    pub fn size_with_events(&self) -> String {
        self.events_in_words.as_ref().map_or(self.size.clone(), |events| format!("{}; {events}", self.size))
    }
}

fn size(finding: &Finding) -> String {
    let seconds = words::seconds(finding.seconds);
    match finding.share {
        FindingShare::AddedTime { part, added, share } => {
            let whole = match part {
                RunPart::Loop => "the costs in the loop",
                RunPart::StartAndEnd => "the costs at the start and the end",
                RunPart::Whole => "all costs",
            };
            format!("{}, {} of {whole}", words::added_seconds(added), words::percent(share))
        }
        FindingShare::Run(share) => format!("{seconds}, {} of the run", words::percent(share)),
        FindingShare::FilteredPart(share) => format!("{seconds}, {} of this part", words::percent(share)),
        FindingShare::AlsoAlone => format!("{seconds}, with or without the debugger"),
    }
}

/// Events are counted in the whole run. If the finding's part has noticeably less of its time, the words say so.
fn events_in_words(finding: &Finding) -> Option<String> {
    const UNNOTICED_SHARE: f64 = 0.03;
    let events = phrases::events(finding.events?);
    Some(match (finding.share, finding.added) {
        (FindingShare::AddedTime { added, .. }, Some(in_all)) if (in_all - added).abs() > UNNOTICED_SHARE * added => {
            format!("{events} ({} in the whole run)", words::added_seconds(in_all))
        }
        _ => events,
    })
}

impl<'a> PlaceSummary<'a> {
    fn of(place: &'a FindingPlace) -> Self {
        let kernel = place.kernel.as_ref();
        let source = place.site.as_ref().and_then(|site| site.source.as_deref());
        Self {
            kernel: kernel.map(|kernel| &*kernel.full),
            short_kernel: kernel.map(|kernel| &*kernel.short),
            call: place.call.as_deref(),
            operator: place.operator.as_deref(),
            library_call: place.library_call.as_deref(),
            r#where: place.site.as_ref().map(ToString::to_string),
            file: source.map(|source| &*source.file),
            line: source.map(|source| source.line).filter(|&line| line > 0),
            own_code: place.site.as_ref().is_some_and(|site| site.is_own),
            seconds: place.seconds,
        }
    }
}

impl<'a> RemedySummary<'a> {
    fn of(remedy: &'a Remedy, index: usize) -> Self {
        Self {
            action: &remedy.action,
            change: remedy.change.as_ref(),
            speedup: remedy.speedup(),
            result: remedy.trial.map(|trial| phrases::trial_result(trial, remedy.measured_phase)),
            phase: remedy.measured_phase,
            is_essential: index == 0 || remedy.trial.is_some() || remedy.is_reach_command,
        }
    }

    pub fn sentence(&self) -> String {
        self.result.as_ref().map_or(self.action.into(), |result| format!("{} — measured: {result}", self.action))
    }
}
