//! Reads the sums that the tracer keeps. `tracer/totals.h` defines their layout. The program can have overwritten any of it.

use crate::cuda::driver::DEVICE_FILES;
use crate::recording::{
    GpuTrace, GpuTraceGap, KERNEL_LIMIT, NAME_LIMIT, Nanos, PageMigrations, TracedCopies, TracedKernel,
    TracedManagedMemory, cut_name,
};
use crate::symbols::demangle;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::path::Path;

const WORD_BYTES: u64 = 8;
const HEADER_WORDS: usize = 20;
const KERNEL_WORDS: usize = 8;
/// The first row is the sum of the kernels that found no room.
const KERNEL_ROWS: u64 = 1 + 16_384;
const NAME_BYTES: u64 = 8 << 20;
const NAMES_OFFSET: u64 = row_offset(KERNEL_ROWS);
pub const FILE_BYTES: u64 = NAMES_OFFSET + NAME_BYTES;

const fn row_offset(row: u64) -> u64 {
    (HEADER_WORDS as u64 + row * KERNEL_WORDS as u64) * WORD_BYTES
}

pub fn read(file: &File) -> io::Result<GpuTrace> {
    let [started, finished, obstacle, status, dropped, untimed_launches, copies, copied_bytes, copy_time, rest @ ..] =
        words::<HEADER_WORDS>(file, 0)?;
    let [uses_managed_memory, sees_unified_memory, migrations @ .., kernel_count, _name_bytes] = rest;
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
    Ok(GpuTrace {
        kernels: kernels(file, kernel_count)?,
        untimed_launches,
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

/// Each process has rows of its own, and overloads have one name once they are demangled, so rows are summed by name.
fn kernels(file: &File, count: u64) -> io::Result<Vec<TracedKernel>> {
    let mut by_name = BTreeMap::<Option<String>, TracedKernel>::new();
    for row in 0..=count.min(KERNEL_ROWS - 1) {
        let [launches, launches_by_graphs, time, shared, debug, first_launch, name_offset, name_length] =
            words::<KERNEL_WORDS>(file, row_offset(row))?;
        let mut symbol = vec![0; name_length.min(NAME_LIMIT as u64) as usize];
        let is_named =
            !symbol.is_empty() && file.read_exact_at(&mut symbol, NAMES_OFFSET.saturating_add(name_offset)).is_ok();
        let mut name = is_named.then(|| demangle(&String::from_utf8_lossy(&symbol)));
        name.iter_mut().for_each(cut_name);
        by_name.entry(name).or_default().add(&TracedKernel {
            name: None,
            launches,
            launches_by_graphs,
            time: Nanos(time),
            uses_shared_memory: shared != 0,
            is_debug_build: debug != 0,
            first_launch: NonZeroU64::new(first_launch),
        });
    }
    let mut others = by_name.remove(&None).unwrap_or_default();
    let mut kernels: Vec<_> = by_name.into_iter().map(|(name, sums)| TracedKernel { name, ..sums }).collect();
    kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.time));
    kernels.drain(KERNEL_LIMIT.min(kernels.len())..).for_each(|kernel| others.add(&kernel));
    // One kernel with -G among them does not make the others such kernels.
    kernels.push(TracedKernel { is_debug_build: false, ..others });
    kernels.retain(|kernel| kernel.launches > 0);
    Ok(kernels)
}

fn words<const COUNT: usize>(file: &File, offset: u64) -> io::Result<[u64; COUNT]> {
    let mut bytes = [[0; WORD_BYTES as usize]; COUNT];
    file.read_exact_at(bytes.as_flattened_mut(), offset)?;
    Ok(bytes.map(u64::from_ne_bytes))
}
