//! Makes recordings by hand, for testing the analysis without a process.

use super::{
    DebuggerInvocation, EarlyEndReason, ElfAddress, Frame, FrameFunctionNames, FrameId, Function, Micros, Module,
    ModuleId, ObservedStopKind, Pid, Process, ProcessId, ProcessRole, ProgramExit, ProgressCountAtTime, Record,
    Recording, Run, RunEnd, RunSetup, RunningStackAttempt, Sample, SamplerKind, SourceLocation, Stack, StackEndReason,
    StackId, Thread, ThreadCounterDeltas, ThreadId, ThreadState, Tick, Tid,
};

const INTERVAL: Micros = Micros(5_000);

pub struct TestRecordingBuilder {
    records: Vec<Record>,
    recording: Recording,
    now: Micros,
    /// The trap that samples of held threads get.
    pub trap: Option<ObservedStopKind>,
}

impl TestRecordingBuilder {
    pub fn native() -> Self {
        let mut builder = Self { records: Vec::new(), recording: Recording::default(), now: Micros(0), trap: None };
        builder.begin(false);
        builder
    }

    pub fn debugged() -> Self {
        let mut builder = Self { records: Vec::new(), recording: Recording::default(), now: Micros(0), trap: None };
        builder.begin(true);
        builder
    }

    /// Ends the run and begins a debugged one.
    pub fn then_debugged(&mut self) {
        self.end(None);
        self.begin(true);
    }

    pub fn then_native(&mut self) {
        self.end(None);
        self.begin(false);
    }

    /// Notes a unit of progress.
    pub fn mark(&mut self) {
        self.add(Record::Mark(ProgressCountAtTime { at: self.now, units: self.run().progress_marks.len() as u64 + 1 }));
    }

    fn begin(&mut self, traced: bool) {
        self.now = Micros(0);
        let under = traced.then(|| DebuggerInvocation { name: "cuda-gdb".into(), commands: Vec::new() });
        self.add(Record::Run(RunSetup {
            command: vec!["./app".into()],
            under,
            attached_to: None,
            rank: None,
            processor: Default::default(),
            sampler: SamplerKind::Ptrace,
            perf_limit: None,
            interval: INTERVAL,
            delay: Micros(0),
            progress: None,
            trial: None,
            is_warm_up: false,
            file_arguments: Vec::new(),
            program_checksum: None,
            restrictions: Default::default(),
        }));
        let process = Process {
            pid: Pid(100),
            origin: None,
            executable: "/app".into(),
            role: ProcessRole::Ordinary,
            traced,
            is_sanitized: false,
            environment: Default::default(),
            blocks_launches: false,
            last_write: None,
            rank: None,
        };
        self.add(Record::Process(ProcessId(0), process));
    }

    pub fn add(&mut self, record: Record) {
        self.recording.add(record.clone()).unwrap();
        self.records.push(record);
    }

    fn run(&self) -> &Run {
        self.recording.runs.last().unwrap()
    }

    /// Adds a thread to the program. The first is its main thread.
    pub fn thread(&mut self) -> ThreadId {
        let id = ThreadId::from_index(self.run().threads.len());
        self.add(Record::Thread(id, Thread { process: ProcessId(0), tid: Tid(100 + id.0 as i32), name: "app".into() }));
        id
    }

    /// `module:function` words, root first. `module:` is stripped code, `stub=K` the launch stub of kernel K, and
    /// `@N` after a function its line in app.cu. `@FILE#N` names another file, in which `~` is a space. The module `py` makes a
    /// Python frame.
    fn stack(&mut self, text: &str) -> Option<StackId> {
        let frames: Vec<_> = text.split_whitespace().map(|word| self.frame(word)).collect();
        frames.first()?;
        self.add(Record::Stack(Stack { frames, end: StackEndReason::Complete }));
        Some(StackId::from_index(self.recording.stacks.len() - 1))
    }

    fn frame(&mut self, word: &str) -> FrameId {
        let (path, function) = word.split_once(':').unwrap();
        let known = self.recording.modules.iter().position(|module| module.path == path);
        let module = (path != "py").then(|| {
            known.unwrap_or_else(|| {
                self.add(Record::Module(Module {
                    path: path.into(),
                    build_id: None,
                    has_device_debug_code: false,
                    has_symbol_index: false,
                    nvcc_version: None,
                }));
                self.recording.modules.len() - 1
            })
        });
        let id = FrameId::from_index(self.recording.frames.len());
        let start = ElfAddress(0x1000);
        self.add(Record::Frame(Frame {
            module: module.map(ModuleId::from_index),
            address: start,
            start: Some(start),
            naming: FrameFunctionNames::default(),
        }));
        let (name, line) = function.split_once('@').map_or((function, None), |(name, line)| (name, Some(line)));
        if !name.is_empty() {
            let source = line.map(|line| line.split_once('#').unwrap_or(("/src/app.cu", line)));
            let source =
                source.map(|(file, line)| SourceLocation { file: file.replace('~', " "), line: line.parse().unwrap() });
            let kernel = name.strip_prefix("stub=").map(String::from);
            let name = if module.is_some() { name.replace("stub=", "__device_stub__") } else { format!("py::{name}") };
            self.add(Record::Names(
                id,
                FrameFunctionNames { functions: vec![Function { name, source, kernel }], callee: None },
            ));
        }
        id
    }

    /// Lets time pass with these threads in these states. An empty stack is one that was missed.
    pub fn spend(&mut self, seconds: f64, threads: &[(ThreadId, ThreadState, &str)]) {
        self.spend_queued(seconds, 0.0, threads);
    }

    /// Like [`Self::spend`], with the running threads waiting for a CPU for a share of the time.
    pub fn spend_queued(&mut self, seconds: f64, share: f64, threads: &[(ThreadId, ThreadState, &str)]) {
        let stacks: Vec<_> = threads.iter().map(|(_, _, text)| self.stack(text)).collect();
        let queued = Micros((INTERVAL.0 as f64 * share) as u64);
        for _ in 0..(seconds / INTERVAL.seconds()).round() as u32 {
            self.now += INTERVAL;
            let mut samples = Vec::new();
            for (&(thread, state, _), &stack) in threads.iter().zip(&stacks) {
                if state == ThreadState::Running {
                    self.add(Record::Catch(RunningStackAttempt {
                        at: self.now,
                        thread,
                        stack,
                        held: Micros(0),
                        fault: None,
                        was_queued: false,
                    }));
                    samples.push(Sample {
                        thread,
                        state,
                        stack: None,
                        growth: ThreadCounterDeltas { ran: INTERVAL - queued, queued, timeslices: 1, page_faults: 0 },
                        trap: None,
                    });
                } else {
                    samples.push(Sample {
                        thread,
                        state,
                        stack,
                        growth: ThreadCounterDeltas { timeslices: 2, ..ThreadCounterDeltas::default() },
                        trap: self.trap.filter(|_| matches!(state, ThreadState::Held(_))),
                    });
                }
            }
            self.add(Record::Tick(Tick { at: self.now, samples }));
        }
    }

    /// Lets time pass without a tick.
    pub fn pause(&mut self, length: Micros) {
        self.now += length;
    }

    fn end(&mut self, cut: Option<EarlyEndReason>) {
        self.add(Record::End(RunEnd {
            at: self.now,
            exit: Some(ProgramExit::Code(0)),
            cut,
            leaked_signals: 0,
            lost_samples: 0,
            suspended: Micros(0),
            competing_cpu_time: Micros(0),
        }));
    }

    pub fn records(mut self) -> Vec<Record> {
        self.end(None);
        self.records
    }

    pub fn finish(mut self) -> Recording {
        self.end(None);
        self.recording
    }

    pub fn cut_short(mut self) -> Recording {
        self.end(Some(EarlyEndReason::Duration));
        self.recording
    }
}
