//! Joins a finding's places into the rows that a reader sees. No two rows read alike.

use crate::analysis::diagnose::{Finding, FindingPlace, PlaceOrigin};
use crate::cuda::{CudaPath, api};
use crate::recording::SourceLocation;
use crate::report::words;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// A row with a smaller share of its finding is left out.
const SMALLEST_ROW: f64 = 0.03;
/// Places are joined ever more widely until this many rows hold half of their time.
const ROWS_AT_A_GLANCE: usize = 4;
const ROW_LIMIT: usize = 8;

#[derive(Serialize, JsonSchema)]
pub struct PlaceRow<'a> {
    /// The row in a few words, which differ from those of the finding's other rows. The page's search finds it by them.
    pub text: String,
    /// The kernel or the call, which in a row of several places is the largest or their number.
    pub what: Option<String>,
    /// The function from which that was launched or called.
    pub function: Option<String>,
    /// The file and the line. A row of several lines has the first and the last, as in halo.cu:10-88.
    pub source: Option<String>,
    /// The finding's seconds here, with those that the run alone spends too.
    #[schemars(range(min = 0))]
    pub seconds: f64,
    /// Its share of the finding, such as 74%. One that rests on few samples is rounded further, and begins with ~, < or >.
    pub share: String,
    #[serde(skip)]
    pub places: Vec<&'a FindingPlace>,
    /// Whether it stands for places that would read differently.
    #[serde(skip)]
    pub is_joined: bool,
}

/// The words of a row.
#[derive(Clone)]
struct RowName {
    what: Option<String>,
    function: Option<String>,
    source: Option<String>,
}

type NamedPlaces<'a> = (RowName, Vec<&'a FindingPlace>);

impl<'a> PlaceRow<'a> {
    /// The largest first.
    pub(super) fn all_of(finding: &'a Finding) -> Vec<Self> {
        let all = finding.seconds_in_entries();
        let in_places: f64 = finding.places.iter().map(|place| place.seconds).sum();
        let seconds_at_a_glance = |rows: &[NamedPlaces]| -> f64 {
            rows.iter().take(ROWS_AT_A_GLANCE).map(|(_, places)| seconds_of(places)).sum()
        };
        let mut narrow_joins = [Join::Alike, Join::SameLine].into_iter().map(|join| join.apply(&finding.places));
        let rows = narrow_joins.find(|rows| seconds_at_a_glance(rows) >= in_places / 2.0);
        let rows = rows.unwrap_or_else(|| Join::SameFunction.apply(&finding.places));
        let large = rows.into_iter().filter(|(_, places)| seconds_of(places) >= SMALLEST_ROW * all);
        let samples: f64 = finding.entries.iter().map(|entry| entry.samples).sum();
        let row = |(name, places): NamedPlaces<'a>| {
            let seconds = seconds_of(&places);
            let is_sampled = places.iter().any(|place| matches!(place.origin, PlaceOrigin::Stacks(_)));
            let share = match is_sampled {
                true => words::sampled_percent(seconds / all, samples),
                false => format!("{:.0}%", 100.0 * seconds / all),
            };
            Self {
                is_joined: name.text() != RowName::of(places[0]).text(),
                text: name.text(),
                what: name.what,
                function: name.function,
                source: name.source,
                seconds,
                share,
                places,
            }
        };
        large.take(ROW_LIMIT).map(row).collect()
    }

    /// The full names of its kernels, where the row does not show them.
    pub fn full_kernel_names(&self) -> BTreeSet<&'a str> {
        let is_shown = |name: &str| [self.what.as_deref(), self.function.as_deref()].contains(&Some(name));
        let kernels = self.places.iter().filter_map(|place| place.kernel.as_ref());
        kernels.map(|kernel| &*kernel.full).filter(|full| !is_shown(full)).collect()
    }
}

fn seconds_of(places: &[&FindingPlace]) -> f64 {
    places.iter().map(|place| place.seconds).sum()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Join {
    Alike,
    SameLine,
    SameFunction,
}

impl Join {
    /// The largest first.
    fn apply(self, places: &[FindingPlace]) -> Vec<NamedPlaces<'_>> {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for place in places.iter().filter(|place| !RowName::of(place).text().is_empty()) {
            by_key.entry(self.key(place)).or_default().push(place);
        }
        let mut rows: Vec<_> = by_key.into_values().map(|places| (RowName::of_several(&places), places)).collect();
        rows.sort_by(|a, b| seconds_of(&b.1).total_cmp(&seconds_of(&a.1)));
        rows
    }

    fn key(self, place: &FindingPlace) -> String {
        let name = RowName::of(place);
        let source = source_of(place);
        match (self, &name.function) {
            (Self::Alike, _) | (_, None) => name.text(),
            (Self::SameLine, Some(function)) => {
                source.filter(|source| source.line > 0).map_or(function.clone(), ToString::to_string)
            }
            (Self::SameFunction, Some(function)) => {
                format!("{function} {}", source.map_or("", SourceLocation::file_name))
            }
        }
    }
}

fn source_of(place: &FindingPlace) -> Option<&SourceLocation> {
    place.site.as_ref()?.source.as_deref()
}

impl RowName {
    fn of(place: &FindingPlace) -> Self {
        let function = place.site.as_ref().map(|site| site.short_function().trim_start_matches("py::").to_owned());
        Self { what: what(place), function, source: source_of(place).map(ToString::to_string) }
    }

    /// `places` have the largest first, and are all in one function.
    fn of_several(places: &[&FindingPlace]) -> Self {
        let largest = Self::of(places[0]);
        let count = places.iter().map(|place| Self::of(place).text()).collect::<BTreeSet<_>>().len();
        let lines: BTreeSet<_> = places.iter().filter_map(|place| Some(source_of(place)?.line)).collect();
        let kind = if places.iter().all(|place| place.kernel.is_some()) { "kernels" } else { "calls" };
        match (source_of(places[0]), lines.first().zip(lines.last())) {
            _ if count == 1 => largest,
            (Some(source), Some((first, last))) if first < last => Self {
                what: Some(format!("{count} {kind}")),
                source: Some(format!("{}:{first}-{last}", source.file_name())),
                ..largest
            },
            _ => {
                let what =
                    largest.what.map_or(format!("{count} {kind}"), |what| format!("{what} and {} more", count - 1));
                Self { what: Some(what), ..largest }
            }
        }
    }

    /// The instances of a template on one line are one place, so the function is named only where no line is.
    fn text(&self) -> String {
        let has_line = self.source.as_ref().is_some_and(|source| source.contains(':'));
        let function = self.function.as_deref().filter(|_| self.what.is_none() || !has_line);
        let names = self.what.as_deref().into_iter().chain(function).collect::<Vec<_>>().join(" from ");
        self.source.as_ref().map_or(names.clone(), |source| format!("{names} at {source}"))
    }
}

/// Such as `cudaStreamSynchronize in thrust::reduce`. A launch call is never shown where a reader expects the name of a kernel.
fn what(place: &FindingPlace) -> Option<String> {
    let is_in_library = place.library_call.is_some();
    let inner = match (&place.kernel, &place.call) {
        (Some(kernel), _) if place.site.as_ref().is_some_and(|site| site.function == kernel.full) => None,
        (Some(kernel), _) => (!(kernel.is_librarys && is_in_library)).then(|| kernel.short.clone()),
        (None, Some(call)) if api::path_of(call) == Some(CudaPath::Launch) => {
            (!is_in_library).then(|| format!("via {call}"))
        }
        (None, call) => call.clone(),
    };
    inner.into_iter().chain(place.library_call.clone()).reduce(|inner, outer| format!("{inner} in {outer}"))
}
