//! Code between the user's and CUDA that the user did not write: Python's interpreter, PyTorch and MPI.

use super::FunctionCall;
use crate::recording::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framework {
    Python,
    PyTorch,
    Mpi,
}

impl Framework {
    pub fn of(module: &Module) -> Option<Self> {
        // The modules of Python's standard library that are written in C.
        module.path.contains("/lib-dynload/").then_some(Self::Python).or_else(|| Self::by_name(module.short_name()))
    }

    fn by_name(module: &str) -> Option<Self> {
        const MPI: [&str; 6] = ["libmpi", "libmpich", "libmpifort", "libopen-pal", "libopen-rte", "libpmix"];
        let version = module.trim_start_matches("lib").strip_prefix("python");
        if version
            .is_some_and(|version| version.trim_end_matches(['d', 't']).chars().all(|c| ".0123456789".contains(c)))
        {
            Some(Self::Python)
        } else if module.starts_with("libtorch") || module.starts_with("libc10") {
            Some(Self::PyTorch)
        } else {
            MPI.contains(&module.split('_').next().unwrap_or(module)).then_some(Self::Mpi)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::PyTorch => "PyTorch",
            Self::Mpi => "MPI",
        }
    }
}

impl<'r> FunctionCall<'r> {
    /// `addmm` for `at::_ops::addmm::call`, through which PyTorch dispatches that operator.
    pub fn operator(&self) -> Option<&'r str> {
        let name = self.symbol()?.strip_prefix("at::_ops::")?;
        name.strip_suffix("::call").or_else(|| name.strip_suffix("::redispatch"))
    }

    /// A node of PyTorch's backward pass, which has no Python above it.
    pub(super) fn is_backward_node(&self) -> bool {
        self.symbol().is_some_and(|name| name.starts_with("torch::autograd::generated::") && name.ends_with("::apply"))
    }

    /// Also in a program that has MPI linked in.
    pub fn is_in_mpi(&self) -> bool {
        self.framework == Some(Framework::Mpi) || self.symbol().is_some_and(|name| name.starts_with("PMPI_"))
    }

    /// A Python function of the standard library or of an installed package.
    pub fn is_installed_python(&self) -> bool {
        let marks = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];
        self.module.is_none()
            && self
                .source()
                .is_some_and(|at| at.file.starts_with('<') || marks.iter().any(|mark| at.file.contains(mark)))
    }
}

/// The operator that Python, or the backward pass, has called: the outermost after the last Python function.
pub fn operator_of<'r>(calls: &[FunctionCall<'r>]) -> Option<&'r str> {
    let below_python = calls.rsplit(|call| call.framework == Some(Framework::Python)).next()?;
    below_python.iter().find_map(FunctionCall::operator)
}

/// As PyTorch's own profiler names it.
pub fn operator_label(operator: &str) -> String {
    format!("aten::{operator}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_module_with_a_similar_name_is_the_users() {
        assert_eq!(["python3.12", "libpython3.13t", "python"].map(Framework::by_name), [Some(Framework::Python); 3]);
        assert_eq!(["libmpi", "libmpi_mpifh", "libmpi_cray"].map(Framework::by_name), [Some(Framework::Mpi); 3]);
        assert_eq!(["python_solver", "libmpiral", ""].map(Framework::by_name), [None; 3]);
    }
}
