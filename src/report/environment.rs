//! Lists where and how a run was made, which is what a vendor asks for first.

use crate::analysis::ledger::RunLedger;
use crate::analysis::stacks::{is_library_path, owner_of};
use crate::cuda::device_attributes::is_heading_of_devices;
use crate::cuda::{driver, libraries};
use crate::debugger::cuda_gdb::COPYRIGHT_LINE;
use crate::debugger::cuda_options::BREAK_ON_LAUNCH;
use crate::recording::{DebuggerQuery, MachineFactKind, MachineFactText, Recording};
use std::collections::{BTreeMap, BTreeSet};

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct RunContextSection {
    pub title: &'static str,
    /// If the probe for this section failed, the text says so.
    pub text: String,
    /// Whether its `name: value` lines stay the same from run to run, so that a diff can compare them.
    #[serde(skip)]
    is_steady: bool,
}

impl RunContextSection {
    pub fn facts(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.text.lines().filter(|_| self.is_steady).filter(|line| !line.starts_with(COPYRIGHT_LINE));
        lines.filter_map(|line| line.split_once(": ")).map(|(name, value)| (name, value.trim()))
    }
}

/// The first section has the essentials. The others have the output of tools, word for word.
pub fn environment(recording: &Recording, ledger: &RunLedger) -> Vec<RunContextSection> {
    let reply = |probe| match recording.probes.get(&probe) {
        Some(MachineFactText::Text(text)) => text.clone(),
        Some(MachineFactText::Failed(reason)) => format!("Not known, since the probe failed ({reason})."),
        None => "Not recorded.".into(),
    };
    let answer = |query| ledger.run.answers.get(&query).map(|text| text.trim_end().to_owned());
    let debuggers = [
        ("Debugger version (--version)", Some(reply(MachineFactKind::Debugger)), false),
        ("Debugger settings (show cuda)", answer(DebuggerQuery::Settings), true),
        ("Debugger defaults (the session's own settings were not read)", answer(DebuggerQuery::Defaults), true),
        ("Breakpoints (info breakpoints)", answer(DebuggerQuery::Breakpoints), false),
        ("Debugger statistics (maint print cuda_stats)", answer(DebuggerQuery::Statistics), false),
    ];
    let machines = [
        ("nvidia-smi", Some(reply(MachineFactKind::NvidiaSmi)), false),
        ("GPUs (what deviceQuery tells)", Some(reply(MachineFactKind::Devices)), true),
        ("System", Some(reply(MachineFactKind::System)), true),
    ];
    let sections = [("Run", Some(essentials(recording, ledger)), true)].into_iter();
    let sections = sections.chain(debuggers.into_iter().filter(|_| ledger.is_debugged)).chain(machines);
    sections.filter_map(|(title, text, is_steady)| Some(RunContextSection { title, text: text?, is_steady })).collect()
}

/// The name and the version of the driver, the toolkit and the debugger, as far as they are known.
pub(super) fn versions(recording: &Recording, ledger: &RunLedger) -> Vec<(&'static str, String)> {
    let from_smi = match recording.probes.get(&MachineFactKind::NvidiaSmi) {
        Some(MachineFactText::Text(table)) => driver::version_in_smi(table),
        _ => None,
    };
    let from_file = || {
        let mut versions = recording.modules.iter().filter_map(|module| module.file_name().strip_prefix("libcuda.so."));
        versions.find(|version| version.contains('.'))
    };
    let has_driver = recording.modules.iter().any(|module| driver::is_driver_file(module.file_name()));
    let all = [
        ("driver", from_smi.or_else(from_file).map(String::from)),
        ("nvcc", nvcc_versions(recording).or(has_driver.then(|| "not known".into()))),
        ("debugger", ledger.debugger_name().map(String::from)),
    ];
    all.into_iter().filter_map(|(name, version)| Some((name, version?))).collect()
}

/// Each version with the first file that it built. NVIDIA's own libraries are left out.
fn nvcc_versions(recording: &Recording) -> Option<String> {
    let mut modules: Vec<_> =
        recording.modules.iter().filter(|module| !owner_of(module.short_name(), None).is_cuda()).collect();
    modules.sort_by_key(|module| is_library_path(&module.path));
    let mut seen = BTreeSet::new();
    let versions = modules.iter().filter_map(|module| {
        let version = module.nvcc_version.filter(|&version| seen.insert(version))?;
        Some(format!("{version} ({})", module.file_name()))
    });
    Some(versions.take(3).collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

fn essentials(recording: &Recording, ledger: &RunLedger) -> String {
    let start = &ledger.run.start;
    let debugger = &ledger.debugger_facts;
    let mut facts = vec![("command".to_owned(), command_line(&start.command))];
    let mut add = |name: &str, value: Option<String>| facts.extend(value.map(|value| (name.into(), value)));
    add(
        "debugger",
        Some(
            ledger
                .debugger_name()
                .or(ledger.run.debugger_version.as_deref().filter(|_| ledger.run.stop.is_some()))
                .unwrap_or("none")
                .into(),
        ),
    );
    add("nvcc", nvcc_versions(recording));
    add(
        "debugger commands",
        start.under.as_ref().map(|under| command_line(&under.commands)).filter(|line| !line.is_empty()),
    );
    let unread = "not read, since the session was the user's own; `show cuda break_on_launch` tells";
    let changed = debugger.cuda_options.changed().find(|(name, _)| *name == BREAK_ON_LAUNCH);
    let shown = debugger
        .cuda_options
        .is_on(BREAK_ON_LAUNCH)
        .map(|_| changed.map_or(debugger.cuda_options.off_value(BREAK_ON_LAUNCH), |(_, value)| value));
    add(BREAK_ON_LAUNCH, debugger.debugs_kernels.then(|| shown.unwrap_or(unread).into()));
    if let Some(MachineFactText::Text(devices)) = recording.probes.get(&MachineFactKind::Devices) {
        let headings = devices.lines().filter_map(|line| line.split_once(": "));
        for (name, value) in headings.filter(|(name, _)| is_heading_of_devices(name)) {
            add(name, Some(value.into()));
        }
    }
    for library in [libraries::DRIVER, libraries::DEBUGGER_BACKEND] {
        let module = recording.modules.iter().find(|module| module.short_name() == library);
        let known = module.map(|module| format!("{}, {}", module.file_name(), build_of(module.build_id.as_deref())));
        add(library, known.or(debugger.debugs_kernels.then(|| "on no stack".into())));
    }
    let variables: BTreeMap<_, _> = ledger.run.processes.iter().flat_map(|process| &process.environment).collect();
    variables.into_iter().for_each(|(name, value)| add(name, Some(value.clone())));
    facts
        .iter()
        .map(|(name, value)| format!("{name}: {}", crate::text::printable(value)))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn build_of(build_id: Option<&str>) -> String {
    build_id.map_or("which has no build id".into(), |id| format!("build id {id}"))
}

pub(super) fn command_line(words: &[String]) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=/.,:@%~[]…".contains(c));
    let quoted = words
        .iter()
        .map(|word| if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) });
    quoted.collect::<Vec<_>>().join(" ")
}
