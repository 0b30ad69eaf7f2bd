//! The sentences about the GPU's side.

use super::words::{bytes, count, counted, list, percent, seconds, short_time};
use crate::analysis::gpu::{GpuSharing, GpuWork, LostTimeUncertainty, OtherGpuUsers, TimeLostToOtherProcesses};
use crate::recording::{GpuProcess, GpuTraceGap, PageMigrations, TracedManagedMemory};

const NAMED_PROCESS_LIMIT: usize = 4;

/// What the GPU did in the traced run, and how much of the host's waiting that explains.
pub fn totals(work: &GpuWork) -> String {
    let (kernels, copies) = (work.trace.sum_of_kernels(|_| true), work.trace.copies);
    if kernels.launches > 0 && kernels.time.seconds() == 0.0 {
        return format!("CUPTI gave no times for its {}.", counted(kernels.launches, "launch", "launches"));
    }
    let copied = match copies.count {
        0 => String::new(),
        _ => format!(
            ", and {} of {} took {}",
            counted(copies.count, "copy", "copies"),
            bytes(copies.bytes),
            short_time(copies.time.seconds())
        ),
    };
    let managed = match work.trace.managed_memory {
        TracedManagedMemory::NotAllocated => String::new(),
        TracedManagedMemory::NotCounted => " CUPTI cannot count the migrations of managed memory here.".into(),
        TracedManagedMemory::Counted(counted) => format!(" {}", migrations(counted)),
    };
    format!(
        "{} took {}{copied}. The host waited {} for the GPU.{managed}",
        counted(kernels.launches, "launch", "launches"),
        short_time(kernels.time.seconds()),
        seconds(work.host_waits)
    )
}

pub fn migrations(counted: PageMigrations) -> String {
    let PageMigrations {
        gpu_fault_groups,
        cpu_faults,
        bytes_to_gpu,
        bytes_to_host,
        bytes_between_gpus,
        thrashings,
        ..
    } = counted;
    let moved = [
        Some(format!("{} to the GPU", bytes(bytes_to_gpu))),
        Some(format!("{} to the host", bytes(bytes_to_host))),
        (bytes_between_gpus > 0).then(|| format!("{} between GPUs", bytes(bytes_between_gpus))),
    ];
    let thrashing = match thrashings {
        0 => String::new(),
        _ => format!(" The driver reported thrashing {}.", self::counted(thrashings, "time", "times")),
    };
    format!(
        "Managed memory had {} on the GPU and {} on the CPU, and moved {}.{thrashing}",
        self::counted(gpu_fault_groups, "group of faults", "groups of faults"),
        self::counted(cpu_faults, "fault", "faults"),
        list(&moved.into_iter().flatten().collect::<Vec<_>>())
    )
}

pub fn trace_gap(gap: &GpuTraceGap) -> String {
    let unseen = |reason: &str| format!("Kernel times were not measured: {reason}.");
    match gap {
        GpuTraceGap::NoGpu => unseen("this machine has no NVIDIA GPU"),
        GpuTraceGap::CudaNotStarted => unseen("CUDA never started with dbgprof's tracer"),
        GpuTraceGap::InjectionInUse => unseen("CUDA_INJECTION64_PATH is already set"),
        GpuTraceGap::NoCupti => unseen("no CUPTI was found (set CUDA_HOME)"),
        GpuTraceGap::CuptiRefused(status) => unseen(&format!("CUPTI failed with error {status}")),
        GpuTraceGap::CannotWatchCupti => unseen("CUPTI's code cannot be patched here (on Arm, give --gpu-trace)"),
        GpuTraceGap::OtherProfiler => {
            "Kernel times were not measured once the program's own profiler had CUPTI.".into()
        }
        GpuTraceGap::Unfinished => "The last kernels may be missing: a process ended without its exit handlers.".into(),
        GpuTraceGap::DroppedRecords(dropped) => {
            format!("Kernel times are too low: CUPTI dropped {} records.", count(*dropped))
        }
    }
}

pub fn records_without_times(records: u64) -> String {
    format!("GPU times are too low: CUPTI gave no times for {}.", counted(records, "record", "records"))
}

pub fn lost_time(lost: &TimeLostToOtherProcesses) -> String {
    let who = if lost.processes.is_empty() {
        "processes that the container hides".into()
    } else {
        process_names(&lost.processes)
    };
    let (when, doubt) = match lost.uncertainty {
        LostTimeUncertainty::Small => ("", String::new()),
        LostTimeUncertainty::FewSamples(error) => {
            ("", format!(" The driver takes few samples, so that can be off by {} or more.", seconds(error)))
        }
        LostTimeUncertainty::LowerBound => (
            " just before the run",
            " The loss may be larger, since their turns inside a kernel count as its time.".into(),
        ),
    };
    format!(
        "GPU {} ran kernels of {who} for {} of the time{when}. The host waited {}, and the program's own work needs {}.{doubt}",
        lost.gpu,
        percent(lost.others_share),
        seconds(lost.host_waits),
        seconds(lost.own_work)
    )
}

pub fn sharing(GpuSharing { others, display_gpu }: &GpuSharing, is_traced: bool) -> String {
    let others = others.as_ref().map(|others| match others {
        OtherGpuUsers::Listed { gpu, processes } => {
            let (names, advice) =
                (process_names(processes), if is_traced { "" } else { " --gpu-trace measures that." });
            format!("GPU {gpu} was shared with {names}, which can lengthen every wait for it.{advice}")
        }
        OtherGpuUsers::HiddenByContainer { listed_processes } => {
            let listed = match listed_processes {
                2.. => format!(" (it lists {listed_processes} processes, the program's own among them)"),
                _ => String::new(),
            };
            format!("The container hides who else is on the GPU{listed}; run nvidia-smi on the host.")
        }
    });
    let display = display_gpu.map(|gpu| format!("GPU {gpu} drives a display, which long kernels freeze."));
    others.into_iter().chain(display).collect::<Vec<_>>().join(" ")
}

fn process_names(processes: &[GpuProcess]) -> String {
    let name = |GpuProcess { pid, name }: &GpuProcess| {
        format!("{} (pid {pid})", name.as_deref().unwrap_or("a hidden process"))
    };
    let mut names: Vec<_> = processes.iter().take(NAMED_PROCESS_LIMIT).map(name).collect();
    if processes.len() > NAMED_PROCESS_LIMIT {
        names.push(format!("{} more", processes.len() - NAMED_PROCESS_LIMIT));
    }
    list(&names)
}
