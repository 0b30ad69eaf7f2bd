//! What a recording keeps of the GPU's side: the sums of CUPTI's records, and what NVML says of other processes.

use super::{Micros, Nanos, Pid};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU64;

/// The most kernels that a trace names. Those with the least time are summed.
pub const KERNEL_LIMIT: usize = 2000;

/// What the GPUs did for all processes of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuTrace {
    /// The longest in all first.
    pub kernels: Vec<TracedKernel>,
    /// CUPTI gave no times for this many launches. It does that after a device fault, and when device memory is short.
    #[serde(default)]
    pub untimed_launches: u64,
    #[serde(default)]
    pub untimed_copies: u64,
    /// These were of a kind that the tracer does not know, or CUPTI could not decode them.
    #[serde(default)]
    pub unread_records: u64,
    pub copies: TracedCopies,
    pub managed_memory: TracedManagedMemory,
    /// `None` if all records were delivered.
    pub gap: Option<GpuTraceGap>,
    /// Older recordings lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeline: Option<GpuTimeline>,
}

/// Which kernel ran at evenly spaced moments. Of kernels that ran side by side it names one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuTimeline {
    /// The first moment, counted from the start of the run.
    pub start: Micros,
    pub step: Micros,
    /// For each moment, one more than an index into [`GpuTrace::kernels`], or zero if no kernel with a name ran.
    pub kernels: Vec<u16>,
}

impl GpuTimeline {
    /// The index of the kernel that ran at the moment nearest to `at`.
    pub fn kernel_at(&self, at: Micros) -> Option<usize> {
        let since_start = at.0.saturating_add(self.step.0 / 2).checked_sub(self.start.0)?;
        let moment = usize::try_from(since_start.checked_div(self.step.0)?).ok()?;
        usize::from(*self.kernels.get(moment)?).checked_sub(1)
    }
}

/// All launches of the kernels with one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TracedKernel {
    /// `None` for the sum of the kernels beyond the limit on their number.
    pub name: Option<String>,
    pub launches: u64,
    /// How many of the launches were nodes of a CUDA graph.
    pub launches_by_graphs: u64,
    /// It includes the time for which a kernel stood at a page fault or gave way to another process.
    pub time: Nanos,
    pub uses_shared_memory: bool,
    /// It was built with `-G`.
    pub is_debug_build: bool,
    /// The number of its first launch among the launches of all kernels. Of several processes, the latest counts. Older
    /// recordings lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_launch: Option<NonZeroU64>,
}

/// Memsets count as copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TracedCopies {
    pub count: u64,
    pub bytes: u64,
    pub time: Nanos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TracedManagedMemory {
    #[default]
    NotAllocated,
    /// CUPTI has no counters for it on this system.
    NotCounted,
    Counted(PageMigrations),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PageMigrations {
    /// The driver serves the GPU's faults in groups, and CUPTI counts those.
    pub gpu_fault_groups: u64,
    pub cpu_faults: u64,
    /// The time in which at least one fault of the GPU was being served.
    pub fault_time: Nanos,
    pub bytes_to_gpu: u64,
    pub bytes_to_host: u64,
    pub bytes_between_gpus: u64,
    /// How often the driver found a region moving back and forth.
    pub thrashings: u64,
}

/// Why a trace lacks some or all of the GPU's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GpuTraceGap {
    NoGpu,
    /// No driver loaded the tracer.
    CudaNotStarted,
    /// The user has given the driver another library to load.
    InjectionInUse,
    NoCupti,
    OtherProfiler,
    /// The number is CUPTI's status.
    CuptiRefused(u64),
    /// The tracer could not have made way for a profiler of the program's own.
    CannotWatchCupti,
    /// A process ended without running its exit handlers, which deliver the last records.
    Unfinished,
    DroppedRecords(u64),
}

/// How busy one GPU was, by NVML's own samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuBusyTimes {
    /// The same number as [`GpuUsageSnapshot::index`].
    pub gpu: u32,
    /// The percentage of time in which kernels ran just before the recording began.
    pub percent_before: Option<u32>,
    /// The time that NVML's samples of each process cover.
    pub observed: Micros,
    /// The time for which the program's kernels ran. `None` if NVML does not tell it apart from that of the others.
    pub program: Option<Micros>,
    /// The time for which the kernels of other processes ran while the program was on the GPU.
    pub others: Vec<(Pid, Micros)>,
}

/// What NVML reported about one GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuUsageSnapshot {
    pub index: u32,
    pub name: String,
    pub drives_display: bool,
    /// A process of the run was listed on it.
    pub has_program: bool,
    pub others: Vec<GpuProcess>,
    /// The program uses this GPU from a container, and NVML gives the host's process ids or none. Unless `has_program`
    /// is set, `others` can then hold the program's own processes.
    pub is_seen_from_container: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GpuProcess {
    pub pid: Pid,
    pub name: Option<String>,
}

impl TracedKernel {
    pub fn add(&mut self, other: &Self) {
        self.launches = self.launches.saturating_add(other.launches);
        self.launches_by_graphs = self.launches_by_graphs.saturating_add(other.launches_by_graphs);
        self.time = Nanos(self.time.0.saturating_add(other.time.0));
        self.uses_shared_memory |= other.uses_shared_memory;
        self.is_debug_build |= other.is_debug_build;
        self.first_launch = self.first_launch.max(other.first_launch);
    }
}

impl GpuTrace {
    pub fn sum_of_kernels(&self, fits: impl Fn(&TracedKernel) -> bool) -> TracedKernel {
        let mut sum = TracedKernel::default();
        self.kernels.iter().filter(|kernel| fits(kernel)).for_each(|kernel| sum.add(kernel));
        sum
    }

    /// The records that were delivered, but add no time to the sums.
    pub fn records_without_times(&self) -> u64 {
        self.untimed_launches.saturating_add(self.untimed_copies).saturating_add(self.unread_records)
    }

    pub fn has_untimed_launches(&self) -> bool {
        self.untimed_launches > 0 || self.kernels.iter().any(|kernel| kernel.time == Nanos(0))
    }

    pub fn migrations(&self) -> Option<PageMigrations> {
        if let TracedManagedMemory::Counted(migrations) = self.managed_memory { Some(migrations) } else { None }
    }
}
