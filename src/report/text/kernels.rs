//! The table of the kernels that the GPU ran.

use super::clipping::clip_distinctly;
use super::page::{TextPage, TextStyle};
use crate::report::summary::GpuSummary;
use crate::report::words;

pub fn draw(page: &mut TextPage, gpu: &GpuSummary, limit: usize) {
    const DEBUG_BUILD_MARK: &str = "  (-G)";
    const SECONDS_WIDTH: usize = 10;
    if gpu.kernels.is_empty() {
        return;
    }
    page.gap();
    page.paragraph("", TextStyle::Plain, &gpu.totals);
    let shown: Vec<_> = gpu.kernels.iter().filter(|kernel| kernel.gpu_s > 0.0).take(limit).collect();
    let count_width = shown.iter().map(|kernel| words::count(kernel.launches).len()).max().unwrap_or(0);
    let figures_width = SECONDS_WIDTH + "  ".len() + count_width + "×  ".chars().count();
    let names: Vec<_> = shown.iter().map(|kernel| kernel.short_name.unwrap_or("all other kernels")).collect();
    let names = clip_distinctly(&names, page.columns.saturating_sub(figures_width + DEBUG_BUILD_MARK.len()));
    for (kernel, name) in shown.iter().zip(names) {
        let (seconds, launches) = (words::short_time(kernel.gpu_s), words::count(kernel.launches));
        let mark = if kernel.device_debug { DEBUG_BUILD_MARK } else { "" };
        page.line(&[(
            TextStyle::Plain,
            &format!("{seconds:>SECONDS_WIDTH$}  {launches:>count_width$}×  {name}{mark}"),
        )]);
    }
}
