//! Draws the progress line. The program writes to the same terminal, and would scroll the line away before it can be erased.
//! So the terminal's last row is taken out of its scrolling region while the line is shown.

use super::row_guard::write_after_dbgprofs_end;
use crate::linux::front::job_group;
use crate::text::printable;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle, TermLike};
use nix::sys::termios::{LocalFlags, tcgetattr};
use parking_lot::Mutex;
use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

/// A run that ends sooner than this shows no progress line.
const DELAY_BEFORE_FIRST_DRAW: Duration = Duration::from_millis(700);
const REDRAWS_PER_SECOND: u8 = 4;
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

pub struct TerminalStatusLine(ProgressBar);

impl TerminalStatusLine {
    /// Without a label, no progress line is shown.
    pub fn new(label: Option<&'static str>) -> Self {
        let is_shown = label.is_some()
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let target = match is_shown {
            true => ProgressDrawTarget::term_like_with_hz(Box::new(LastRowWriter::default()), REDRAWS_PER_SECOND),
            false => ProgressDrawTarget::hidden(),
        };
        let style = ProgressStyle::with_template("[dbgprof: {prefix}, {elapsed}, {human_pos} {msg}]");
        let bar = ProgressBar::with_draw_target(None, target)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        Self(bar.with_prefix(label.unwrap_or_default()).with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, samples: u32) {
        self.show_count(samples.into(), "samples");
    }

    pub fn show_count(&self, count: u64, unit: impl Into<Cow<'static, str>>) {
        if self.0.elapsed() > DELAY_BEFORE_FIRST_DRAW && !self.0.is_finished() {
            self.0.set_position(count);
            self.0.set_message(unit);
            self.0.tick();
        }
    }

    pub fn say(&self, text: &str) {
        self.hide_during(|| say(text));
    }

    pub fn hide_during(&self, action: impl FnOnce()) {
        if self.0.message().is_empty() || self.0.is_finished() { action() } else { self.0.suspend(action) }
    }

    pub fn hide(&self) {
        self.0.finish_and_clear();
    }
}

/// A terminal for indicatif that draws the text in the last row, and leaves the cursor where it is.
#[derive(Debug, Default)]
struct LastRowWriter(Mutex<StatusLineBuffer>);

#[derive(Debug, Default)]
struct StatusLineBuffer {
    pending_text: String,
    /// The number of the last row, while the line has it.
    reserved_row: Option<u16>,
}

/// A program that has put the terminal in raw mode draws the whole screen itself.
fn usable_last_row() -> Option<u16> {
    let is_foreground = nix::unistd::tcgetpgrp(io::stderr()) == Ok(job_group());
    let is_cooked = tcgetattr(io::stderr()).is_ok_and(|settings| settings.local_flags.contains(LocalFlags::ICANON));
    let (columns, rows) = terminal_size::terminal_size_of(io::stderr())?;
    (is_foreground && is_cooked && rows.0 > 2 && columns.0 >= FEWEST_COLUMNS).then_some(rows.0)
}

fn commands_to_release(row: u16) -> String {
    format!("{SAVE_CURSOR}\x1b[r\x1b[{row}H{ERASE_ROW}{RESTORE_CURSOR}")
}

impl TermLike for LastRowWriter {
    fn width(&self) -> u16 {
        terminal_size::terminal_size_of(io::stderr()).map_or(80, |(width, _)| width.0)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.0.lock().pending_text.push_str(text);
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn flush(&self) -> io::Result<()> {
        let mut line = self.0.lock();
        let text = std::mem::take(&mut line.pending_text);
        let row = usable_last_row().filter(|_| !text.trim().is_empty());
        let (before, mut commands) = (std::mem::replace(&mut line.reserved_row, row), String::new());
        if let Some(before) = before.filter(|_| row != before) {
            commands += &commands_to_release(before);
        }
        if let Some(row) = row {
            if before != Some(row) {
                write_after_dbgprofs_end(&commands_to_release(row));
                // Going down and up again scrolls by one row if the cursor is in the last.
                commands += &format!("\x1bD\x1b[A{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}", row - 1);
            }
            commands += &format!("{SAVE_CURSOR}\x1b[{row}H{ERASE_ROW}{}{RESTORE_CURSOR}", text.trim());
        }
        say(&commands);
        if before.is_some() && row.is_none() {
            write_after_dbgprofs_end("");
        }
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }
}
