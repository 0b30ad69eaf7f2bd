//! Visits every piece of free text in a recording. The patterns name all fields, so that a new one cannot be forgotten here.

use super::{
    DebuggerInvocation, DebuggerQuery, EarlyEndReason, Frame, FrameNames, Function, GpuObservation, GpuProcess, Module,
    ProbeResult, Process, PythonProcess, Recording, RemedySettings, Run, RunStart, Thread,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    Path,
    /// The name of a function or a kernel.
    Symbol,
    /// The name of a thread or a process.
    Name,
    /// A word of a command line, a debugger command or a pattern.
    Typed,
    Answer(DebuggerQuery),
    Other,
}

type TextEditor<'a> = &'a mut dyn FnMut(TextKind, &mut String);

impl Recording {
    pub fn edit_texts(&mut self, edit: TextEditor) {
        let Self { identity: _, probes, modules, frames, stacks: _, runs, damage: _, unknown_records: _ } = self;
        for ProbeResult::Text(text) | ProbeResult::Failed(text) in probes.values_mut() {
            edit(TextKind::Other, text);
        }
        for Module { path, build_id: _, has_device_debug_code: _ } in modules {
            edit(TextKind::Path, path);
        }
        for Frame { module: _, address: _, start: _, naming: FrameNames { functions, callee } } in frames {
            for Function { name, source, kernel } in functions.iter_mut().chain(callee) {
                [name].into_iter().chain(kernel).for_each(|name| edit(TextKind::Symbol, name));
                source.iter_mut().for_each(|source| edit(TextKind::Path, &mut source.file));
            }
        }
        runs.iter_mut().for_each(|run| edit_run(run, edit));
    }
}

fn edit_run(run: &mut Run, edit: TextEditor) {
    let Run {
        start,
        processes,
        python,
        threads,
        ticks: _,
        stack_captures: _,
        obstacles: _,
        debugger_version,
        answers,
        progress_marks: _,
        gpus,
        end,
    } = run;
    let RunStart {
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
    } = start;
    command.iter_mut().chain(progress).for_each(|text| edit(TextKind::Typed, text));
    if let Some(DebuggerInvocation { name, commands }) = under {
        edit(TextKind::Path, name);
        commands.iter_mut().for_each(|text| edit(TextKind::Typed, text));
    }
    if let Some(RemedySettings { commands, environment }) = trial {
        let values = environment.iter_mut().map(|(_, value)| value);
        commands.iter_mut().chain(values).for_each(|text| edit(TextKind::Other, text));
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
        edit(TextKind::Path, executable);
        environment.values_mut().for_each(|value| edit(TextKind::Other, value));
    }
    for PythonProcess { version, has_frames: _, script, module } in python.values_mut() {
        edit(TextKind::Other, version);
        script.iter_mut().chain(module).for_each(|name| edit(TextKind::Path, name));
    }
    for Thread { process: _, tid: _, name } in threads {
        edit(TextKind::Name, name);
    }
    debugger_version.iter_mut().for_each(|text| edit(TextKind::Other, text));
    answers.iter_mut().for_each(|(&query, text)| edit(TextKind::Answer(query), text));
    for GpuObservation { index: _, name, drives_display: _, has_program: _, others, is_seen_from_container: _ } in gpus
    {
        edit(TextKind::Other, name);
        others
            .iter_mut()
            .filter_map(|GpuProcess { pid: _, name }| name.as_mut())
            .for_each(|name| edit(TextKind::Name, name));
    }
    if let Some(EarlyEndReason::DeviceException(name)) = end.as_mut().and_then(|end| end.cut.as_mut()) {
        edit(TextKind::Other, name);
    }
}
