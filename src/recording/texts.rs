//! Every piece of free text in a recording. The patterns name all fields, so that a new one cannot be forgotten here.

use super::{
    Change, Cut, Debugger, Frame, Function, Gpu, GpuUser, Module, Naming, Process, Recording, Reply, Run, RunStart,
    Thread, Topic,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text {
    Path,
    /// Of a function or a kernel.
    Symbol,
    /// Of a thread or a process.
    Name,
    /// A word of a command line, a debugger command or a pattern.
    Typed,
    Answer(Topic),
    Other,
}

type Edit<'a> = &'a mut dyn FnMut(Text, &mut String);

impl Recording {
    pub fn edit_texts(&mut self, edit: Edit) {
        let Self { identity: _, probes, modules, frames, stacks: _, runs, damage: _ } = self;
        for Reply::Text(text) | Reply::Failed(text) in probes.values_mut() {
            edit(Text::Other, text);
        }
        for Module { path, build_id: _, has_device_debug_code: _ } in modules {
            edit(Text::Path, path);
        }
        for Frame { module: _, address: _, start: _, naming: Naming { functions, callee } } in frames {
            for Function { name, source, kernel } in functions.iter_mut().chain(callee) {
                [name].into_iter().chain(kernel).for_each(|name| edit(Text::Symbol, name));
                source.iter_mut().for_each(|source| edit(Text::Path, &mut source.file));
            }
        }
        runs.iter_mut().for_each(|run| edit_run(run, edit));
    }
}

fn edit_run(run: &mut Run, edit: Edit) {
    let Run {
        start,
        processes,
        threads,
        ticks: _,
        catches: _,
        obstacles: _,
        debugger_version,
        answers,
        marks: _,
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
    } = start;
    command.iter_mut().chain(progress).for_each(|text| edit(Text::Typed, text));
    if let Some(Debugger { name, commands }) = under {
        edit(Text::Path, name);
        commands.iter_mut().for_each(|text| edit(Text::Typed, text));
    }
    if let Some(Change { commands, environment }) = trial {
        let values = environment.iter_mut().map(|(_, value)| value);
        commands.iter_mut().chain(values).for_each(|text| edit(Text::Other, text));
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
        edit(Text::Path, executable);
        environment.values_mut().for_each(|value| edit(Text::Other, value));
    }
    for Thread { process: _, tid: _, name } in threads {
        edit(Text::Name, name);
    }
    debugger_version.iter_mut().for_each(|text| edit(Text::Other, text));
    answers.iter_mut().for_each(|(&topic, text)| edit(Text::Answer(topic), text));
    for Gpu { index: _, name, drives_display: _, has_program: _, others, is_seen_from_container: _ } in gpus {
        edit(Text::Other, name);
        others.iter_mut().filter_map(|GpuUser { pid: _, name }| name.as_mut()).for_each(|name| edit(Text::Name, name));
    }
    if let Some(Cut::DeviceException(name)) = end.as_mut().and_then(|end| end.cut.as_mut()) {
        edit(Text::Other, name);
    }
}
