//! The CUDA calls other than launches that a reproducer can make.

use crate::analysis::diagnose::BackendCallKind;

pub struct BackendCall {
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

impl BackendCallKind {
    pub(super) fn call(self) -> BackendCall {
        match self {
            Self::Copy => BackendCall {
                events: "copies from one device buffer to another",
                statement: "cudaMemcpyAsync(cells, cells + 256, 1024, cudaMemcpyDeviceToDevice);",
                cost: BackendCallCost::Wait,
            },
            Self::Memset => BackendCall {
                events: "calls of cudaMemset",
                // A memset of a kilobyte does not wait for the backend.
                statement: "cudaMemset(cells, 0, 16384);",
                cost: BackendCallCost::Wait,
            },
            Self::NewStream => BackendCall {
                events: "new streams",
                statement: "cudaStream_t stream;\n    cudaStreamCreate(&stream);\n    cudaStreamDestroy(stream);",
                cost: BackendCallCost::Work { calls: 800_000 },
            },
            Self::FunctionAttributes => BackendCall {
                events: "calls of cudaFuncGetAttributes",
                statement: "cudaFuncAttributes attributes;\n    cudaFuncGetAttributes(&attributes, empty);",
                cost: BackendCallCost::Work { calls: 1_000_000 },
            },
            Self::Occupancy => BackendCall {
                events: "queries of a kernel's occupancy",
                statement: "int blocks;\n    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, empty, 32, 0);",
                cost: BackendCallCost::Work { calls: 2_000_000 },
            },
            Self::CurrentDevice => BackendCall {
                events: "calls of cudaGetDevice",
                statement: "int device;\n    cudaGetDevice(&device);",
                cost: BackendCallCost::Work { calls: 2_000_000 },
            },
        }
    }
}
