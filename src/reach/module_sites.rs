//! Finds the functions of one module that must be hooked.

use super::names::{FittingFunction, fitting_functions};
use super::settings::ReachSettings;
use crate::arch::ElfAddress;
use crate::cuda::handles::{self, KernelHandleLayout, KernelLaunchCall};
use crate::linux::procfs::MemoryMapping;
use crate::symbols::{ElfImage, FunctionList};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};

/// The dynamic loader calls this function before and after each change to the list of libraries.
const LOADER_FUNCTION: &str = "_dl_debug_state";
/// glibc's `r_debug`, and the offset of its field that is zero once the change is complete.
const LOADER_STATE: (&str, i64) = ("_r_debug", 24);
/// Go makes system calls without libc.
const GO_SECTION: &str = ".go.buildinfo";

#[derive(Clone, Debug)]
pub enum HookPurpose {
    /// `state` is the distance from the function to the loader's state.
    Loader {
        state: Option<i64>,
    },
    Counted(FittingFunction),
    Launch(&'static KernelLaunchCall),
    Unload,
    Write,
    WriteOfVectors,
}

impl HookPurpose {
    pub fn counted_function(&self) -> Option<&FittingFunction> {
        if let Self::Counted(function) = self { Some(function) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct HookSite {
    pub purpose: HookPurpose,
    pub address: ElfAddress,
    pub size: u64,
}

/// A libcuda whose kernel handles dbgprof can read.
#[derive(Clone, Copy)]
pub struct ReadableDriver<A> {
    pub layout: &'static KernelHandleLayout,
    /// The functions of [`handles::DRAINING_CALLS`].
    pub draining_calls: Option<[A; 2]>,
}

pub struct ModuleSites {
    pub path: PathBuf,
    pub image: ElfImage,
    pub sites: Vec<HookSite>,
    pub driver: Option<ReadableDriver<ElfAddress>>,
    /// The module writes its output without a call that can be hooked.
    pub writes_directly: bool,
    has_inlined_calls: OnceCell<bool>,
}

impl ModuleSites {
    pub fn of(mapping: &MemoryMapping, is_executable: bool, settings: &ReachSettings) -> Option<Self> {
        let (path, image) = (mapping.path.clone(), ElfImage::open(&mapping.path).filter(|_| !mapping.is_deleted)?);
        let file_name = path.file_name()?.to_string_lossy();
        let functions = functions_of(&image, &path);
        let named = |name: &str, purpose: HookPurpose| {
            let function = functions.containing(name).into_iter().find(|function| function.symbol == name)?;
            Some(HookSite { purpose, address: function.address, size: function.size })
        };
        let (mut sites, is_static) = (Vec::new(), is_executable && !image.has_section(".interp"));
        if file_name.starts_with("ld-")
            || file_name.starts_with("ld.so")
            || (mapping.is_libc() && image.export(LOADER_FUNCTION).is_some())
        {
            let state = image.export(LOADER_STATE.0).zip(image.export(LOADER_FUNCTION));
            let state = state.map(|(state, function)| state.0.wrapping_sub(function.0) as i64 + LOADER_STATE.1);
            sites.extend(named(LOADER_FUNCTION, HookPurpose::Loader { state }));
        }
        // musl's stdio makes its system calls itself.
        let mut writes_directly = image.has_section(GO_SECTION)
            || file_name.starts_with("ld-musl")
            || path.parent().is_some_and(|folder| folder.to_string_lossy().contains("musl"));
        if (mapping.is_libc() || is_static) && (settings.after_output.is_some() || settings.debugs_kernels()) {
            let write = named("write", HookPurpose::Write);
            writes_directly |= write.is_none();
            sites.extend(write);
            sites.extend(settings.after_output.as_ref().and_then(|_| named("writev", HookPurpose::WriteOfVectors)));
        }
        let mut driver = None;
        if let Some(target) = &settings.target {
            let site = |function: FittingFunction| HookSite {
                address: function.address,
                size: function.size,
                purpose: HookPurpose::Counted(function),
            };
            sites.extend(fitting_functions(&target.pattern, &functions, &image).into_iter().map(site));
            if let Some(layout) = handles::handle_layout(&file_name) {
                sites.extend(
                    handles::COUNTED_LAUNCH_CALLS.iter().filter_map(|call| named(call.name, HookPurpose::Launch(call))),
                );
                sites.extend(handles::UNLOAD_CALLS.iter().filter_map(|call| named(call, HookPurpose::Unload)));
                let [is_capturing, synchronize] = handles::DRAINING_CALLS.map(|call| image.export(call));
                driver = Some(ReadableDriver { layout, draining_calls: is_capturing.zip(synchronize).map(Into::into) });
            }
        }
        Some(Self { path, image, sites, driver, writes_directly, has_inlined_calls: OnceCell::new() })
    }

    pub fn functions(&self) -> FunctionList<'_> {
        functions_of(&self.image, &self.path)
    }

    /// Only the first function that fits is looked up, since a template can have thousands of instances.
    pub fn has_inlined_calls(&self, function: &FittingFunction) -> bool {
        let first = self.sites.iter().find_map(|site| site.purpose.counted_function());
        first.is_some_and(|first| first.address == function.address)
            && *self.has_inlined_calls.get_or_init(|| self.functions().has_inlined_calls(function.address))
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_of_the_system(&self) -> bool {
        is_of_the_system(&self.path)
    }
}

/// The debug files of the system's libraries are left out. Their internal functions have common names such as `compare`.
fn functions_of<'a>(image: &'a ElfImage, path: &Path) -> FunctionList<'a> {
    FunctionList::of(image, path, !is_of_the_system(path))
}

fn is_of_the_system(path: &Path) -> bool {
    ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/bin", "/usr/bin"].iter().any(|folder| path.starts_with(folder))
}
