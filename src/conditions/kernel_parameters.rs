//! Finds the names and the types of a kernel's parameters.
//!
//! Device code that was built with `-G` has both. Otherwise the kernel's host function has the types, and for a template the
//! names too. For any other kernel nvcc numbers them, and the names are read from the source.

use super::tokens::{Token, tokens_of};
use crate::symbols::DebugEntry;
use gimli::{DW_AT_decl_line, DW_AT_declaration, DW_TAG_GNU_formal_parameter_pack, DW_TAG_formal_parameter};
use regex::Regex;
use std::sync::LazyLock;
use std::time::SystemTime;

const NUMBERED_PARAMETER: &str = "__cuda_";
/// A kernel's name and parameters lie within this many lines of the line that the debug info has for it.
const LONGEST_HEAD: usize = 100;

/// In the order of the launch. A source that has changed since the module was `built` gives no names.
pub fn parameters_of<'d>(kernel: &DebugEntry<'d>, built: Option<SystemTime>) -> Vec<(String, DebugEntry<'d>)> {
    let definition = kernel.origins().take_while(|origin| origin.own(DW_AT_declaration).is_none()).last();
    // The parameters of a pack would shift the numbers of later ones.
    let declared = definition
        .iter()
        .flat_map(DebugEntry::children)
        .take_while(|entry| entry.tag() != DW_TAG_GNU_formal_parameter_pack);
    let parameters: Vec<_> = declared.filter(|entry| entry.tag() == DW_TAG_formal_parameter).collect();
    let mut names: Vec<_> = parameters.iter().map(|entry| entry.name().unwrap_or_default()).collect();
    let from_source = || {
        let file = kernel.source_file().filter(|file| {
            file.metadata().and_then(|file| file.modified()).is_ok_and(|changed| Some(changed) <= built)
        })?;
        names_in(
            &String::from_utf8_lossy(&std::fs::read(file).ok()?),
            &kernel.name()?,
            kernel.number(DW_AT_decl_line)? as usize,
        )
    };
    if names.iter().any(|name| name.starts_with(NUMBERED_PARAMETER)) {
        names = from_source().filter(|found| found.len() == names.len()).unwrap_or_default();
    }
    names.into_iter().zip(parameters).collect()
}

/// The names in the last list of parameters that begins on or before this line.
fn names_in(source: &str, kernel: &str, line: usize) -> Option<Vec<String>> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)//[^\n]*|/\*.*?\*/").expect("a fixed pattern"));
    let source = COMMENT.replace_all(source, |comment: &regex::Captures| comment[0].replace(|c| c != '\n', " "));
    let lines: Vec<_> = source.split_inclusive('\n').collect();
    let before = lines.get(line.saturating_sub(LONGEST_HEAD)..line)?.concat();
    let tokens = tokens_of(&(before.clone() + &lines[line..].iter().take(LONGEST_HEAD).copied().collect::<String>()));
    let is_head = |[name, bracket]: &[Token; 2]| {
        name.text.rsplit("::").next() == Some(kernel) && bracket.text == "(" && name.span.start < before.len()
    };
    let (mut names, mut depth, mut has_default) = (vec![String::new()], 0, false);
    for token in &tokens[tokens.array_windows().rposition(is_head)? + 2..] {
        match (depth, &*token.text) {
            (_, "#") => return None,
            (0, ")") => return Some(names),
            (0, ",") => {
                names.push(String::new());
                has_default = false;
            }
            (0, "=") => has_default = true,
            (0, name) if token.is_name() && !has_default => *names.last_mut()? = name.into(),
            (_, text) => {
                depth += token.nesting() + i32::from(text == "<")
                    - [">", ">>"].iter().find(|&&end| end == text).map_or(0, |end| end.len() as i32)
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_past_comments_templates_and_defaults() {
        let source = "void relax(int old);\n__global__ void relax(const float *__restrict__ cells, /* a, b */\n\
            View<Pair<int, long>> view, // relax(x)\n int sizes[N], long turn = FIRST)\n{\n  relax(other);\n";
        assert_eq!(names_in(source, "relax", 5).unwrap(), ["cells", "view", "sizes", "turn"]);
        assert_eq!(names_in("void relax(int a,\n#if WIDE\nint b\n#endif\n) {", "relax", 1), None);
    }
}
