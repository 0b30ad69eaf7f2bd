//! Parses the lines of a perf map. Each is `START SIZE NAME`, with both numbers in hexadecimal.

use super::symbolizer::function_from_symbol;
use crate::arch::Address;
use crate::recording::{Function, SourceLocation, cut_name};
use std::ops::Range;

pub fn parse_perf_map_line(line: &str) -> Option<(Range<Address>, &str)> {
    let hex = |digits: &str| u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok();
    let (start, rest) = line.split_once(' ')?;
    let (size, name) = rest.split_once(' ')?;
    let (start, size) = (hex(start)?, hex(size).filter(|&size| size > 0)?);
    Some((Address(start)..Address(start.checked_add(size)?), name.trim())).filter(|(_, name)| !name.is_empty())
}

/// Turns a name from a perf map into a function. Python writes `py::FUNCTION:FILE`, without a line number.
pub fn generated_function(name: &str) -> Function {
    let Some((own_name, file)) = name.strip_prefix("py::").and_then(|rest| rest.split_once(':')) else {
        return function_from_symbol(name, None);
    };
    python_function(own_name, file, 0)
}

pub fn python_function(name: &str, file: &str, line: u32) -> Function {
    let mut source = SourceLocation { file: file.into(), line };
    cut_name(&mut source.file);
    function_from_symbol(&format!("py::{name}"), Some(source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_spaces_and_takes_pythons_file_apart() {
        assert_eq!(parse_perf_map_line("0x10 b JS:*a b"), Some((Address(0x10)..Address(0x1b), "JS:*a b")));
        assert_eq!(
            parse_perf_map_line("ffffffffffffffff 2 wraps")
                .or(parse_perf_map_line("10 0 empty"))
                .or(parse_perf_map_line("10 b ")),
            None
        );
        let function = generated_function("py::Net.forward:/a:b/net.py");
        assert_eq!((&*function.name, &*function.source.unwrap().to_string()), ("py::Net.forward", "net.py"));
    }
}
