//! The one-screen summary: the answer first, then the evidence.

mod findings;
mod flame;
mod flame_tree;
mod headline;
mod lasting;
mod page;
mod table;

use super::View;
use crate::diagnose::words;
use crate::ledger::{Cost, Profile};
use page::{Page, Tone};

#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub columns: usize,
    pub rows: usize,
    pub has_colour: bool,
}

impl Screen {
    /// For a file or a pipe.
    pub const PLAIN: Self = Self { columns: 120, rows: 40, has_colour: false };
}

/// `flame_of` is the run whose stacks are drawn, and `closing` a last sentence.
pub fn text(view: &View, flame_of: &Profile, screen: Screen, closing: Option<&str>) -> String {
    // A small screen loses detail, and never the answer at its top.
    let pages = (0..=Detail::LEAST).map(|cuts| page(view, flame_of, screen, closing, Detail { cuts }));
    let mut last = None;
    for page in pages {
        let fits = page.height() < screen.rows;
        last = Some(page);
        if fits {
            break;
        }
    }
    last.map(Page::into_text).unwrap_or_default()
}

/// How much each part may show.
#[derive(Clone, Copy)]
struct Detail {
    cuts: usize,
}

impl Detail {
    const LEAST: usize = 14;

    fn flame_lines(self) -> usize {
        14 - self.cuts
    }

    fn table_rows(self) -> usize {
        [6, 5, 4, 3, 3][self.cuts / 3]
    }

    fn places(self) -> usize {
        [4, 3, 2, 2][self.cuts / 4]
    }

    fn is_wordy(self) -> bool {
        self.cuts < 9
    }
}

fn page(view: &View, flame_of: &Profile, screen: Screen, closing: Option<&str>, detail: Detail) -> Page {
    let subject = view.comparison().subject;
    let mut page = Page::new(screen);
    page.paragraph("", Tone::Strong, &headline::headline(view));
    for note in &view.notes {
        page.paragraph("", Tone::Warning, &note.summary);
    }
    page.gap();
    if subject.samples == 0 && view.diagnosis.findings.is_empty() {
        page.paragraph("", Tone::Plain, "No samples: the run ended before dbgprof saw the program at work.");
    } else {
        table::draw(&mut page, view.comparison(), detail.table_rows());
        page.gap();
        findings::draw(&mut page, view, detail);
        page.gap();
        flame::draw(&mut page, view, flame_of, detail.flame_lines());
    }
    if detail.is_wordy() {
        page.gap();
    }
    let counts = (subject.samples > 0).then(|| counts(subject));
    page.paragraph("", Tone::Faint, &counts.as_deref().into_iter().chain(closing).collect::<Vec<_>>().join(" "));
    lasting::draw(&mut page, view);
    page
}

fn counts(profile: &Profile) -> String {
    let stacks = profile.stacks;
    // Rounded down, so that 100% means all.
    let complete = (stacks.complete * 1000)
        .checked_div(stacks.taken)
        .map(|permille| format!("{}% complete, ", permille as f64 / 10.0));
    format!(
        "{} samples, {} stacks ({}{} missed), sampling cost {}.",
        words::count(profile.run.ticks.len() as u64),
        words::count(stacks.taken),
        complete.unwrap_or_default(),
        words::count(stacks.missed),
        words::percent(profile.share(profile.cost(Cost::Observer))),
    )
}
