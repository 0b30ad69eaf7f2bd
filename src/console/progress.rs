//! Draws the progress line. The program writes to the same terminal, and would scroll the line away before it can be erased.
//! So the terminal's last row is taken out of its scrolling region while the line is shown. Crates for progress bars assume that
//! nobody else writes to the terminal.

use super::row_guard::write_after_dbgprofs_end;
use crate::linux::front::job_group;
use crate::text::{self, printable};
use nix::sys::termios::{LocalFlags, tcgetattr};
use std::cell::Cell;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// A run that ends sooner than this shows no progress line.
const DELAY_BEFORE_FIRST_DRAW: Duration = Duration::from_millis(700);
const TIME_BETWEEN_DRAWS: Duration = Duration::from_millis(250);
const FEWEST_COLUMNS: u16 = 50;

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const ERASE_ROW: &str = "\x1b[2K";

/// Writes to standard error. A failure is ignored, so that the run goes on if standard error is closed.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Prints a message in spite of `--quiet`. This is for telling where a result is that the user would look for elsewhere.
pub fn tell(message: &str) {
    say(&format!("dbgprof: {}\n", printable(message)));
}

pub struct TerminalStatusLine {
    /// `None` if no line is to be drawn.
    label: Cell<Option<&'static str>>,
    start: Instant,
    next_draw: Cell<Instant>,
    /// The number of the last row, while the line has it.
    reserved_row: Cell<Option<u16>>,
}

impl TerminalStatusLine {
    /// Without a label, no progress line is shown.
    pub fn new(label: Option<&'static str>) -> Self {
        let can_draw = io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let start = Instant::now();
        Self {
            label: Cell::new(label.filter(|_| can_draw)),
            start,
            next_draw: Cell::new(start + DELAY_BEFORE_FIRST_DRAW),
            reserved_row: Cell::new(None),
        }
    }

    pub fn show(&self, samples: u32) {
        self.show_count(samples.into(), "samples");
    }

    pub fn show_count(&self, count: u64, unit: &str) {
        let now = Instant::now();
        let Some(label) = self.label.get().filter(|_| now >= self.next_draw.get()) else { return };
        self.next_draw.set(now + TIME_BETWEEN_DRAWS);
        let Some((columns, row)) = usable_size() else { return self.release_row() };
        if self.reserved_row.get() != Some(row) {
            self.release_row();
            self.reserve(row);
        }
        let elapsed = humantime::format_duration(Duration::from_secs((now - self.start).as_secs()));
        let line = format!("[dbgprof: {label}, {elapsed}, {} {unit}]", text::count(count));
        let fitting = usize::from(columns) - 1;
        say(&format!("{SAVE_CURSOR}\x1b[{row}H{ERASE_ROW}{line:.fitting$}{RESTORE_CURSOR}"));
    }

    pub fn say(&self, text: &str) {
        self.release_row();
        say(text);
    }

    /// The line comes back when it is next shown.
    pub fn hide_during(&self, action: impl FnOnce()) {
        self.release_row();
        action();
    }

    /// The line does not come back.
    pub fn hide(&self) {
        self.label.set(None);
        self.release_row();
    }

    fn reserve(&self, row: u16) {
        self.reserved_row.set(Some(row));
        write_after_dbgprofs_end(&commands_to_release(row));
        // Going down and up again scrolls by one row if the cursor is in the last.
        say(&format!("\x1bD\x1b[A{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}", row - 1));
    }

    fn release_row(&self) {
        if let Some(row) = self.reserved_row.take() {
            say(&commands_to_release(row));
            write_after_dbgprofs_end("");
        }
    }
}

impl Drop for TerminalStatusLine {
    fn drop(&mut self) {
        self.release_row();
    }
}

/// The terminal's columns and rows. A program that has put it in raw mode draws the whole screen itself.
fn usable_size() -> Option<(u16, u16)> {
    let is_foreground = nix::unistd::tcgetpgrp(io::stderr()) == Ok(job_group());
    let is_cooked = tcgetattr(io::stderr()).is_ok_and(|settings| settings.local_flags.contains(LocalFlags::ICANON));
    let (columns, rows) = terminal_size::terminal_size_of(io::stderr())?;
    (is_foreground && is_cooked && rows.0 > 2 && columns.0 >= FEWEST_COLUMNS).then_some((columns.0, rows.0))
}

fn commands_to_release(row: u16) -> String {
    format!("{SAVE_CURSOR}\x1b[r\x1b[{row}H{ERASE_ROW}{RESTORE_CURSOR}")
}
