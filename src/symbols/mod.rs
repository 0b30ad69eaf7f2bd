//! Translates an address in an ELF file to functions, files and lines.

mod debug_file;
mod demangle;
mod entries;
mod function_list;
pub mod gdb_functions;
mod image;
mod imports;
mod launch_stubs;
mod lines;
mod nvcc_version;
mod perf_map;
mod split_dwarf;
mod symbolizer;
mod table;

pub use demangle::{demangle, without_clone_suffix};
pub use entries::{DebugEntries, DebugEntry};
pub use function_list::{DefinedFunction, FunctionList};
pub use image::{ElfImage, ElfSection, SectionReader};
pub use launch_stubs::launched_kernel;
pub use perf_map::{generated_function, parse_perf_map_line, python_function};
pub use symbolizer::{ModuleSymbolizer, anywhere_in, has_internal_symbols, launch_function};

/// Reads the bytes as a symbol, as a line of a perf map and as a fatbin.
#[cfg(any(test, fuzzing))]
pub fn parse_names(bytes: &[u8]) -> crate::recording::Function {
    crate::cuda::fatbin::has_debug_code(bytes);
    let text = String::from_utf8_lossy(bytes);
    generated_function(parse_perf_map_line(&text).map_or(&text, |(_, name)| name))
}
