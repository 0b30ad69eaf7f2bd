//! Chooses the libraries whose symbols the debugger need not read for a stop. Those of PyTorch would take most of its attach.

use super::trigger::MetTrigger;
use crate::debugger::gdb_hand_over::Arrival;
use crate::linux::{Tid, procfs};
use crate::recording::Recording;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// A smaller file has too few symbols to matter.
const LARGE_FILE: u64 = 16 << 20;
/// The users' own libraries are always read, since breakpoints are set there.
const PACKAGE_FOLDERS: [&str; 2] = ["site-packages", "dist-packages"];

pub struct LibraryChoice {
    /// The file names of the libraries to read.
    pub needed: BTreeSet<String>,
    pub skipped: usize,
}

/// `None` if there is nothing to skip. After the first attach, the user can have breakpoints in any library.
pub fn choose_libraries(
    met: &MetTrigger,
    arrival: &Arrival,
    stop: Option<&Recording>,
    is_first: bool,
) -> Option<LibraryChoice> {
    let is_on_gpu = matches!(arrival, Arrival::Kernel { .. } | Arrival::ByAttach);
    let shown_stack = if is_on_gpu { Vec::new() } else { modules_on_stack(stop.filter(|_| is_first)?, met.thread) };
    let mappings =
        procfs::mappings(met.process, met.thread).into_iter().filter(|mapping| mapping.is_code && mapping.inode != 0);
    let files: BTreeSet<PathBuf> = mappings.map(|mapping| mapping.path).collect();
    let is_skipped = |file: &Path| {
        file.iter().any(|folder| PACKAGE_FOLDERS.iter().any(|name| folder == *name))
            && file.metadata().is_ok_and(|file| file.len() > LARGE_FILE)
            && !shown_stack.iter().any(|module| file == Path::new(module))
    };
    let (skipped, needed): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_skipped(file));
    let needed = needed.iter().filter_map(|file| Some(file.file_name()?.to_string_lossy().into())).collect();
    (!skipped.is_empty()).then_some(LibraryChoice { needed, skipped: skipped.len() })
}

/// The modules on the thread's recorded stacks.
fn modules_on_stack(recording: &Recording, thread: Tid) -> Vec<&str> {
    let Some(run) = recording.runs.last() else { return Vec::new() };
    let held = run.stop.iter().flat_map(|stop| &stop.held_stacks).copied();
    let sampled = run.ticks.iter().flat_map(|tick| &tick.samples).filter_map(|it| Some((it.thread, it.stack?)));
    let captured = run.stack_captures.iter().filter_map(|it| Some((it.thread, it.stack?)));
    let stacks = held.chain(sampled).chain(captured).filter(|(id, _)| run.threads[id.index()].tid == thread);
    let frames = stacks.flat_map(|(_, stack)| &recording.stacks[stack.index()].frames);
    frames.filter_map(|frame| Some(&*recording.modules[recording.frames[frame.index()].module?.index()].path)).collect()
}
