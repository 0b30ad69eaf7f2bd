//! Finds out the size of the terminal that output goes to, and whether it shows colour.

use crate::report::TerminalSizeAndColour;
use std::io::IsTerminal;
use std::os::fd::AsFd;

pub fn screen_of(stream: &(impl AsFd + IsTerminal)) -> TerminalSizeAndColour {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    if !stream.is_terminal() {
        let columns = variable("COLUMNS").and_then(|columns| columns.parse().ok());
        return TerminalSizeAndColour {
            columns: columns.unwrap_or(TerminalSizeAndColour::PLAIN.columns),
            ..TerminalSizeAndColour::PLAIN
        };
    }
    let (columns, rows) =
        terminal_size::terminal_size_of(stream).map_or((80, 24), |(width, height)| (width.0, height.0));
    let has_colour = variable("NO_COLOR").is_none() && variable("TERM").is_none_or(|term| term != "dumb");
    TerminalSizeAndColour { columns: columns.into(), rows: rows.into(), has_colour }
}
