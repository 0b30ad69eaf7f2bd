//! Stands between the program and the user's standard output and error, without changing a byte or the kind of stream.

mod copier;
mod copier_process;
mod fingerprint;
mod patience;
mod user_stream;

pub use copier::{COPIER_COMMAND, CopierReport, CopierTask, copy_output};
pub use copier_process::CopierProcess;
pub use fingerprint::OutputFingerprint;
pub use patience::{Patience, wait_until_readable};
pub use user_stream::{StreamDiversion, StreamKind, StreamName, UserStream};
