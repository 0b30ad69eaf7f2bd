//! The hot frames inside NVIDIA's libraries, in a form that their vendor can resolve.

use super::environment::build_of;
use crate::analysis::stacks::{CodeCategory, FunctionOnStack};
use crate::analysis::{Analysis, ranked};
use crate::recording::{ElfAddress, ModuleId};
use crate::text::printable;
use std::collections::BTreeSet;

/// A frame in one of NVIDIA's libraries, or in a system library that they called.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct DriverStackFrame<'r> {
    is_nvidias: bool,
    module: Option<ModuleId>,
    address: ElfAddress,
    name: Option<&'r str>,
}

/// `None` if no stack passes through those libraries.
pub fn driver_frames(analysis: &Analysis, frame_limit: usize, stack_limit: usize) -> Option<String> {
    let by_stack = analysis.subject().by_stack().into_iter();
    let stacks =
        ranked(by_stack.filter_map(|(stack, seconds)| Some((driver_part(&analysis.stacks.calls(stack?))?, seconds))));
    let frames = ranked(stacks.iter().flat_map(|(frames, seconds)| {
        let distinct: BTreeSet<_> = frames.iter().filter(|frame| frame.is_nvidias).collect();
        distinct.into_iter().map(|frame| (frame, *seconds))
    }));
    frames.first()?;

    let modules = &analysis.recording().modules;
    let place = |frame: &DriverStackFrame| {
        let file = frame.module.map_or("?", |id| modules[id.index()].file_name());
        format!("{file}+{:#x}  {}", frame.address.0, frame.name.unwrap_or_default())
    };
    let libraries: BTreeSet<_> = frames.iter().filter_map(|(frame, _)| frame.module).collect();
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
        let build_id = frame.module.and_then(|id| modules[id.index()].build_id.as_deref());
        format!("{seconds:8.3}  {:40}  {}", build_id.unwrap_or("none"), place(frame))
    }));
    for (frames, seconds) in stacks.iter().take(stack_limit) {
        lines.extend([String::new(), format!("{seconds:.3} s in this stack, leaf first")]);
        lines.extend(frames.iter().map(|frame| format!("    {}", place(frame))));
    }
    Some(lines.iter().map(|line| printable(line.trim_end()) + "\n").collect())
}

/// The frames from the first in NVIDIA's libraries on, the innermost first. A callback into the user's code ends them.
fn driver_part<'r>(calls: &[FunctionOnStack<'r>]) -> Option<Vec<DriverStackFrame<'r>>> {
    let is_nvidias = |call: &FunctionOnStack| {
        matches!(call.owner, CodeCategory::Driver | CodeCategory::Backend) && call.module_name().starts_with("lib")
    };
    let inside = calls[calls.iter().position(is_nvidias)?..].split(|call| call.owner.is_application()).next()?;
    let frame = |call: &FunctionOnStack<'r>| DriverStackFrame {
        is_nvidias: is_nvidias(call),
        module: call.frame.module,
        address: call.frame.address,
        name: call.symbol().filter(|_| call.module.is_some()),
    };
    Some(inside.iter().rev().map(frame).collect())
}
