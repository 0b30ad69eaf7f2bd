//! The release of a debugger, for the few differences about which it cannot be asked.

/// The first two numbers of a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

impl Release {
    /// `version` is a name with a number, such as `gdb 8.2-19.el8`. `None` for another debugger than `name`.
    pub fn of(name: &str, version: &str) -> Option<Self> {
        let mut numbers = version.strip_prefix(name)?.trim().split(|c: char| !c.is_ascii_digit());
        Some(Self(numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_distributions_version_and_no_other_debuggers() {
        assert_eq!(Release::of("gdb", "gdb 8.2-19.el8"), Some(Release(8, 2)));
        assert_eq!(["cuda-gdb 13.0", "gdb"].map(|version| Release::of("gdb", version)), [None, None]);
    }
}
