//! From an address in an ELF file to functions, files and lines.

mod cuda_names;
mod debug_file;
mod demangle;
mod fatbin;
mod image;
mod imports;
mod lines;
mod names;
mod table;

pub use fatbin::has_device_debug_code;
pub use image::{Image, Reader, Section};
pub use names::Names;
