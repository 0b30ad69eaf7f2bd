//! Finds the addresses in one module of the line, the inlined calls or the condition that the user has asked for. The debugger
//! is asked, without a process, so that they are the addresses of its own breakpoint.

use super::module_sites::ModuleSites;
use super::names::FittingName;
use super::settings::{CountedTarget, ReachSettings};
use crate::arch::ElfAddress;
use crate::conditions::{CompiledCondition, Condition, Obstacle, Scope};
use crate::cpp_names::{FunctionPattern, identifier, without_parameters};
use crate::debugger::breakpoint_listing::{self, ListedPlace};
use crate::debugger::gdb_hand_over::location_of_symbol;
use crate::host::file_in_memory;
use crate::symbols::{DebugEntries, DebugEntry, demangle, launched_kernel};
use crate::text;
use nix::unistd::getppid;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::time::Duration;

#[derive(Default)]
pub struct TargetPlaces {
    pub on_host: Vec<(ElfAddress, CompiledCondition)>,
    /// The symbols of the kernels that have the line.
    pub kernels: Vec<String>,
    /// The host has no code at the line, and the module has code for the GPU.
    pub may_be_on_gpu: bool,
    /// gdb cannot find the line, since the compiler has marked no statement there. GCC leaves the marks out of optimized templates.
    /// Or it knows the function only by a longer name, as in Rust.
    pub are_unmarked: bool,
    /// What the user should be told.
    pub remarks: Vec<String>,
    pub mistake: Option<String>,
}

impl TargetPlaces {
    pub fn of(module: &ModuleSites, target: &CountedTarget, settings: &ReachSettings) -> Self {
        let mut places = Self::default();
        let functions: Vec<_> = module.counted_functions().collect();
        if functions.iter().any(|function| function.launches_kernel) {
            let symbols =
                functions.iter().map(|function| launched_kernel(&function.symbol).unwrap_or(function.symbol.clone()));
            places.check_kernels(module, target, symbols.take(1));
            return places;
        }
        let word = target.line.as_ref().map_or(target.pattern.word(), |line| line.file_name());
        let entries = module.debug_entries().filter(|entries| entries.may_mention(word));
        let is_needed = match (&target.line, &target.condition, entries) {
            (None, Some(_), None) => !functions.is_empty(),
            (None, None, Some(entries)) => entries.has_inlined(word),
            _ => entries.is_some(),
        };
        if !is_needed {
            return places;
        }
        // Before version 12, gdb takes a template only with its arguments.
        let symbols = functions
            .iter()
            .filter(|_| target.condition.is_some())
            .map(|function| location_of_symbol(&function.symbol));
        let locations: Vec<_> = [target.location()].into_iter().chain(symbols).collect();
        let (mut listed, complaint) = ask_debugger(module, settings, &locations, "");
        places.are_unmarked = target.line.is_none() && complaint.ends_with("not defined.");
        if let Some((wanted, entries)) = target.line.as_ref().zip(entries)
            && listed.iter().all(|place| place.line != Some(wanted.line))
            && let unmarked @ [_, ..] = &entries.addresses_of_line(wanted.file.as_ref(), wanted.line)[..]
        {
            listed = unmarked
                .iter()
                .map(|address| ListedPlace { address: address.0, is_enabled: true, function: None, line: None })
                .collect();
            places.are_unmarked = true;
        }
        listed.sort_by_key(|place| std::cmp::Reverse(place.address));
        listed.dedup_by_key(|place| place.address);
        let addresses = match target.line {
            Some(_) => places.addresses_of_line(module, target, &listed, settings),
            None => addresses_of_function(module, target, &listed),
        };
        match &target.condition {
            Some(condition) => places.compile(module, condition, &addresses),
            None => {
                places.on_host = addresses.into_iter().map(|address| (address, CompiledCondition::default())).collect()
            }
        }
        let rest = places.on_host.iter().find_map(|(_, compiled)| compiled.for_debugger.first().cloned());
        if let Some((rest, condition)) = rest.zip(target.condition.as_ref()) {
            let locations =
                if places.are_unmarked { vec![format!("*{:#x}", places.on_host[0].0.0)] } else { locations };
            match ask_debugger(module, settings, &locations, &format!(" if {}", condition.for_debugger())) {
                (accepted, error) if accepted.iter().all(|place| !place.is_enabled) => {
                    places.mistake = Some(format!("{} says: {error}", settings.debugger.name))
                }
                _ if places.are_unmarked && places.on_host.len() > 1 => {
                    places.mistake = Some(format!(
                        "only the debugger can test `{rest}`, and it cannot find all instances of that place"
                    ))
                }
                _ => places.remarks.push(format!(
                    "only the debugger can test `{rest}`, so it attaches whenever the rest of the condition holds. \
                     As at any breakpoint, it runs a called function in the program, and stops if it meets an error"
                )),
            }
        }
        places
    }

    fn addresses_of_line(
        &mut self,
        module: &ModuleSites,
        target: &CountedTarget,
        listed: &[ListedPlace],
        settings: &ReachSettings,
    ) -> Vec<ElfAddress> {
        let mut on_host = Vec::new();
        self.may_be_on_gpu = listed.is_empty() && module.has_gpu_code() && settings.watches_kernels();
        for place in listed {
            let address = ElfAddress(place.address);
            let scope = Scope::at(&module.image, module.debug_entries(), address);
            let wanted = target.line.as_ref().map(|wanted| wanted.line.into());
            let kernel = scope
                .functions()
                .find(|(symbol, first_line)| *first_line <= wanted && module.is_kernel(symbol))
                .map(|(symbol, _)| symbol);
            // Where a line has no code, gdb takes the next that has.
            let later = place.line.filter(|&line| target.line.as_ref().is_some_and(|wanted| wanted.line != line));
            match (kernel, later) {
                (Some(kernel), _) => self.kernels.push(kernel),
                (None, Some(_)) if module.has_gpu_code() && settings.watches_kernels() => self.may_be_on_gpu = true,
                (None, _) => {
                    self.remarks.extend(
                        later.map(|line| format!("{} has no code, so line {line} stands for it", target.pattern.text)),
                    );
                    on_host.push(address);
                }
            }
        }
        self.check_kernels(module, target, self.kernels.first().cloned().into_iter());
        on_host
    }

    fn check_kernels(
        &mut self,
        module: &ModuleSites,
        target: &CountedTarget,
        mut symbols: impl Iterator<Item = String>,
    ) {
        self.mistake = symbols.find_map(|symbol| mistake_at_launch(module, &symbol, target.condition.as_ref()?));
    }

    fn compile(&mut self, module: &ModuleSites, condition: &Condition, addresses: &[ElfAddress]) {
        let mut obstacle = None;
        for &address in addresses {
            match CompiledCondition::of(condition, &Scope::at(&module.image, module.debug_entries(), address)) {
                Ok(compiled) => self.on_host.push((address, compiled)),
                Err(found) => obstacle = Some(found),
            }
        }
        match obstacle {
            Some(obstacle) if self.on_host.is_empty() => self.mistake = Some(obstacle.to_string()),
            Some(obstacle) => self.remarks.push(format!(
                "the condition is left out at {} of {} places in {}: {obstacle}",
                text::count((addresses.len() - self.on_host.len()) as u64),
                text::count(addresses.len() as u64),
                module.name()
            )),
            None => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.on_host.is_empty() && self.kernels.is_empty() && !self.may_be_on_gpu && self.mistake.is_none()
    }
}

/// If a part is left to cuda-gdb, it gets the whole condition. It disables a breakpoint with a name that it does not know.
fn mistake_at_launch(module: &ModuleSites, symbol: &str, condition: &Condition) -> Option<String> {
    let compiled = match condition_at_launch(module, symbol, condition) {
        Some(Err(mistake)) => return Some(mistake.to_string()),
        Some(Ok(compiled)) => compiled,
        None => CompiledCondition::none_of(condition),
    };
    let part = compiled.for_debugger.first().filter(|_| module.image.lacks_device_debug_info())?;
    Some(format!(
        "`{part}` needs cuda-gdb, which does not know `{}` in a kernel that was built without -G. Build it with -G. \
         A condition on nothing but the kernel's arguments also works with -g, if the source is unchanged and in its place",
        condition.first_kernel_variable()?
    ))
}

/// `None` unless the module has the kernel, with debug info.
pub fn condition_at_launch(
    module: &ModuleSites,
    symbol: &str,
    condition: &Condition,
) -> Option<Result<CompiledCondition, Obstacle>> {
    // The host function of a template is static, and so has another symbol.
    let by_name = || {
        let (pattern, list) = (FunctionPattern::new(&demangle(symbol)), module.function_list());
        let functions = list.containing(pattern.word());
        functions
            .iter()
            .find(|function| !function.symbol.contains('.') && FittingName::of(&pattern, function.symbol).is_some())
            .map(|function| function.address)
    };
    let on_gpu =
        module.image.debug_cubin_with(symbol).and_then(|cubin| DebugEntries::of(&cubin, &module.readable_path));
    let on_host = || {
        std::iter::successors(
            module.debug_entries()?.scope_at(module.image.symbol(symbol).or_else(by_name)?),
            DebugEntry::parent,
        )
        .find(|scope| scope.tag() == gimli::DW_TAG_subprogram)
    };
    let kernel = on_gpu.as_ref().and_then(|entries| entries.function_with(symbol)).or_else(on_host)?;
    let built = module.readable_path.metadata().and_then(|file| file.modified()).ok();
    Some(CompiledCondition::of(condition, &Scope::of_launch(&module.image, &kernel, built)))
}

/// gdb also finds the name in any namespace. Without a condition, calls that are not inlined are counted at their entry.
fn addresses_of_function(module: &ModuleSites, target: &CountedTarget, listed: &[ListedPlace]) -> Vec<ElfAddress> {
    let fit_of = |place: &ListedPlace| {
        let (function, name) = place.function.as_deref().map(|function| (function, without_parameters(function)))?;
        target.pattern.fit(function, name, None)
    };
    let best =
        listed.iter().filter_map(fit_of).chain(module.counted_functions().map(|function| function.name.fit)).max();
    let is_wanted = |place: &&ListedPlace| {
        let symbols: Vec<_> = Scope::at(&module.image, module.debug_entries(), ElfAddress(place.address))
            .functions()
            .map(|(symbol, _)| symbol)
            .collect();
        let is_named = |symbol: &String| identifier(symbol) == target.pattern.word();
        let is_inlined = symbols.split_last().is_some_and(|(_, inlined)| inlined.iter().any(is_named));
        let is_in_counted =
            module.counted_functions().any(|function| place.address.wrapping_sub(function.address.0) < function.size);
        match is_inlined {
            true => fit_of(place).is_none_or(|fit| Some(fit) == best),
            false => is_in_counted && target.condition.is_some(),
        }
    };
    listed.iter().filter(is_wanted).map(|place| ElfAddress(place.address)).collect()
}

/// Returns the places of breakpoints at these locations, and the debugger's last complaint.
fn ask_debugger(
    module: &ModuleSites,
    settings: &ReachSettings,
    locations: &[String],
    condition: &str,
) -> (Vec<ListedPlace>, String) {
    // A template can have more instances than a command line has room for. A failed command does not end standard input.
    let script: String = locations.iter().map(|location| format!("break {location}{condition}\n")).collect();
    match run_debugger(module, settings, &format!("{script}info breakpoints\n")) {
        Ok([listing, errors]) => {
            let places = breakpoint_listing::parse(&listing).into_iter().flat_map(|entry| entry.places);
            (places.collect(), errors.lines().last().unwrap_or_default().into())
        }
        Err(error) => (Vec::new(), error.to_string()),
    }
}

/// Returns its output and its errors. The program waits meanwhile, and must go on if the user kills dbgprof.
fn run_debugger(module: &ModuleSites, settings: &ReachSettings, script: &str) -> io::Result<[String; 2]> {
    let [mut input, mut output, mut errors] = [file_in_memory()?, file_in_memory()?, file_in_memory()?];
    input.write_all(script.as_bytes())?;
    input.rewind()?;
    let first = ["auto-load off", "breakpoint pending off", "prompt", "width 0", "height 0"]
        .map(|setting| format!("-iex=set {setting}"));
    let mut command = Command::new(&settings.debugger.path);
    command.args(["-nx", "-q"]).args(first).arg(&module.readable_path).env("DEBUGINFOD_URLS", "");
    let (front, mut debugger) =
        (getppid(), command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?);
    while debugger.try_wait()?.is_none() {
        if getppid() != front {
            debugger.kill()?;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let text_of = |file: &mut File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok([text_of(&mut output)?, text_of(&mut errors)?])
}
