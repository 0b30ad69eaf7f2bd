//! Code between the user's and CUDA that the user did not write: Python's interpreter, PyTorch and MPI.

use crate::recording::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeFramework {
    Python,
    PyTorch,
    Mpi,
}

impl RuntimeFramework {
    pub fn of(module: &Module) -> Option<Self> {
        // The modules of Python's standard library that are written in C.
        module.path.contains("/lib-dynload/").then_some(Self::Python).or_else(|| Self::by_name(module.short_name()))
    }

    fn by_name(module: &str) -> Option<Self> {
        // Open MPI's plugins begin with `mca_`.
        const MPI: [&str; 7] = ["mca", "libmpi", "libmpich", "libmpifort", "libopen-pal", "libopen-rte", "libpmix"];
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

/// A library through which the ranks of a parallel job wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RankLibrary {
    Mpi,
    /// It includes gloo.
    TorchDistributed,
    Nccl,
}

impl RankLibrary {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mpi => "MPI",
            Self::TorchDistributed => "torch.distributed",
            Self::Nccl => "NCCL",
        }
    }
}

/// The operator's name as PyTorch's own profiler shows it.
pub fn operator_label(operator: &str) -> String {
    format!("aten::{operator}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_module_with_a_similar_name_is_the_users() {
        assert_eq!(
            ["python3.12", "libpython3.13t", "python"].map(RuntimeFramework::by_name),
            [Some(RuntimeFramework::Python); 3]
        );
        assert_eq!(
            ["libmpi", "libmpi_mpifh", "libmpi_cray"].map(RuntimeFramework::by_name),
            [Some(RuntimeFramework::Mpi); 3]
        );
        assert_eq!(["python_solver", "libmpiral", ""].map(RuntimeFramework::by_name), [None; 3]);
    }
}
