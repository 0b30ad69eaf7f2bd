//! The hot frames inside NVIDIA's libraries, in a form that their vendor can resolve.

use super::environment::build_of;
use super::{View, printable};
use crate::analysis::ranked;
use crate::analysis::stacks::{CodeOwner, FunctionCall};
use std::collections::BTreeSet;

/// `None` if no stack passes through those libraries.
pub fn driver_frames(view: &View, frame_limit: usize, stack_limit: usize) -> Option<String> {
    let is_in_library = |call: &FunctionCall| {
        matches!(call.owner, CodeOwner::Driver | CodeOwner::Backend) && call.module_name().starts_with("lib")
    };
    let by_stack = view.comparison().subject.by_stack().into_iter().filter_map(|(stack, seconds)| {
        let mut calls = view.readings.calls(stack?);
        calls.drain(..calls.iter().position(is_in_library)?);
        // What the driver calls back is the user's again.
        calls.truncate(calls.iter().position(|call| call.owner == CodeOwner::User).unwrap_or(calls.len()));
        let frames = calls.iter().rev().map(|call| {
            let name = call.symbol().filter(|_| call.module.is_some());
            (is_in_library(call), call.frame.module, call.frame.address, name)
        });
        Some((frames.collect::<Vec<_>>(), seconds))
    });
    let stacks = ranked(by_stack);
    let frames = ranked(stacks.iter().flat_map(|(frames, seconds)| {
        frames.iter().filter(|frame| frame.0).collect::<BTreeSet<_>>().into_iter().map(|frame| (frame, *seconds))
    }));
    frames.first()?;

    let modules = &view.readings.recording.modules;
    let place = |&(_, module, address, name): &(
        bool,
        Option<crate::recording::ModuleId>,
        crate::recording::ElfAddress,
        Option<&str>,
    )| {
        let file = module.map_or("?", |id| modules[id.index()].file_name());
        format!("{file}+{:#x}  {}", address.0, name.unwrap_or_default())
    };
    let libraries: BTreeSet<_> = frames.iter().filter_map(|(frame, _)| frame.1).collect();
    let mut lines: Vec<_> = libraries
        .into_iter()
        .map(|id| &modules[id.index()])
        .map(|module| format!("{}, {}", module.file_name(), build_of(module.build_id.as_deref())))
        .collect();
    lines.push(
        "Offsets are addresses as the ELF file states them. In a caller that is the last byte of the call.".into(),
    );
    lines.extend([String::new(), "seconds with callees, build id, frame".into()]);
    lines.extend(frames.iter().take(frame_limit).map(|(frame, seconds)| {
        let build_id = frame.1.and_then(|id| modules[id.index()].build_id.as_deref());
        format!("{seconds:8.3}  {:40}  {}", build_id.unwrap_or("none"), place(frame))
    }));
    for (frames, seconds) in stacks.iter().take(stack_limit) {
        lines.extend([String::new(), format!("{seconds:.3} s in this stack, leaf first")]);
        lines.extend(frames.iter().map(|frame| format!("    {}", place(frame))));
    }
    Some(lines.iter().map(|line| printable(line.trim_end()) + "\n").collect())
}
