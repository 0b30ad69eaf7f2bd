//! The structures and enums of `c/agent.h`, which describes their fields. They serve only for their offsets.

pub(super) const REQUEST_SLOTS: usize = 1024;
pub(super) const COUNT_SLOTS: usize = 512;
pub(super) const FILTER_STATES: usize = 2048;
/// This is added to the form of a launch call.
pub const WITH_STREAM_PER_THREAD: i32 = 4;
pub const BREAKPOINT_SLOTS: usize = 64;
pub(super) const NO_LIMIT: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub enum Event {
    SystemCallBegins = 1,
    ChildStarts,
    LibrariesChange,
    VariableIsRead,
    TerminalIsTested,
    WriteIsCalled,
    ModuleIsUnloaded,
    KernelIsLaunched,
    GraphIsInstantiated,
    GpuWorkEnds = 11,
    ExitIsCalled,
    JobIsAborted,
    GoPanicIsFatal,
    CallIsOverLimit,
    StubIsOverLimit,
    PlaceIsPassed,
    DebuggerHasLeft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Question {
    AboutToExecute,
    ExecutionFailed,
    NewLibraries,
    IsKernelCounted,
    LimitReached,
    IsLineAwaited,
    LineWritten,
    Crashed,
    DeviceException,
    MayFilterKill,
    GraphIsUncounted,
    AboutToFail,
    HeldAtLaunch,
    BreakpointIsHit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The agent goes on as it would without dbgprof.
    None,
    No,
    Yes,
}

impl From<bool> for Answer {
    fn from(is_yes: bool) -> Self {
        if is_yes { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Calls,
    /// Launches as the host's side of a kernel sees them.
    StubLaunches,
    DriverLaunches,
}

impl Counter {
    pub(super) const ALL: [Self; 3] = [Self::Calls, Self::StubLaunches, Self::DriverLaunches];
}

pub(super) enum RequestState {
    Free = 0,
    Asked = 2,
    Answered,
}

#[repr(C)]
pub(super) struct RequestLayout {
    pub state: u32,
    pub question: u32,
    pub thread: u64,
    pub shares_pid_namespace: u64,
    pub registers: u64,
    pub signal_mask: u64,
    pub values: [u64; 3],
    pub answer: u64,
}

#[repr(C)]
pub(super) struct CountsLayout {
    pub events: [u64; 3],
    pub limits: [u64; 3],
    owner_and_padding: [u64; 2],
}

#[repr(C)]
pub(super) struct SharedLayout {
    mutex: [u64; 8],
    pub is_armed: u64,
    pub is_counting: u64,
    pub awaits_line: u64,
    pub has_progressed: u64,
    padding: [u64; 4],
    pub open_requests: u64,
    pub used_count_slots: u64,
    pub highest_events: [u64; 3],
    more_padding: [u64; 3],
    pub counts: [CountsLayout; COUNT_SLOTS],
    pub requests: [RequestLayout; REQUEST_SLOTS],
    pub filter_accepts: [u8; FILTER_STATES],
    pub filter: [[u16; 256]; FILTER_STATES],
}

/// The words of `struct process`, in order.
#[derive(Clone, Copy, Debug)]
pub enum ProcessField {
    Counts,
    HasThreads,
    Shared,
    Dbgprof,
    HookList = 5,
    HasForked,
    CatchesCrashes,
    HidesQuitKey,
    CountsKernels,
    LoaderState,
    CatchesDeviceExceptions,
    IsDriverToldToWait,
    WantsLines,
    StandardOutput,
    StandardError,
    LockStream,
    FlushStream,
    UnlockStream,
    PythonIsInitialized,
    PythonThreadState,
    NameOfFunction,
    NameOfKernel,
    IsCapturing,
    NodesOfGraph,
    TypeOfNode,
    KernelOfNode,
    GraphOfNode,
    LoadLibrary,
    KernelOfLibrary,
    LaunchKernel,
    QueryStream,
    HasBlockingLaunches,
    HasDeviceException,
    MissesProbes,
    ProbingThread,
    ProbingRegisters,
    ReplacedSlot,
    ReplacedReturnAddress,
    ReachedSymbol = 40,
    ReachedStream,
    ReachedAfterFirst,
    LastSymbol,
    Launches,
    LaunchesOfLastKernel,
    LastLaunchStack,
    LastLaunchHook,
    UsesGraphs,
    MissesLaunches,
    IsPaused,
    MustResume,
    IsFastRunning,
    Search,
    ReachedDecision,
    SkippedStack,
    /// One word for each breakpoint.
    HitsToIgnore,
    WatchesProgress = Self::HitsToIgnore as isize + BREAKPOINT_SLOTS as isize,
}
