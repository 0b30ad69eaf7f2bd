//! The table of the kernels that the GPU ran.

use super::page::{TextPage, TextStyle, clip};
use crate::analysis::Analysis;
use crate::report::{gpu, words};
use unicode_width::UnicodeWidthStr;

/// With a `limit` of zero, only the sentences with the totals are drawn.
pub fn draw(page: &mut TextPage, analysis: &Analysis, limit: usize) {
    let Some(work) = analysis.gpu.filter(|work| !work.trace.kernels.is_empty()) else { return };
    let title = match (work.is_from_warm_up, work.did_other_work) {
        (true, true) => "On the GPU, in the warm-up run, which did other work than the later runs",
        (true, false) => "On the GPU, in the warm-up run",
        (false, _) => "On the GPU",
    };
    let part = if work.trace.gap.is_some() { ", as far as it was traced" } else { "" };
    page.gap();
    page.paragraph("", TextStyle::Plain, &format!("{title}{part}: {}", gpu::totals(&work)));
    let shown = work.trace.kernels.iter().filter(|kernel| kernel.time.seconds() > 0.0).take(limit);
    let count_width = shown.clone().map(|kernel| words::count(kernel.launches).len()).max().unwrap_or(0);
    for kernel in shown {
        let (seconds, launches) = (words::short_time(kernel.time.seconds()), words::count(kernel.launches));
        let figures = format!("  {seconds:>8}  {launches:>count_width$}×  ");
        let mark = if kernel.is_debug_build { "  (-G)" } else { "" };
        let name = kernel.name.as_ref().map_or("all other kernels", |name| &analysis.stacks.kernel_name(name).short);
        let name = clip(name, page.columns.saturating_sub(figures.width() + mark.len()));
        page.line(&[(TextStyle::Plain, &format!("{figures}{name}{mark}"))]);
    }
}
