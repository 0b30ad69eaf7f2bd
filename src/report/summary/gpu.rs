//! The summary of what the GPUs did in the traced run.

use crate::analysis::Analysis;
use crate::report::gpu::totals;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct GpuSummary<'a> {
    /// False if some or all of the work is missing. The note gpu-trace says why.
    complete: bool,
    /// How long the host waited for the GPU in that run.
    #[schemars(range(min = 0))]
    host_wait_s: f64,
    /// The kernel with the most time is first.
    pub kernels: Vec<KernelOnGpu<'a>>,
    /// Copies and memsets.
    copies: CopiesOnGpu,
    /// Null if the program allocated no managed memory, or CUPTI cannot count its migrations.
    unified_memory: Option<UnifiedMemorySummary>,
    /// The sentences above the table of kernels.
    #[serde(skip)]
    pub totals: String,
}

#[derive(Serialize, JsonSchema)]
pub struct KernelOnGpu<'a> {
    /// Null for the sum of all kernels after the first 2,000.
    name: Option<&'a str>,
    pub short_name: Option<&'a str>,
    #[schemars(range(min = 1))]
    pub launches: u64,
    #[schemars(range(min = 0))]
    pub gpu_s: f64,
    /// It was built with -G.
    pub device_debug: bool,
    /// It uses shared memory.
    shared_memory: bool,
}

#[derive(Serialize, JsonSchema)]
struct CopiesOnGpu {
    count: u64,
    bytes: u64,
    #[schemars(range(min = 0))]
    gpu_s: f64,
}

#[derive(Serialize, JsonSchema)]
struct UnifiedMemorySummary {
    gpu_fault_groups: u64,
    cpu_faults: u64,
    /// The time in which at least one fault of the GPU was being served.
    #[schemars(range(min = 0))]
    fault_s: f64,
    bytes_to_gpu: u64,
    bytes_to_host: u64,
    bytes_between_gpus: u64,
    thrashings: u64,
}

impl<'a> GpuSummary<'a> {
    pub(super) fn of(analysis: &'a Analysis<'a>) -> Option<Self> {
        let work = analysis.gpu?;
        let kernels = work.trace.kernels.iter().map(|kernel| {
            let name = kernel.name.as_ref().map(|name| analysis.stacks.kernel_name(name));
            KernelOnGpu {
                name: name.map(|name| &*name.full),
                short_name: name.map(|name| &*name.short),
                launches: kernel.launches,
                gpu_s: kernel.time.seconds(),
                device_debug: kernel.is_debug_build,
                shared_memory: kernel.uses_shared_memory,
            }
        });
        let unified_memory = work.trace.migrations().map(|counted| UnifiedMemorySummary {
            gpu_fault_groups: counted.gpu_fault_groups,
            cpu_faults: counted.cpu_faults,
            fault_s: counted.fault_time.seconds(),
            bytes_to_gpu: counted.bytes_to_gpu,
            bytes_to_host: counted.bytes_to_host,
            bytes_between_gpus: counted.bytes_between_gpus,
            thrashings: counted.thrashings,
        });
        let title = match (work.is_from_warm_up, work.did_other_work) {
            (true, true) => "On the GPU, in the warm-up run, which did other work than the later runs",
            (true, false) => "On the GPU, in the warm-up run",
            (false, _) => "On the GPU",
        };
        let extent = if work.trace.gap.is_some() { ", as far as it was traced" } else { "" };
        let copies = work.trace.copies;
        Some(Self {
            complete: work.trace.gap.is_none() && work.trace.records_without_times() == 0,
            host_wait_s: work.host_waits,
            kernels: kernels.collect(),
            copies: CopiesOnGpu { count: copies.count, bytes: copies.bytes, gpu_s: copies.time.seconds() },
            unified_memory,
            totals: format!("{title}{extent}: {}", totals(&work)),
        })
    }
}
