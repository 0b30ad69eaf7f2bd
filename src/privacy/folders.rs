//! Hides the folders in paths, since they are often named for a project or a customer. The names of files stay.

use super::aliases::NumberedAliases;
use super::known::files::{is_common_folder, public_header_path, public_python_path};
use super::known::words;
use super::text::{LEFT_OUT, edit_lines, file_name, pattern};
use crate::analysis::diagnose::DEMO_FOLDER_PREFIX;
use crate::analysis::stacks::{ANONYMIZED_LIBRARY_FOLDER, is_installed_package, is_library_path, python_package};
use crate::cpp_names::is_from_known_library;
use crate::recording::Recording;
use regex::{Captures, Regex};
use rustc_hash::FxHashSet;
use std::sync::LazyLock;

/// clang names a lambda for its place, as in `(lambda at src/a.cu:3:9)`, and Go names a function for its package's path.
static FOLDERS_IN_SYMBOL: LazyLock<Regex> = LazyLock::new(|| pattern(r"( at )[^<>]*/|/?(?:[\w.@~+-]+/)+"));

/// Tells which files are library code. A file's new path has to show that, or the diagnosis would change.
pub struct LibraryFiles {
    /// The files that only the namespace of a function shows to be library code.
    by_namespace: FxHashSet<String>,
}

impl LibraryFiles {
    pub fn of(recording: &Recording) -> Self {
        let mut by_namespace = FxHashSet::default();
        for function in recording.frames.iter().flat_map(|frame| &frame.naming.functions) {
            if let Some(source) = &function.source
                && is_from_known_library(&function.name, Some(&source.file))
            {
                by_namespace.insert(source.file.clone());
            }
        }
        Self { by_namespace }
    }

    /// The start of the file's new path. It is empty for a file of the user's.
    pub fn mark(&self, path: &str) -> &'static str {
        if is_library_path(path) || self.by_namespace.contains(path) { ANONYMIZED_LIBRARY_FOLDER } else { "" }
    }
}

pub struct FolderAliases {
    libraries: LibraryFiles,
    folders: NumberedAliases,
}

impl FolderAliases {
    pub fn of(recording: &Recording) -> Self {
        Self { libraries: LibraryFiles::of(recording), folders: NumberedAliases::new("folder") }
    }

    pub fn hide_in_path(&mut self, path: &str) -> String {
        let name = file_name(path);
        let folder = &path[..path.len() - name.len()];
        if is_common_folder(folder) {
            return path.into();
        }
        if let Some(public) = public_path(path) {
            return public;
        }
        let alias = self.folders.give(folder);
        // A report names a package as the program imports it.
        if let Some(package) = python_package(path).filter(|_| is_installed_package(path)) {
            let is_single_file = folder.ends_with("-packages/");
            let inner_folders = if is_single_file { String::new() } else { format!("{package}/{alias}/") };
            return format!("/site-packages/{inner_folders}{name}");
        }
        // The analysis knows the demo and the scripts that start Python packages by their folders.
        let demo = if folder.contains(DEMO_FOLDER_PREFIX) { DEMO_FOLDER_PREFIX } else { "" };
        let programs = if folder.ends_with("/bin/") { "bin/" } else { "" };
        format!("{}{demo}{alias}/{programs}{name}", self.libraries.mark(path))
    }
}

/// The path of a public source file or Python module, without the folders that it was installed under.
pub fn public_path(path: &str) -> Option<String> {
    public_header_path(path).map(String::from).or_else(|| public_python_path(path))
}

pub fn hide_in_symbol(name: &str) -> String {
    if !name.contains('/') {
        return name.into();
    }
    let replace = |found: &Captures| match found.get(1) {
        Some(at) => format!("{}{LEFT_OUT}/", at.as_str()),
        None if &found[0] == "operator/" => found[0].to_owned(),
        None => format!("{LEFT_OUT}/"),
    };
    FOLDERS_IN_SYMBOL.replace_all(name, replace).into()
}

/// A path can have spaces, so nothing shows where it ends. A line with an unknown path keeps only its known words.
pub fn hide_in_tool_output(text: &str) -> String {
    edit_lines(text, |line| {
        let has_unknown_path = line.split(' ').any(|word| word.contains('/') && !words::are_all_known(word));
        if has_unknown_path { words::only_known(line) } else { line.into() }
    })
}
