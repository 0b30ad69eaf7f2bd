//! Reads the sums that the tracer keeps. `tracer/totals.h` defines their layout. The program can have overwritten any of it.

use crate::cuda::driver::DEVICE_FILES;
use crate::recording::{
    GpuTimeline, GpuTrace, GpuTraceGap, KERNEL_LIMIT, Micros, NAME_LIMIT, Nanos, PageMigrations, TracedCopies,
    TracedKernel, TracedManagedMemory, cut_name,
};
use crate::symbols::demangle;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

const WORD_BYTES: u64 = 8;
const HEADER_WORDS: usize = 24;
const TIMELINE_START_OFFSET: u64 = 22 * WORD_BYTES;
const KERNEL_WORDS: usize = 8;
/// The first row is the sum of the kernels that found no room.
const KERNEL_ROWS: u64 = 1 + 16_384;
const NAME_BYTES: u64 = 8 << 20;
const NAMES_OFFSET: u64 = row_offset(KERNEL_ROWS);
const TIMELINE_OFFSET: u64 = NAMES_OFFSET + NAME_BYTES;
const TIMELINE_STEP: Micros = Micros(1000);
const TIMELINE_STEPS: u64 = 4 << 20;
const STEP_BYTES: usize = 2;
/// A recording keeps this many steps of a longer timeline, evenly spaced.
const RECORDED_STEPS: usize = 32_768;
const FILE_BYTES: u64 = TIMELINE_OFFSET + TIMELINE_STEPS * STEP_BYTES as u64;

const fn row_offset(row: u64) -> u64 {
    (HEADER_WORDS as u64 + row * KERNEL_WORDS as u64) * WORD_BYTES
}

/// `timeline_start` is a reading of the monotonic clock.
pub fn initialize(file: &File, timeline_start: Duration) -> io::Result<()> {
    file.set_len(FILE_BYTES)?;
    file.write_all_at(&(timeline_start.as_nanos() as u64).to_ne_bytes(), TIMELINE_START_OFFSET)
}

/// The run began `run_start` after the timeline's start.
pub fn read(file: &File, run_start: Micros) -> io::Result<GpuTrace> {
    let [started, finished, obstacle, status, dropped, rest @ ..] = words::<HEADER_WORDS>(file, 0)?;
    let [untimed_launches, untimed_copies, unread_records, copies, copied_bytes, copy_time, rest @ ..] = rest;
    let [uses_managed_memory, sees_unified_memory, migrations @ .., kernel_count, _name_bytes, _, timeline_length] =
        rest;
    let [gpu_fault_groups, cpu_faults, fault_time, bytes_to_gpu, bytes_to_host, bytes_between_gpus, thrashings] =
        migrations;
    let fault_time = Nanos(fault_time);
    let migrations = PageMigrations {
        gpu_fault_groups,
        cpu_faults,
        fault_time,
        bytes_to_gpu,
        bytes_to_host,
        bytes_between_gpus,
        thrashings,
    };
    let rows = kernel_rows(file, kernel_count)?;
    let kernels = summed_by_name(&rows);
    Ok(GpuTrace {
        timeline: timeline(file, timeline_length, run_start, &rows, &kernels)?,
        kernels,
        untimed_launches,
        untimed_copies,
        unread_records,
        copies: TracedCopies { count: copies, bytes: copied_bytes, time: Nanos(copy_time) },
        managed_memory: match (uses_managed_memory, sees_unified_memory) {
            (0, _) => TracedManagedMemory::NotAllocated,
            (_, 0) => TracedManagedMemory::NotCounted,
            _ => TracedManagedMemory::Counted(migrations),
        },
        gap: match obstacle {
            1 => Some(GpuTraceGap::NoCupti),
            2 => Some(GpuTraceGap::OtherProfiler),
            3 => Some(GpuTraceGap::CuptiRefused(status)),
            4 => Some(GpuTraceGap::CannotWatchCupti),
            _ if started == 0 && !DEVICE_FILES.iter().any(|file| Path::new(file).exists()) => Some(GpuTraceGap::NoGpu),
            _ if started == 0 => Some(GpuTraceGap::CudaNotStarted),
            _ if dropped > 0 => Some(GpuTraceGap::DroppedRecords(dropped)),
            _ => (finished < started).then_some(GpuTraceGap::Unfinished),
        },
    })
}

fn kernel_rows(file: &File, count: u64) -> io::Result<Vec<TracedKernel>> {
    let read_row = |row| {
        let [launches, launches_by_graphs, time, shared, debug, first_launch, name_offset, name_length] =
            words::<KERNEL_WORDS>(file, row_offset(row))?;
        let mut symbol = vec![0; name_length.min(NAME_LIMIT as u64) as usize];
        let is_named =
            !symbol.is_empty() && file.read_exact_at(&mut symbol, NAMES_OFFSET.saturating_add(name_offset)).is_ok();
        let mut name = is_named.then(|| demangle(&String::from_utf8_lossy(&symbol)));
        name.iter_mut().for_each(cut_name);
        Ok(TracedKernel {
            name,
            launches,
            launches_by_graphs,
            time: Nanos(time),
            uses_shared_memory: shared != 0,
            is_debug_build: debug != 0,
            first_launch: NonZeroU64::new(first_launch),
        })
    };
    (0..=count.min(KERNEL_ROWS - 1)).map(read_row).collect()
}

/// Each process has rows of its own, and overloads have one name once they are demangled, so rows are summed by name.
fn summed_by_name(rows: &[TracedKernel]) -> Vec<TracedKernel> {
    let mut by_name = BTreeMap::<Option<String>, TracedKernel>::new();
    for row in rows {
        by_name.entry(row.name.clone()).or_default().add(row);
    }
    let mut others = by_name.remove(&None).unwrap_or_default();
    let mut kernels: Vec<_> = by_name.into_iter().map(|(name, sums)| TracedKernel { name, ..sums }).collect();
    kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.time));
    kernels.drain(KERNEL_LIMIT.min(kernels.len())..).for_each(|kernel| others.add(&kernel));
    // One kernel with -G among them does not make the others such kernels.
    kernels.push(TracedKernel { is_debug_build: false, ..others });
    kernels.retain(|kernel| kernel.launches > 0);
    kernels
}

/// The tracer's timeline holds the numbers of `rows`, and the recording's those of `kernels`. `None` if no kernel is in it.
fn timeline(
    file: &File,
    length: u64,
    run_start: Micros,
    rows: &[TracedKernel],
    kernels: &[TracedKernel],
) -> io::Result<Option<GpuTimeline>> {
    let mut steps = vec![[0; STEP_BYTES]; length.min(TIMELINE_STEPS) as usize];
    file.read_exact_at(steps.as_flattened_mut(), TIMELINE_OFFSET)?;
    let steps_before_run = run_start.0.div_ceil(TIMELINE_STEP.0) as usize;
    let Some(first) = (steps_before_run..steps.len()).find(|&step| steps[step] != [0; STEP_BYTES]) else {
        return Ok(None);
    };
    let named = kernels.iter().zip(1..).filter_map(|(kernel, number)| Some((kernel.name.as_ref()?, number)));
    let numbers: BTreeMap<_, u16> = named.collect();
    let number_at = |step: &[u8; STEP_BYTES]| {
        let row = rows.get(usize::from(u16::from_ne_bytes(*step)))?;
        numbers.get(row.name.as_ref()?).copied()
    };
    let stride = (steps.len() - first).div_ceil(RECORDED_STEPS);
    Ok(Some(GpuTimeline {
        start: Micros(first as u64 * TIMELINE_STEP.0) - run_start,
        step: Micros(stride as u64 * TIMELINE_STEP.0),
        kernels: steps[first..].iter().step_by(stride).map(|step| number_at(step).unwrap_or(0)).collect(),
    }))
}

fn words<const COUNT: usize>(file: &File, offset: u64) -> io::Result<[u64; COUNT]> {
    let mut bytes = [[0; WORD_BYTES as usize]; COUNT];
    file.read_exact_at(bytes.as_flattened_mut(), offset)?;
    Ok(bytes.map(u64::from_ne_bytes))
}
