//! The CUDA calls other than launches that a reproducer can make.

use crate::analysis::diagnose::Finding;
use crate::analysis::ranked;
use crate::analysis::stacks::ClassifiedStacks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BackendCall {
    /// It stands for the calls whose names have one of these parts.
    name_parts: &'static [&'static str],
    pub events: &'static str,
    pub statement: &'static str,
    pub cost: BackendCallCost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendCallCost {
    /// The call waits for the debugger's helper process, as a launch does.
    Wait,
    /// The backend only works in the calling thread, so the program's calls cannot be counted.
    Work {
        /// So many calls spend enough time in the backend to be a finding, and take a few seconds in all.
        calls: u32,
    },
}

/// `cudaMalloc` is not among them. The debugger adds under a tenth to it, so its reproducer would show no finding.
const BACKEND_CALLS: [BackendCall; 6] = [
    BackendCall {
        name_parts: &["memcpy"],
        events: "copies from one device buffer to another",
        statement: "cudaMemcpyAsync(cells, cells + 256, 1024, cudaMemcpyDeviceToDevice);",
        cost: BackendCallCost::Wait,
    },
    BackendCall {
        name_parts: &["memset"],
        events: "calls of cudaMemset",
        // A memset of a kilobyte does not wait for the backend.
        statement: "cudaMemset(cells, 0, 16384);",
        cost: BackendCallCost::Wait,
    },
    BackendCall {
        name_parts: &["streamcreate", "streamdestroy"],
        events: "new streams",
        statement: "cudaStream_t stream;\n    cudaStreamCreate(&stream);\n    cudaStreamDestroy(stream);",
        cost: BackendCallCost::Work { calls: 800_000 },
    },
    BackendCall {
        name_parts: &["funcgetattribute"],
        events: "calls of cudaFuncGetAttributes",
        statement: "cudaFuncAttributes attributes;\n    cudaFuncGetAttributes(&attributes, empty);",
        cost: BackendCallCost::Work { calls: 1_000_000 },
    },
    BackendCall {
        name_parts: &["occupancy"],
        events: "queries of a kernel's occupancy",
        statement: "int blocks;\n    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, empty, 32, 0);",
        cost: BackendCallCost::Work { calls: 2_000_000 },
    },
    BackendCall {
        name_parts: &["getdevice"],
        events: "calls of cudaGetDevice",
        statement: "int device;\n    cudaGetDevice(&device);",
        cost: BackendCallCost::Work { calls: 2_000_000 },
    },
];

impl BackendCall {
    /// The call with the most time among those that a reproducer can make.
    pub fn of(finding: &Finding, stacks: &ClassifiedStacks) -> Option<Self> {
        let calls = finding.entries.iter().filter_map(|entry| Some((stacks.get(entry.stack?).api?, entry.seconds)));
        let is_like = |name: &str, call: &Self| call.name_parts.iter().any(|part| name.to_lowercase().contains(part));
        ranked(calls).into_iter().find_map(|(name, _)| BACKEND_CALLS.into_iter().find(|call| is_like(name, call)))
    }
}
