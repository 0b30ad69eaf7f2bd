//! The event that a ticket's reproducer repeats in order to cause a finding. It holds no text from a recording. `ticket/` has the
//! code for each.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReproducerEvent {
    Launch,
    BackendCall(BackendCallKind),
    DeviceBreakpoint(BreakpointFilter),
    /// One `next` over a line of the host with a loop, or with calls, or over a line of a kernel.
    HostStep,
    HostStepOverCalls,
    DeviceStep,
    FailingFree,
    FailingPeerAccess,
    Breakpoint,
    HardwareWatchpoint,
    SoftwareWatchpoint,
    /// A system call that a catchpoint names. The debugger stops for the others too, and that costs less than half as much.
    Syscall,
    UncaughtSyscall,
    Exception,
    Signal,
    Thread,
    Fork,
    Library,
}

/// What lets the program go on from a breakpoint. In a kernel a condition costs a third more than a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BreakpointFilter {
    Condition,
    IgnoreCount,
}

/// `cudaMalloc` is not among them. The debugger adds under a tenth to it, so its reproducer would show no finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendCallKind {
    Copy,
    Memset,
    NewStream,
    FunctionAttributes,
    Occupancy,
    CurrentDevice,
}

impl BackendCallKind {
    /// The kind that stands for the CUDA call with this name.
    pub(super) fn of(call: &str) -> Option<Self> {
        let parts_of_names = [
            ("memcpy", Self::Copy),
            ("memset", Self::Memset),
            ("streamcreate", Self::NewStream),
            ("streamdestroy", Self::NewStream),
            ("funcgetattribute", Self::FunctionAttributes),
            ("occupancy", Self::Occupancy),
            ("getdevice", Self::CurrentDevice),
        ];
        let call = call.to_lowercase();
        parts_of_names.into_iter().find(|(part, _)| call.contains(part)).map(|(_, kind)| kind)
    }
}
