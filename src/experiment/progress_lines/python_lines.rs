//! Makes Python write its standard output line by line, as it does on a terminal. Its buffers cannot be read from outside.
//!
//! `PYTHONUNBUFFERED` will not do. With it, Python writes each piece of a `print` by itself, and drops the rest of a write
//! that a signal cuts short.

use std::io;
use tempfile::TempDir;

const SEARCH_PATH: &str = "PYTHONPATH";

/// Python imports a module of this name when it starts. This one then makes way for the installation's own.
const SITE_CUSTOMIZE: &str = "\
import os, sys

try:
    output = os.fstat(1)
    if (output.st_dev, output.st_ino) == WATCHED_STREAM:
        sys.stdout.reconfigure(line_buffering=True)
except (AttributeError, OSError, ValueError):
    pass
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
this_module = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError as error:
    sys.modules[__name__] = this_module
    if getattr(error, 'name', __name__) != __name__:
        raise
";

/// A folder for Python's search path. Python passes over it once it is gone.
pub struct PythonLineBuffering(TempDir);

impl PythonLineBuffering {
    /// `output` is the device and the inode of the stream. A Python that writes elsewhere is left as it is.
    pub fn prepare(output: (u64, u64)) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("dbgprof-").tempdir()?;
        let module = SITE_CUSTOMIZE.replace("WATCHED_STREAM", &format!("{output:?}"));
        std::fs::write(folder.path().join("sitecustomize.py"), module)?;
        Ok(Self(folder))
    }

    /// `None` if the search path is not text, which a debugger's command could not carry.
    pub fn variable(&self) -> Option<(String, String)> {
        let users_path = std::env::var_os(SEARCH_PATH).filter(|path| !path.is_empty());
        let folders = [self.0.path().into()].into_iter().chain(users_path.iter().flat_map(std::env::split_paths));
        Some((SEARCH_PATH.into(), std::env::join_paths(folders).ok()?.into_string().ok()?))
    }
}
