//! Turns a recording back into records, so that one that was changed can be saved.

use super::{DebuggerSessionLog, FrameFunctionNames, FrameId, ModuleId, ProcessId, Record, Recording, Run, ThreadId};

impl Recording {
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let Self { identity, probes, modules, frames, stacks, runs, damage: _, unknown_records: _ } = self;
        let modules = modules.iter().enumerate().flat_map(|(index, module)| {
            let debug = module.has_device_debug_code.then(|| Record::DeviceDebug(ModuleId::from_index(index)));
            let symbol_index = module.has_symbol_index.then(|| Record::SymbolIndex(ModuleId::from_index(index)));
            let nvcc = module.nvcc_version.map(|version| Record::Nvcc(ModuleId::from_index(index), version));
            [Record::Module(module.clone())].into_iter().chain(debug).chain(symbol_index).chain(nvcc)
        });
        let frames = frames.iter().enumerate().flat_map(|(index, frame)| {
            let is_named = frame.naming != FrameFunctionNames::default();
            let names = is_named.then(|| Record::Names(FrameId::from_index(index), frame.naming.clone()));
            [Record::Frame(frame.clone())].into_iter().chain(names)
        });
        (identity.iter().cloned().map(Record::Identity))
            .chain(probes.iter().map(|(&probe, reply)| Record::Probe(probe, reply.clone())))
            .chain(modules)
            .chain(frames)
            .chain(stacks.iter().cloned().map(Record::Stack))
            .chain(runs.iter().filter(|run| run.start.is_warm_up).flat_map(records_of))
            .chain(runs.iter().filter(|run| !run.start.is_warm_up).flat_map(records_of))
    }
}

fn records_of(run: &Run) -> impl Iterator<Item = Record> {
    let Run {
        start,
        processes,
        python,
        threads,
        ticks,
        interval_changes,
        stack_captures,
        obstacles,
        stop_hazards,
        debugger_version,
        answers,
        progress_marks,
        gpus,
        gpu_busy_times,
        gpu_trace,
        session:
            DebuggerSessionLog {
                commands,
                breakpoints,
                stop_signals,
                refused_commands,
                device_exception_place,
                announced,
                first_missed_command,
            },
        stop,
        end,
    } = run;
    let processes = processes.iter().cloned().enumerate();
    let threads = threads.iter().cloned().enumerate();
    std::iter::once(Record::Run(start.clone()))
        .chain(processes.map(|(index, process)| Record::Process(ProcessId::from_index(index), process)))
        .chain(python.iter().map(|(&id, python)| Record::Python(id, python.clone())))
        .chain(threads.map(|(index, thread)| Record::Thread(ThreadId::from_index(index), thread)))
        .chain(obstacles.iter().copied().map(Record::Obstacle))
        .chain(stop_hazards.iter().copied().map(Record::StopHazard))
        .chain(debugger_version.iter().cloned().map(Record::DebuggerVersion))
        .chain(answers.iter().map(|(&query, text)| Record::Answer(query, text.clone())))
        .chain(stack_captures.iter().copied().map(Record::Catch))
        .chain(interval_changes.iter().copied().map(Record::Interval))
        .chain(ticks.iter().cloned().map(Record::Tick))
        .chain(progress_marks.iter().copied().map(Record::Mark))
        .chain(gpus.iter().cloned().map(Record::Gpu))
        .chain(gpu_busy_times.iter().cloned().map(Record::GpuBusy))
        .chain(gpu_trace.iter().cloned().map(Record::GpuTrace))
        .chain(commands.iter().cloned().map(Record::Command))
        .chain(breakpoints.iter().map(|all| Record::Breakpoints(all.values().cloned().collect())))
        .chain(stop_signals.iter().copied().map(Record::StopSignal))
        .chain(refused_commands.iter().cloned().map(Record::RefusedCommand))
        .chain(device_exception_place.iter().cloned().map(Record::DeviceException))
        .chain((!announced.is_empty()).then(|| Record::Announced(announced.clone())))
        .chain(first_missed_command.map(Record::MissedCommand))
        .chain(stop.iter().cloned().map(Record::Stop))
        .chain(end.iter().cloned().map(Record::End))
}
