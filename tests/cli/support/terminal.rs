//! An interactive shell on a pseudo-terminal, and a user who types at it.

use super::{Job, Sandbox, wait_until};
use nix::pty::{Winsize, openpty};
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub const SHELL_PROMPT: &str = "shell> ";

pub struct Terminal {
    pub device: PathBuf,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How many bytes of `screen` earlier calls of `expect` have consumed.
    read: usize,
    shell: Job,
    _slave: OwnedFd,
}

impl Terminal {
    pub fn open(sandbox: &Sandbox) -> Self {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let (device, keyboard) = (nix::unistd::ttyname(&pty.slave).unwrap(), File::from(pty.master));
        // As the leader of a new session, the shell makes the terminal that it opens its own.
        let script =
            format!("exec < \"$0\" > \"$0\" 2>&1; PS1='{SHELL_PROMPT}' exec env --default-signal bash --norc -i");
        let mut command = sandbox.command("setsid");
        let shell = sandbox.start(command.args(["-w", "sh", "-c", &script]).arg(&device).env("TERM", "xterm"));
        let (screen, mut output) = (Arc::<Mutex<Vec<u8>>>::default(), keyboard.try_clone().unwrap());
        let shared = screen.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shared.lock().unwrap().extend(&bytes[..length]);
            }
        });
        let mut terminal = Self { device, keyboard, screen, read: 0, shell, _slave: pty.slave };
        terminal.expect(SHELL_PROMPT);
        terminal
    }

    /// Waits for `text`, and returns the output from the end of the last match to the end of this one.
    pub fn expect(&mut self, text: &str) -> String {
        let mut seen = String::new();
        wait_until(&format!("the terminal shows {text:?}"), || {
            let unread = &self.screen.lock().unwrap()[self.read..];
            let Some(at) = unread.windows(text.len()).position(|bytes| bytes == text.as_bytes()) else { return false };
            seen = String::from_utf8_lossy(&unread[..at + text.len()]).into();
            self.read += at + text.len();
            true
        });
        seen
    }

    /// Types, and waits for each of the answers in turn.
    pub fn ask(&mut self, keys: &str, answers: &[&str]) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        answers.iter().map(|answer| self.expect(answer)).collect()
    }

    pub fn close(mut self) {
        self.ask("exit 0\n", &[]);
        self.shell.finish().succeeded();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.screen.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            eprintln!("the terminal showed: {}", String::from_utf8_lossy(&screen).replace('\x1b', "^["));
        }
    }
}
