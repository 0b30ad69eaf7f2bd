//! Draws the progress line. The line shares the terminal with the program, so it stays at the right edge and does not
//! move the cursor.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle, TermLike};
use parking_lot::Mutex;
use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;
use unicode_width::UnicodeWidthStr;

/// A run that ends sooner than this shows no progress line.
const DELAY_BEFORE_FIRST_DRAW: Duration = Duration::from_millis(700);
const REDRAWS_PER_SECOND: u8 = 4;

/// Writes to standard error. A failure is ignored, so that the run goes on if standard error is closed.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub struct TerminalStatusLine(ProgressBar);

impl TerminalStatusLine {
    /// Without a label, no progress line is shown.
    pub fn new(label: Option<&'static str>) -> Self {
        let is_shown = label.is_some()
            && io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let target = match is_shown {
            true => ProgressDrawTarget::term_like_with_hz(
                Box::new(RightAlignedProgressWriter::default()),
                REDRAWS_PER_SECOND,
            ),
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
        if self.0.message().is_empty() || self.0.is_finished() { say(text) } else { self.0.suspend(|| say(text)) }
    }

    pub fn hide(&self) {
        self.0.finish_and_clear();
    }
}

/// A terminal for indicatif that draws the text at the right edge of the cursor's line.
#[derive(Debug, Default)]
struct RightAlignedProgressWriter(Mutex<StatusLineBuffer>);

#[derive(Debug, Default)]
struct StatusLineBuffer {
    pending_text: String,
    drawn_width: usize,
}

impl TermLike for RightAlignedProgressWriter {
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
        let text = text.trim();
        let covered = text.width().max(std::mem::replace(&mut line.drawn_width, text.width()));
        let is_foreground = nix::unistd::tcgetpgrp(io::stderr()) == Ok(nix::unistd::getpgrp());
        if let Some(column) = usize::from(self.width()).checked_sub(covered).filter(|_| covered > 0 && is_foreground) {
            // Save the cursor, go to the column, write, and restore the cursor.
            let drawn = if text.is_empty() { "\x1b[K".into() } else { format!("{text:>covered$}") };
            say(&format!("\x1b7\x1b[{column}G{drawn}\x1b8"));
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
