//! Cuts long names where they do not differ from each other.

use super::page::{clip, clip_start};
use crate::text::printable;
use unicode_width::UnicodeWidthStr;

/// Keeps both ends of a name. Its start says what it is, and its end tells a template's instances apart.
pub fn clip_middle(name: &str, width: usize) -> String {
    let name = printable(name);
    if name.width() <= width || width < 3 {
        return clip(&name, width);
    }
    let start = clip(&name, width / 3 + 1);
    let end = clip_start(&name, width - start.width() + 1);
    start + end.trim_start_matches('…')
}

/// Cuts each name to `width` columns. Names that would then read alike keep the part at which they begin to differ.
pub fn clip_distinctly(names: &[&str], width: usize) -> Vec<String> {
    let clipped: Vec<_> = names.iter().map(|name| clip_middle(name, width)).collect();
    let distinct = |(index, name): (usize, &&str)| {
        let alike = names.iter().zip(&clipped).filter(|&(other, its)| other != name && *its == clipped[index]);
        let Some(difference) = alike.map(|(other, _)| first_difference(name, other)).max() else {
            return clipped[index].clone();
        };
        let start = clip(name, width / 3 + 1);
        let room = width.saturating_sub(start.width());
        let before = clip_start(&name[..difference], room / 3);
        let before = before.trim_start_matches('…');
        format!("{start}{before}{}", clip(&name[difference..], room - before.width()))
    };
    names.iter().enumerate().map(distinct).collect()
}

/// An index into `name`.
fn first_difference(name: &str, other: &str) -> usize {
    let mut others = other.chars();
    name.char_indices().find(|&(_, c)| others.next() != Some(c)).map_or(name.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_both_ends() {
        assert_eq!(clip_middle("parallel_for<advect::lambda#12>", 20), "parall…t::lambda#12>");
        assert_eq!(clip_middle("step", 20), "step");
        assert!(clip_middle("核函数名核函数名", 9).width() <= 9);
    }

    #[test]
    fn names_that_differ_in_the_middle_keep_that_part() {
        let names =
            ["solver::sweep<direction_x, boundary_policy>", "solver::sweep<direction_y, boundary_policy>", "copy"];
        assert_eq!(clip_distinctly(&names, 21), ["solver:…on_x, bounda…", "solver:…on_y, bounda…", "copy"]);
    }
}
