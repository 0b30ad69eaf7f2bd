//! Launch stubs: the host functions that a compiler puts between `kernel<<<…>>>` and the runtime.

/// A stub's name contains this, followed by the name of its kernel.
pub const STUB_MARK: &str = "__device_stub__";
/// nvcc puts one more function between a template kernel and its stub, with a name that starts with this.
pub const WRAPPER_MARK: &str = "__wrapper__device_stub_";

/// Whether the function is a stub, or the wrapper of one.
pub fn is_stub(function: &str) -> bool {
    function.contains("__device_stub_")
}

/// How a stub's symbol names its kernel.
#[derive(Debug, PartialEq, Eq)]
pub enum StubNamingScheme {
    /// nvcc includes the kernel's own mangled symbol, which is this.
    Mangled(String),
    /// clang puts [`STUB_MARK`] before the kernel's last name, and keeps its namespace and template arguments.
    Marked,
}

/// `None` if the symbol is not that of a stub.
pub fn kernel_in_stub(symbol: &str) -> Option<StubNamingScheme> {
    let (before, rest) = symbol.split_at(symbol.find(STUB_MARK)?);
    // In a mangled symbol the stub's own name has its length in front.
    let unprefixed = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let length = before[unprefixed.len()..].parse().ok();
    let inner = length.and_then(|length| rest.get(..length)).unwrap_or(rest).strip_prefix(STUB_MARK)?;
    let is_mangled = inner
        .strip_prefix('Z')
        .is_some_and(|name| name.starts_with(|c: char| c.is_ascii_digit() || "NLZS".contains(c)));
    Some(if is_mangled { StubNamingScheme::Mangled(format!("_{inner}")) } else { StubNamingScheme::Marked })
}
