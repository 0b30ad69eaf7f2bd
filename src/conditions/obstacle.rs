//! Why a part of a condition cannot be tested inside the program.

/// Why a part of a condition has not been compiled.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    /// Only the debugger can test it, or tell that it is wrong.
    #[error("only the debugger can test it")]
    NeedsDebugger,
    #[error("`{0}` is optimized out there")]
    OptimizedOut(String),
    #[error("{0}")]
    Mistake(String),
}

pub type Compiled<T> = Result<T, Obstacle>;

pub trait OrDebugger<T> {
    fn or_debugger(self) -> Compiled<T>;
}

impl<T> OrDebugger<T> for Option<T> {
    fn or_debugger(self) -> Compiled<T> {
        self.ok_or(Obstacle::NeedsDebugger)
    }
}

impl From<gimli::Error> for Obstacle {
    fn from(_: gimli::Error) -> Self {
        Self::NeedsDebugger
    }
}
