//! Visits every piece of free text in a recording. The patterns name all fields, so that a new one cannot be forgotten here.

use super::{
    AutomaticRemedy, DebuggerInvocation, DebuggerQuery, DebuggerSessionLog, DebuggersGpuAnswer, EarlyEndReason, Frame,
    FrameFunctionNames, Function, FunctionAndLine, GpuProcess, GpuTrace, GpuUsageSnapshot, MachineFactText, Module,
    ObservedBreakpoint, ObservedCommand, Process, RecordedLaunch, RecordedPythonInfo, RecordedStop, Recording,
    RefusedCommand, Run, RunSetup, Thread, TracedKernel,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordedTextKind {
    Path,
    /// The name of a function or a kernel.
    Symbol,
    ThreadName,
    /// The name of a process that is not part of the run.
    OtherProcessName,
    /// A word of a command line, or a value of `--ex`.
    Typed,
    /// The pattern of `--progress`.
    Pattern,
    /// A command that the debugger worked on.
    Command,
    /// What a breakpoint or a watchpoint was set on, as the user gave it.
    Location,
    Condition,
    /// An error message of the debugger.
    Message,
    /// A command or an option that dbgprof tried as a remedy.
    Remedy,
    VariableName,
    VariableValue,
    Answer(DebuggerQuery),
    /// What a tool said of itself or of the machine.
    ToolOutput,
}

impl RecordedTextKind {
    pub(super) fn is_name(self) -> bool {
        matches!(self, Self::Path | Self::Symbol | Self::ThreadName | Self::OtherProcessName)
    }
}

type TextEditCallback<'a> = &'a mut dyn FnMut(RecordedTextKind, &mut String);

impl Recording {
    pub fn edit_texts(&mut self, edit: TextEditCallback) {
        let Self { identity: _, probes, modules, frames, stacks: _, runs, damage: _, unknown_records: _ } = self;
        for MachineFactText::Text(text) | MachineFactText::Failed(text) in probes.values_mut() {
            edit(RecordedTextKind::ToolOutput, text);
        }
        for Module { path, build_id: _, has_device_debug_code: _, has_symbol_index: _, nvcc_version: _ } in modules {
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
        stop,
        end,
    } = run;
    let RunSetup {
        command,
        under,
        attached_to: _,
        rank: _,
        processor: _,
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
    command.iter_mut().for_each(|text| edit(RecordedTextKind::Typed, text));
    if let Some(pattern) = progress {
        edit(RecordedTextKind::Pattern, pattern);
    }
    if let Some(DebuggerInvocation { name, commands }) = under {
        edit(RecordedTextKind::Path, name);
        commands.iter_mut().for_each(|text| edit(RecordedTextKind::Typed, text));
    }
    if let Some(AutomaticRemedy { commands, environment }) = trial {
        commands.iter_mut().for_each(|text| edit(RecordedTextKind::Remedy, text));
        edit_variables(environment, edit);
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
        last_write: _,
        rank: _,
    } in processes
    {
        edit(RecordedTextKind::Path, executable);
        edit_variables(environment, edit);
    }
    for RecordedPythonInfo { version, has_frames: _, script, module } in python.values_mut() {
        edit(RecordedTextKind::ToolOutput, version);
        script.iter_mut().chain(module).for_each(|name| edit(RecordedTextKind::Path, name));
    }
    for Thread { process: _, tid: _, name } in threads {
        edit(RecordedTextKind::ThreadName, name);
    }
    debugger_version.iter_mut().for_each(|text| edit(RecordedTextKind::ToolOutput, text));
    answers.iter_mut().for_each(|(&query, text)| edit(RecordedTextKind::Answer(query), text));
    for GpuUsageSnapshot { index: _, name, drives_display: _, has_program: _, others, is_seen_from_container: _ } in
        gpus
    {
        edit(RecordedTextKind::ToolOutput, name);
        others
            .iter_mut()
            .filter_map(|GpuProcess { pid: _, name }| name.as_mut())
            .for_each(|name| edit(RecordedTextKind::OtherProcessName, name));
    }
    if let Some(GpuTrace {
        kernels,
        untimed_launches: _,
        untimed_copies: _,
        unread_records: _,
        copies: _,
        managed_memory: _,
        gap: _,
        timeline: _,
    }) = gpu_trace
    {
        for TracedKernel {
            name,
            launches: _,
            launches_by_graphs: _,
            time: _,
            uses_shared_memory: _,
            is_debug_build: _,
            first_launch: _,
        } in kernels
        {
            name.iter_mut().for_each(|name| edit(RecordedTextKind::Symbol, name));
        }
    }
    edit_session(session, edit);
    if let Some(stop) = stop {
        edit_stop(stop, edit);
    }
    if let Some(EarlyEndReason::DeviceException(name)) = end.as_mut().and_then(|end| end.cut.as_mut()) {
        edit(RecordedTextKind::ToolOutput, name);
    }
}

/// The variables are taken out and put back, since the keys of a map cannot be changed in place.
fn edit_variables<Variables>(variables: &mut Variables, edit: TextEditCallback)
where
    Variables: Default + IntoIterator<Item = (String, String)> + Extend<(String, String)>,
{
    for (mut name, mut value) in std::mem::take(variables) {
        edit(RecordedTextKind::VariableName, &mut name);
        edit(RecordedTextKind::VariableValue, &mut value);
        variables.extend([(name, value)]);
    }
}

fn edit_session(session: &mut DebuggerSessionLog, edit: TextEditCallback) {
    let DebuggerSessionLog {
        commands,
        breakpoints,
        stop_signals: _,
        refused_commands,
        device_exception_place,
        announced: _,
        first_missed_command: _,
    } = session;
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
        target.iter_mut().for_each(|text| edit(RecordedTextKind::Location, text));
        condition.iter_mut().for_each(|text| edit(RecordedTextKind::Condition, text));
        all_places.extend(places);
    }
    for RefusedCommand { command, message } in refused_commands {
        edit(RecordedTextKind::Command, command);
        edit(RecordedTextKind::Message, message);
    }
    for place in all_places {
        edit_place(place, edit);
    }
}

fn edit_place(FunctionAndLine { function, source }: &mut FunctionAndLine, edit: TextEditCallback) {
    function.iter_mut().for_each(|name| edit(RecordedTextKind::Symbol, name));
    source.iter_mut().for_each(|source| edit(RecordedTextKind::Path, &mut source.file));
}

fn edit_stop(stop: &mut RecordedStop, edit: TextEditCallback) {
    let RecordedStop {
        trigger: _,
        after: _,
        process: _,
        thread: _,
        held_stacks: _,
        under,
        last_launch,
        uses_graphs: _,
        assertion,
        gpu_answer,
    } = stop;
    under.iter_mut().for_each(|name| edit(RecordedTextKind::Path, name));
    assertion.iter_mut().for_each(|source| edit(RecordedTextKind::Path, &mut source.file));
    if let Some(RecordedLaunch { symbol, kernel, number: _, number_of_kernel: _, thread: _, follows_probes: _ }) =
        last_launch
    {
        edit(RecordedTextKind::Symbol, symbol);
        edit(RecordedTextKind::Symbol, kernel);
    }
    if let Some(DebuggersGpuAnswer { outcome: _, exception, kernel, frames, grid: _ }) = gpu_answer {
        exception.iter_mut().for_each(|name| edit(RecordedTextKind::ToolOutput, name));
        kernel.iter_mut().for_each(|name| edit(RecordedTextKind::Symbol, name));
        frames.iter_mut().for_each(|frame| edit_place(frame, edit));
    }
}
