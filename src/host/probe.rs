//! Runs another program to read its output, with a timeout.

use super::shared_file::file_in_memory;
use crate::recording::MachineFactText;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// Returns the command's exit status and all that it wrote to standard output and error. The output goes to a file,
/// because a hung helper process would keep a pipe open.
pub fn output_of(command: &mut Command, timeout: Duration) -> io::Result<(ExitStatus, String)> {
    let mut output = file_in_memory()?;
    let mut child = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()?;
    let Some(status) = wait_with_timeout(&mut child, timeout)? else {
        child.kill()?;
        // A process that is stuck in a driver survives even SIGKILL, so this wait has a timeout too.
        wait_with_timeout(&mut child, Duration::from_secs(1))?;
        return Err(io::Error::other(format!("it gave no answer in {} s", timeout.as_secs())));
    };
    let mut text = Vec::new();
    output.rewind()?;
    output.take(1 << 20).read_to_end(&mut text)?;
    Ok((status, String::from_utf8_lossy(&text).into()))
}

/// If the command fails, the error is the last line that it wrote.
pub fn run_to_success(command: &mut Command, timeout: Duration) -> io::Result<()> {
    let (status, output_text) = output_of(command, timeout)?;
    let last_line =
        || output_text.lines().rfind(|line| !line.trim().is_empty()).map_or(status.to_string(), String::from);
    if status.success() { Ok(()) } else { Err(io::Error::other(last_line())) }
}

fn wait_with_timeout(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    while child.try_wait()?.is_none() && began.elapsed() < timeout {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.try_wait()
}

pub fn run_probe(command: &mut Command, timeout: Duration) -> MachineFactText {
    match output_of(command, timeout) {
        Ok((status, text)) if status.success() => MachineFactText::Text(text.trim_end().into()),
        Ok((status, text)) => {
            let first_line = text.lines().find(|line| !line.trim().is_empty());
            MachineFactText::Failed(
                first_line
                    .map_or(format!("it ended with {status}"), |line| line.trim_start_matches("dbgprof: ").into()),
            )
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => MachineFactText::Failed("it is not installed".into()),
        Err(error) => MachineFactText::Failed(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_that_fails_says_how() {
        let reply = |script| run_probe(Command::new("sh").args(["-c", script]), Duration::from_secs(100));
        assert_eq!(reply("echo fine"), MachineFactText::Text("fine".into()));
        assert_eq!(reply("echo; echo no driver >&2; exit 9"), MachineFactText::Failed("no driver".into()));
        let hung = run_probe(Command::new("sleep").arg("1000"), Duration::ZERO);
        assert_eq!(hung, MachineFactText::Failed("it gave no answer in 0 s".into()));
    }
}
