//! What all processes of the run share in the search for the trigger.

use super::module_sites::ModuleSites;
use super::notices::Notices;
use super::settings::ReachSettings;
use crate::linux::Tid;
use crate::linux::procfs::{self, MemoryMapping};
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

pub struct TriggerSearch<'s> {
    pub settings: &'s ReachSettings,
    pub notices: Notices<'s>,
    /// The key is a file's inode, path and time of change.
    modules: HashMap<(u64, PathBuf, Option<SystemTime>), Option<Rc<ModuleSites>>>,
}

impl<'s> TriggerSearch<'s> {
    pub fn new(settings: &'s ReachSettings) -> Self {
        Self { settings, notices: Notices::new(settings), modules: HashMap::new() }
    }

    /// Reads the file that this thread has mapped, the first time that it is met.
    pub fn module(&mut self, mapping: &MemoryMapping, thread: Tid, is_executable: bool) -> Option<Rc<ModuleSites>> {
        // In a container, the same path is another file than for dbgprof.
        let own_view = procfs::path_as_seen_by(thread, &mapping.path);
        let is_mapped = |path: &PathBuf| path.metadata().is_ok_and(|file| file.ino() == mapping.inode);
        let path = if is_mapped(&mapping.path) { &mapping.path } else { &own_view };
        let changed = path.metadata().and_then(|file| file.modified()).ok();
        let entry = self.modules.entry((mapping.inode, mapping.path.clone(), changed));
        entry.or_insert_with(|| ModuleSites::of(mapping, path, is_executable, self.settings).map(Rc::new)).clone()
    }
}
