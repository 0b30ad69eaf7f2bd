//! Parses the output of `info breakpoints`.

use crate::recording::{BreakpointNumber, ObservedBreakpoint, ObservedBreakpointKind};

/// A regular expression for a line that names nothing.
pub const FIXED_LINE_PATTERN: &str = r"^(?:Num .*|No breakpoints.*|\s+[a-z]+ already hit \d+ times?)$";
/// A regular expression for the line of an entry, or of one of its places, up to where the user's names can begin.
pub const ENTRY_PATTERN: &str = r"^\d+(?: +[a-z ]+ (?:keep|del|dis)|\.\d+) +(?:y-?|n|N\*)(?: +<(?:PENDING|MULTIPLE)>)?";
/// A regular expression for the words before an entry's condition.
pub const CONDITION_PATTERN: &str = r"^\s+stop only if";

#[derive(Clone, Debug, PartialEq)]
pub struct ListedBreakpoint {
    pub number: BreakpointNumber,
    pub kind: ObservedBreakpointKind,
    /// gdb counts only the hits that meet the condition.
    pub hits: u64,
    /// It stops only under a condition, or only in one thread or frame.
    pub has_condition: bool,
    /// gdb has disabled it at one of its places, since the condition is invalid there.
    pub has_invalid_condition: bool,
    pub is_pending: bool,
    /// The entry on one line, without its addresses.
    pub description: String,
    pub is_enabled: bool,
    /// It does nothing but stop at its places, unlike a watchpoint or a dprintf.
    pub is_plain: bool,
    pub is_for_one_thread: bool,
    pub condition: Option<String>,
    pub ignore_count: u64,
    pub places: Vec<ListedPlace>,
    /// As the user gave it.
    pub pending_location: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ListedPlace {
    pub address: u64,
    /// cuda-gdb disables the place in a kernel's host function.
    pub is_enabled: bool,
    pub function: Option<String>,
    pub line: Option<u32>,
}

impl ListedBreakpoint {
    /// Whether the entry with this number cannot have been what was read from the debugger's memory. A kernel's breakpoint
    /// moves to another line when its module is unloaded.
    pub(super) fn contradicts(&self, observed: &ObservedBreakpoint, may_be_in_kernel: bool) -> bool {
        use ObservedBreakpointKind::*;
        // gdb decides anew at each start whether a debug register can do a watchpoint's work.
        let family = |kind| if kind == SoftwareWatchpoint { HardwareWatchpoint } else { kind };
        let place = self.description.split(", ").next().and_then(|first| first.rsplit_once(" at "));
        let listed_line = place.and_then(|(_, place)| place.rsplit_once(':')?.1.parse::<u32>().ok());
        let lines: Vec<_> = observed.places.iter().filter_map(|place| Some(place.source.as_ref()?.line)).collect();
        let is_elsewhere = listed_line.is_some_and(|line| !lines.is_empty() && !lines.contains(&line));
        family(self.kind) != family(observed.kind) || (is_elsewhere && !may_be_in_kernel)
    }
}

pub fn parse(listing: &str) -> Vec<ListedBreakpoint> {
    let mut entries: Vec<ListedBreakpoint> = Vec::new();
    for line in listing.lines() {
        if let Some(entry) = begun_by(line) {
            entries.push(entry);
        } else if let Some(entry) = entries.last_mut().filter(|_| line.starts_with(char::is_whitespace)) {
            entry.description += &format!(", {}", shortened(line));
        }
        let Some(entry) = entries.last_mut() else { continue };
        entry.has_condition |= line.trim_start().starts_with("stop only i");
        entry.has_invalid_condition |= line.contains(" N* ");
        entry.is_pending |= line.contains("<PENDING>");
        entry.hits = hits_in(line).unwrap_or(entry.hits);
        entry.is_for_one_thread |= line.starts_with("\tstop only in ");
        if let Some(condition) = line.strip_prefix("\tstop only if ") {
            entry.condition = Some(condition.trim_end_matches(" (host evals)").into());
        }
        if let Some(count) = line.strip_prefix("\tignore next ") {
            entry.ignore_count = count.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
        }
        if line.starts_with(|first: char| first.is_ascii_digit()) {
            entry.places.extend(place_in(line));
            // A location of a library that has been unloaded is pending too.
            let pending = line.split_once(" y ").and_then(|(_, rest)| rest.trim_start().strip_prefix("<PENDING>"));
            entry.pending_location =
                pending.map(|location| location_name(location.trim()).into()).or(entry.pending_location.take());
        }
    }
    entries
}

/// `None` unless this is the first line of an entry.
fn begun_by(line: &str) -> Option<ListedBreakpoint> {
    let (number, rest) = line.split_once(' ')?;
    let number = BreakpointNumber(number.parse().ok()?);
    let words: Vec<_> = rest.split_whitespace().take(2).collect();
    let kind = match words[..] {
        ["hw", "breakpoint"] => ObservedBreakpointKind::HardwareBreakpoint,
        ["hw" | "read" | "acc", "watchpoint"] => ObservedBreakpointKind::HardwareWatchpoint,
        ["watchpoint", ..] => ObservedBreakpointKind::SoftwareWatchpoint,
        ["catchpoint", ..] => ObservedBreakpointKind::Catchpoint,
        ["autostep", ..] => ObservedBreakpointKind::Autostep,
        _ => ObservedBreakpointKind::Breakpoint,
    };
    Some(ListedBreakpoint {
        number,
        kind,
        hits: 0,
        has_condition: false,
        has_invalid_condition: false,
        is_pending: false,
        description: shortened(line),
        is_enabled: rest.split_whitespace().take(4).any(|word| word == "y"),
        is_plain: matches!(words[..], ["breakpoint", _] | ["hw", "breakpoint"]),
        is_for_one_thread: false,
        condition: None,
        ignore_count: 0,
        places: Vec::new(),
        pending_location: None,
    })
}

/// The line ends like `y   0x15bb in descend(long) at a.c:17`, or like `y   0x15bb <descend+4>`.
fn place_in(line: &str) -> Option<ListedPlace> {
    let (columns, rest) = line.split_once(" 0x")?;
    let state = columns.split_whitespace().last().filter(|state| ["y", "y-", "n", "N*"].contains(state))?;
    let (address, what) = rest.split_once(' ')?;
    let source = what.strip_prefix("in ").and_then(|what| what.rsplit_once(" at "));
    Some(ListedPlace {
        address: u64::from_str_radix(address, 16).ok()?,
        is_enabled: state == "y",
        function: source
            .map(|(function, _)| function)
            .or_else(|| what.trim().strip_prefix('<')?.strip_suffix('>')?.split('+').next())
            .map(String::from),
        line: source.and_then(|(_, source)| source.rsplit_once(':')?.1.split(' ').next()?.parse().ok()),
    })
}

/// Takes the options and the quotes off a location that names a function.
fn location_name(location: &str) -> &str {
    location.trim_start_matches("-qualified ").trim_start_matches("-function ").trim_matches('\'')
}

fn hits_in(line: &str) -> Option<u64> {
    let (_, rest) = line.split_once(" already hit ")?;
    rest.split(' ').next()?.parse().ok()
}

fn shortened(line: &str) -> String {
    let is_telling = |word: &&str| !word.starts_with("0x") && !["keep", "y"].contains(word);
    line.split_whitespace().filter(is_telling).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_has_its_kind_its_hits_and_its_conditions() {
        let entries = parse(
            "Num     Type           Disp Enb Address    What
1       breakpoint     keep y   <MULTIPLE>
\tstop only if cell < 0
\tbreakpoint already hit 12 times
1.1                         N*  0x1 in flux at a.cu:13
2       hw watchpoint  keep y              total
3       watchpoint     keep y              cells
4       dprintf        keep y   <PENDING>  step
",
        );
        use ObservedBreakpointKind::*;
        let kinds: Vec<_> = entries.iter().map(|entry| entry.kind).collect();
        assert_eq!(kinds, [Breakpoint, HardwareWatchpoint, SoftwareWatchpoint, Breakpoint]);
        assert!(entries[0].hits == 12 && entries[0].has_condition && entries[0].has_invalid_condition);
        assert_eq!(entries[1].description, "2 hw watchpoint total");
        assert!(entries[3].is_pending && !entries[3].has_condition && !entries[0].is_pending);
        assert_eq!((entries[0].condition.as_deref(), entries[0].places[0].is_enabled), (Some("cell < 0"), false));
        assert_eq!((entries[3].is_plain, entries[3].pending_location.as_deref()), (false, Some("step")));
        let [entry] = &parse("5  breakpoint  del  y  0x1f in f(int) at a b.c:7\n\tignore next 12 hits\n")[..] else {
            panic!()
        };
        let place = ListedPlace { address: 0x1f, is_enabled: true, function: Some("f(int)".into()), line: Some(7) };
        assert_eq!((&entry.places[..], entry.ignore_count, entry.is_enabled), (&[place][..], 12, true));
        assert_eq!(parse("No breakpoints or watchpoints.\n"), []);
    }
}
