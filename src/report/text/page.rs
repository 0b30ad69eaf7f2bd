//! Lines of text that fit a terminal. Names from a recording pass through here, so none can control the terminal.

use crate::text::printable;
use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Long lines are hard to read, and narrower tables hold nothing.
const COLUMNS: std::ops::RangeInclusive<usize> = 30..=100;

/// The size of a terminal, and whether it shows colour.
#[derive(Clone, Copy, Debug)]
pub struct TerminalSizeAndColour {
    pub columns: usize,
    pub rows: usize,
    pub has_colour: bool,
}

impl TerminalSizeAndColour {
    /// For a file or a pipe. A summary leaves the last row for the shell's prompt, so it has at most 45 lines.
    pub const PLAIN: Self = Self { columns: 100, rows: 46, has_colour: false };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextStyle {
    Plain,
    Strong,
    Faint,
    Warning,
    Accent,
}

impl TextStyle {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Accent => AnsiColor::Cyan.on_default(),
        }
    }
}

pub struct TextPage {
    pub columns: usize,
    pub has_gaps: bool,
    has_colour: bool,
    lines: Vec<String>,
}

impl TextPage {
    pub fn new(screen: TerminalSizeAndColour) -> Self {
        Self {
            columns: screen.columns.clamp(*COLUMNS.start(), *COLUMNS.end()),
            has_gaps: true,
            has_colour: screen.has_colour,
            lines: Vec::new(),
        }
    }

    /// Adds one line. What does not fit is cut off.
    pub fn line(&mut self, pieces: &[(TextStyle, &str)]) {
        let (mut line, mut room) = (String::new(), self.columns);
        for &(text_style, text) in pieces {
            let text = clip(text, room);
            room -= text.width();
            let style = if self.has_colour && !text.trim().is_empty() { text_style.style() } else { Style::new() };
            line.push_str(&format!("{style}{text}{style:#}"));
        }
        self.lines.push(line.trim_end().into());
    }

    /// Wraps at spaces, with later lines indented as far as `lead` reaches.
    pub fn paragraph(&mut self, lead: &str, text_style: TextStyle, text: &str) {
        let (indent, room) = (" ".repeat(lead.width()), self.columns - lead.width());
        let mut lines: Vec<String> = Vec::new();
        for word in words(&printable(text)) {
            match lines.last_mut() {
                Some(line) if line.width() + 1 + word.width() <= room => line.extend([" ", word]),
                _ if word.starts_with("`dbgprof ") && word.width() > room => lines.extend(continued_lines(word, room)),
                _ => lines.push(word.into()),
            }
        }
        for (index, line) in lines.iter().enumerate() {
            // A word longer than the line is a path or a command, which is of use only whole. It loses its indent first.
            let style = if self.has_colour { text_style.style() } else { Style::new() };
            let indent = &indent[..indent.len().min(self.columns.saturating_sub(line.width()))];
            if index == 0 && indent.len() < lead.width() && !lead.trim().is_empty() {
                self.lines.push(format!("{style}{}{style:#}", lead.trim_end()));
            }
            let lead = if index == 0 && indent.len() == lead.width() { lead } else { indent };
            self.lines.push(format!("{style}{lead}{line}{style:#}"));
        }
    }

    /// A line to be pasted, which is neither wrapped nor cut.
    pub fn verbatim(&mut self, text_style: TextStyle, text: &str) {
        let style = if self.has_colour { text_style.style() } else { Style::new() };
        self.lines.push(format!("  {style}{}{style:#}", printable(text)));
    }

    pub fn gap(&mut self) {
        if self.has_gaps && self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    pub fn into_text(self) -> String {
        self.lines.join("\n").trim_end().to_owned() + "\n"
    }
}

/// A command between backticks is one word, so that it can be copied from one line. So is a time with its unit.
fn words(text: &str) -> Vec<&str> {
    let starts_with_unit =
        |text: &str| ["s", "ms", "µs"].contains(&text.split([' ', ',', '.', ')', ';']).next().unwrap_or_default());
    let mut words = Vec::new();
    let mut start = 0;
    let mut is_quoted = false;
    for (at, c) in text.char_indices() {
        is_quoted ^= c == '`';
        if c == ' ' && !is_quoted && !starts_with_unit(&text[at + 1..]) {
            words.push(&text[start..at]);
            start = at + 1;
        }
    }
    words.push(&text[start..]);
    words.retain(|word| !word.is_empty());
    words
}

/// Breaks a shell command between its words, with a backslash at each break, so that it can still be pasted.
fn continued_lines(command: &str, room: usize) -> Vec<String> {
    const CONTINUATION: &str = " \\";
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_break = move |c| {
        is_quoted ^= c == '\'' && !is_escaped;
        is_escaped = c == '\\' && !is_quoted;
        c == ' ' && !is_quoted
    };
    let mut lines: Vec<String> = Vec::new();
    for word in command.split(is_break) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() + CONTINUATION.len() <= room => line.extend([" ", word]),
            last => {
                last.into_iter().for_each(|line| line.push_str(CONTINUATION));
                lines.push(word.into());
            }
        }
    }
    lines
}

/// Cuts the text to at most `width` columns, with an ellipsis for what is left out.
pub fn clip(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text;
    }
    let mut clipped = String::new();
    for c in text.chars() {
        if clipped.width() + c.width().unwrap_or(0).max(1) >= width {
            break;
        }
        clipped.push(c);
    }
    if width > 0 { clipped + "…" } else { clipped }
}

/// Cuts the start off a text whose end matters more, as the line does in `file:line`.
pub fn clip_start(text: &str, width: usize) -> String {
    clip(&text.chars().rev().collect::<String>(), width).chars().rev().collect()
}

/// Cuts or fills the text to exactly `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    let text = clip(text, width);
    let missing = width.saturating_sub(text.width());
    text + &" ".repeat(missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_broken_only_outside_its_quotes() {
        let lines = continued_lines(r"`dbgprof reach --ex 'if a > 0' 'it'\''s so' x`", 16);
        assert_eq!(lines, [r"`dbgprof reach \", r"--ex \", r"'if a > 0' \", r"'it'\''s so' \", "x`"]);
    }

    #[test]
    fn counts_columns_and_disarms_escapes() {
        assert_eq!(pad("核函数名", 6), "核函… ");
        assert_eq!(clip_start("solver.cu:88", 8), "…r.cu:88");
        assert_eq!(clip("a\x1b[2Jb", 20), "a\u{fffd}[2Jb");
    }
}
