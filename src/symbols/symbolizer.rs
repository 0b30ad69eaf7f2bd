//! Names the code of one module from its symbols, its imports and its debug info.

use super::debug_file;
use super::demangle::demangle;
use super::gdb_functions::GdbFunctionAddresses;
use super::image::ElfImage;
use super::imports::ImportedSymbols;
use super::launch_stubs::launched_kernel;
use super::lines::{DwarfLineResolver, FunctionAtAddress};
use super::split_dwarf::SplitDwarfLoader;
use super::table::SymbolTable;
use crate::arch::ElfAddress;
use crate::arch::code::CallInstructionTarget;
use crate::arch::registers::PUSHED_BY_CALL;
use crate::debugger::{self, Debugger};
use crate::recording::{Function, SourceLocation, cut_name};
use std::path::{Path, PathBuf};

const DEBUG_INFO: &str = ".debug_info";

pub struct ModuleSymbolizer {
    symbols: SymbolTable,
    imports: ImportedSymbols,
    lines: Option<DwarfLineResolver>,
    /// It is empty unless the module is a stripped gdb.
    gdb_functions: GdbFunctionAddresses,
}

impl ModuleSymbolizer {
    pub fn load(module: &ElfImage, path: &Path, debug_directories: &[PathBuf]) -> Self {
        let separate =
            (!module.has_section(DEBUG_INFO)).then(|| debug_file::find(module, path, debug_directories)).flatten();
        let (image, debug_path) = separate.as_ref().map_or((module, path), |(image, path)| (image, path));
        let mini_debug_info = separate.is_none().then(|| debug_file::mini_debug_info(module)).flatten();
        // The symbols come first, so that the memory for sorting them is free again when the debug info is inflated.
        let symbols = SymbolTable::of(separate.iter().map(|(image, _)| image).chain(&mini_debug_info).chain([module]));
        let lines = image.has_section(DEBUG_INFO).then(|| {
            let supplement = debug_file::find_supplement(image, debug_path, debug_directories);
            DwarfLineResolver::load(image, supplement.as_ref(), SplitDwarfLoader::of(path, debug_directories))
        });
        let is_stripped_gdb =
            !module.has_section(".symtab") && debugger::by_executable(path).is_some_and(Debugger::is_gdb_based);
        Self {
            symbols,
            imports: ImportedSymbols::of(module).unwrap_or_default(),
            lines: lines.flatten(),
            gdb_functions: if is_stripped_gdb {
                GdbFunctionAddresses::of(module)
            } else {
                GdbFunctionAddresses::default()
            },
        }
    }

    /// Returns the function at `address`, followed by the functions inlined into it. The list is empty if the code has
    /// no name.
    pub fn functions_at(&mut self, address: ElfAddress, function_start: Option<ElfAddress>) -> Vec<Function> {
        let mut functions = self.lines.as_mut().map_or_else(Vec::new, |lines| lines.functions_at(address));
        if PUSHED_BY_CALL == 0 && function_start.map(anywhere_in) == Some(address) {
            functions.truncate(1);
            functions.iter_mut().for_each(|outermost| outermost.source = None);
        }
        // The symbol table has the better name, because DWARF has libc's internal aliases and gives static functions no
        // namespace.
        let in_gdb = || self.gdb_functions.function_at(address).map(|function| function.name);
        if let Some(symbol) = self.symbols.name_at(address, function_start).or_else(in_gdb) {
            match functions.first_mut() {
                Some(outermost) => outermost.name = Some(symbol.into()),
                None => functions.push(FunctionAtAddress { name: Some(symbol.into()), source: None }),
            }
        }
        let named = functions.into_iter().filter_map(|found| Some((found.name?, found.source)));
        named.map(|(symbol, source)| function_from_symbol(&symbol, source)).collect()
    }

    /// Returns the function that is called by the call instruction whose last byte is at `address`.
    pub fn callee_at(&self, module: &ElfImage, address: ElfAddress) -> Option<Function> {
        let symbol = match module.call_before(address.offset(1))? {
            CallInstructionTarget::Slot(slot) => self.imports.in_slot(slot),
            CallInstructionTarget::Direct(start) => match module.plt_slot(start) {
                Some(slot) => self.imports.in_slot(slot),
                None => self.symbols.name_at(start, Some(start)),
            },
            CallInstructionTarget::Computed => None,
        };
        symbol.map(|symbol| function_from_symbol(symbol, None))
    }
}

/// The address of a frame whose function is known, but not its line. Only Arm has such frames, and no instruction starts or ends there.
pub fn anywhere_in(function: ElfAddress) -> ElfAddress {
    function.offset(1)
}

/// Whether the functions that a module does not export have names.
pub fn has_internal_symbols(path: &Path) -> bool {
    ElfImage::open(path).is_some_and(|module| {
        module.has_section(".symtab")
            || debug_file::find(&module, path, &[]).is_some()
            || debug_file::mini_debug_info(&module).is_some()
    })
}

/// Returns the function of a driver call that launches the kernel with this symbol.
pub fn launch_function(call: &str, kernel_symbol: &str) -> Function {
    Function { kernel: Some(function_from_symbol(kernel_symbol, None).name), ..function_from_symbol(call, None) }
}

pub(super) fn function_from_symbol(symbol: &str, source: Option<SourceLocation>) -> Function {
    let mut function = Function { name: demangle(symbol), source, kernel: launched_kernel(symbol) };
    [&mut function.name].into_iter().chain(&mut function.kernel).for_each(cut_name);
    function
}
