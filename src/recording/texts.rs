//! Visits every piece of free text in a recording. The patterns name all fields, so that a new one cannot be forgotten here.

use super::{
    AutomaticRemedy, DebuggerInvocation, DebuggerQuery, DebuggerSessionLog, EarlyEndReason, Frame, FrameFunctionNames,
    Function, FunctionAndLine, GpuProcess, GpuUsageSnapshot, MachineFactText, Module, ObservedBreakpoint,
    ObservedCommand, Process, RecordedPythonInfo, Recording, RefusedCommand, Run, RunSetup, Thread,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordedTextKind {
    Path,
    /// The name of a function or a kernel.
    Symbol,
    /// The name of a thread or a process.
    Name,
    /// A word of a command line, a debugger command or a pattern.
    Typed,
    /// A command that the debugger worked on.
    Command,
    /// Text from the debugger that may be all the user's, such as a condition or an error message.
    Expression,
    Answer(DebuggerQuery),
    Other,
}

type TextEditCallback<'a> = &'a mut dyn FnMut(RecordedTextKind, &mut String);

impl Recording {
    pub fn edit_texts(&mut self, edit: TextEditCallback) {
        let Self { identity: _, probes, modules, frames, stacks: _, runs, damage: _, unknown_records: _ } = self;
        for MachineFactText::Text(text) | MachineFactText::Failed(text) in probes.values_mut() {
            edit(RecordedTextKind::Other, text);
        }
        for Module { path, build_id: _, has_device_debug_code: _, nvcc_version: _ } in modules {
            edit(RecordedTextKind::Path, path);
        }
        for Frame { module: _, address: _, start: _, naming: FrameFunctionNames { functions, callee } } in frames {
            for Function { name, source, kernel } in functions.iter_mut().chain(callee) {
                [name].into_iter().chain(kernel).for_each(|name| edit(RecordedTextKind::Symbol, name));
                source.iter_mut().for_each(|source| edit(RecordedTextKind::Path, &mut source.file));
            }
        }
        runs.iter_mut().for_each(|run| edit_run(run, edit));
    }
}

fn edit_run(run: &mut Run, edit: TextEditCallback) {
    let Run {
        start,
        processes,
        python,
        threads,
        ticks: _,
        interval_changes: _,
        stack_captures: _,
        obstacles: _,
        stop_hazards: _,
        debugger_version,
        answers,
        progress_marks: _,
        gpus,
        gpu_busy_times: _,
        gpu_trace,
        session,
        end,
    } = run;
    let RunSetup {
        command,
        under,
        attached_to: _,
        rank: _,
        sampler: _,
        perf_limit: _,
        interval: _,
        delay: _,
        progress,
        trial,
        is_warm_up: _,
        file_arguments: _,
        program_checksum: _,
        restrictions: _,
    } = start;
    command.iter_mut().chain(progress).for_each(|text| edit(RecordedTextKind::Typed, text));
    if let Some(DebuggerInvocation { name, commands }) = under {
        edit(RecordedTextKind::Path, name);
        commands.iter_mut().for_each(|text| edit(RecordedTextKind::Typed, text));
    }
    if let Some(AutomaticRemedy { commands, environment }) = trial {
        let values = environment.iter_mut().map(|(_, value)| value);
        commands.iter_mut().chain(values).for_each(|text| edit(RecordedTextKind::Other, text));
    }
    for Process {
        pid: _,
        origin: _,
        executable,
        role: _,
        traced: _,
        is_sanitized: _,
        environment,
        blocks_launches: _,
    } in processes
    {
        edit(RecordedTextKind::Path, executable);
        environment.values_mut().for_each(|value| edit(RecordedTextKind::Other, value));
    }
    for RecordedPythonInfo { version, has_frames: _, script, module } in python.values_mut() {
        edit(RecordedTextKind::Other, version);
        script.iter_mut().chain(module).for_each(|name| edit(RecordedTextKind::Path, name));
    }
    for Thread { process: _, tid: _, name } in threads {
        edit(RecordedTextKind::Name, name);
    }
    debugger_version.iter_mut().for_each(|text| edit(RecordedTextKind::Other, text));
    answers.iter_mut().for_each(|(&query, text)| edit(RecordedTextKind::Answer(query), text));
    for GpuUsageSnapshot { index: _, name, drives_display: _, has_program: _, others, is_seen_from_container: _ } in
        gpus
    {
        edit(RecordedTextKind::Other, name);
        others
            .iter_mut()
            .filter_map(|GpuProcess { pid: _, name }| name.as_mut())
            .for_each(|name| edit(RecordedTextKind::Name, name));
    }
    let kernels = gpu_trace.iter_mut().flat_map(|trace| &mut trace.kernels);
    kernels.filter_map(|kernel| kernel.name.as_mut()).for_each(|name| edit(RecordedTextKind::Symbol, name));
    edit_session(session, edit);
    if let Some(EarlyEndReason::DeviceException(name)) = end.as_mut().and_then(|end| end.cut.as_mut()) {
        edit(RecordedTextKind::Other, name);
    }
}

fn edit_session(session: &mut DebuggerSessionLog, edit: TextEditCallback) {
    let DebuggerSessionLog { commands, breakpoints, stop_signals: _, refused_commands, device_exception_place } =
        session;
    let mut all_places: Vec<_> = device_exception_place.iter_mut().collect();
    for ObservedCommand { serial: _, text, nested, place } in commands.iter_mut().flat_map(|change| &mut change.command)
    {
        [text].into_iter().chain(nested).for_each(|text| edit(RecordedTextKind::Command, text));
        all_places.extend(place);
    }
    for breakpoint in breakpoints.iter_mut().flat_map(|all| all.values_mut()) {
        let ObservedBreakpoint {
            number: _,
            kind: _,
            target,
            condition,
            had_ignore_count: _,
            first_hit_after_ignoring: _,
            hits: _,
            places,
            enabled_from: _,
            enabled_until: _,
        } = breakpoint;
        target.iter_mut().chain(condition).for_each(|text| edit(RecordedTextKind::Expression, text));
        all_places.extend(places);
    }
    for RefusedCommand { command, message } in refused_commands {
        edit(RecordedTextKind::Command, command);
        edit(RecordedTextKind::Expression, message);
    }
    for FunctionAndLine { function, source } in all_places {
        function.iter_mut().for_each(|name| edit(RecordedTextKind::Symbol, name));
        source.iter_mut().for_each(|source| edit(RecordedTextKind::Path, &mut source.file));
    }
}
