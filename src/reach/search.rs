//! What all processes of the run share in the search for the trigger.

use super::module_sites::ModuleSites;
use super::notices::Notices;
use super::places::TargetPlaces;
use super::settings::{CountedTarget, ReachSettings};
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
    /// The key is the address of one of those.
    places: HashMap<*const ModuleSites, Rc<TargetPlaces>>,
}

impl<'s> TriggerSearch<'s> {
    pub fn new(settings: &'s ReachSettings) -> Self {
        Self { settings, notices: Notices::new(settings), modules: HashMap::new(), places: HashMap::new() }
    }

    /// The system's libraries are searched only for a condition in a function that they export.
    pub fn places_in(&mut self, module: &Rc<ModuleSites>) -> Rc<TargetPlaces> {
        let needs_places =
            |target: &&CountedTarget| target.condition.is_some() && module.counted_functions().next().is_some();
        let target = self.settings.target.as_ref().filter(|target| !module.is_of_the_system() || needs_places(target));
        let find = || Rc::new(target.map(|target| TargetPlaces::of(module, target, self.settings)).unwrap_or_default());
        self.places.entry(Rc::as_ptr(module)).or_insert_with(find).clone()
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
