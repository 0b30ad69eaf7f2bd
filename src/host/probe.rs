//! Asks another program a question, and does not wait for ever.

use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// What the command wrote to both outputs. A file takes it, since a pipe would be kept open by a hung helper.
pub fn output_of(command: &mut Command, patience: Duration) -> io::Result<String> {
    let mut output = tempfile::tempfile()?;
    let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() > patience {
            child.kill()?;
            child.wait()?;
            return Err(io::Error::other(format!("it gave no answer in {} s", patience.as_secs())));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let mut text = Vec::new();
    output.rewind()?;
    output.take(1 << 20).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).into())
}
