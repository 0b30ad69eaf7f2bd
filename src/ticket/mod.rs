//! The files that go on a bug ticket. docs/tickets.md describes them.

mod backend_call;
#[cfg(capture)]
mod confirm;
mod confirmation;
mod event;
mod folder;
mod reproducer;
mod workload;

pub use folder::TicketFolder;
pub use reproducer::ReproducerParameters;

use crate::analysis::Analysis;
use crate::recording::{MachineFactKind, MachineFactText, save};
use crate::report::{self, ReproducerSection, RunContextSection};
use crate::text::printable_lines;
use anyhow::Result;
use confirmation::ReproducerCheckResult;
use reproducer::NoReproducerReason;

pub struct Ticket<'a> {
    /// The analysis of a recording that has been redacted.
    pub analysis: &'a Analysis<'a>,
    pub reproducer: Result<ReproducerParameters, NoReproducerReason>,
    pub confirmation: Option<ReproducerCheckResult>,
    pub is_anonymized: bool,
    pub keeps_arguments: bool,
}

impl Ticket<'_> {
    /// Writes the files, and returns the message for the user.
    pub fn write(&self, mut folder: TicketFolder) -> Result<String> {
        let (analysis, subject) = (self.analysis, self.analysis.subject());
        let mut left_out = self.left_out();
        let mut recording = Vec::new();
        save(analysis.recording(), &mut recording)?;
        let listing =
            |section: &RunContextSection| format!("# {}\n{}\n", section.title, printable_lines(&section.text));
        let environment: Vec<_> = report::environment(analysis.recording(), subject).iter().map(listing).collect();
        let sources = self.reproducer.as_ref().map_or(Ok(Vec::new()), ReproducerParameters::files)?;
        let sentences = match &self.reproducer {
            Ok(reproducer) => vec![reproducer.description(), self.verdict()],
            Err(why) => vec![format!("dbgprof wrote no reproducer: {why}. The recorded command is under Environment.")],
        };
        let post = report::ticket_markdown(analysis, &ReproducerSection { sentences, files: sources.clone() });

        folder.add("ticket.md", "paste this into the post", post)?;
        folder.add("report.html", "findings, flame graph and timeline", report::html(analysis, subject)?)?;
        folder.add("recording.dbgprof", "for `dbgprof report` on any machine", recording)?;
        folder.add("environment.txt", "debugger, settings, nvidia-smi, deviceQuery, system", environment.join("\n"))?;
        match report::driver_frames(analysis, 200, 20) {
            Some(frames) => folder.add("driver-frames.txt", "hot frames by build id and offset", frames)?,
            None => left_out.push("driver frames: no stack passes through NVIDIA's libraries".into()),
        }
        for (name, text) in sources {
            let purpose = if name.ends_with(".sh") { "builds it, and runs it alone and debugged" } else { "" };
            folder.add(&format!("reproducer/{name}"), purpose, text)?;
        }
        let verdict = if self.reproducer.is_ok() { self.verdict() + "\n" } else { String::new() };
        let kept = if self.is_anonymized {
            ""
        } else {
            "It names your functions, kernels and files; --anonymize replaces those. "
        };
        let left_out: String = left_out.iter().map(|what| format!("  {what}\n")).collect();
        Ok(format!("{}Left out:\n{left_out}{verdict}{kept}Read ticket.md before you post it.\n", folder.finish()))
    }

    fn verdict(&self) -> String {
        self.confirmation.as_ref().map_or(
            "The reproducer has not been run; `dbgprof ticket --confirm` does that.".into(),
            ToString::to_string,
        )
    }

    fn left_out(&self) -> Vec<String> {
        let probes = [
            (MachineFactKind::NvidiaSmi, "nvidia-smi"),
            (MachineFactKind::Devices, "deviceQuery"),
            (MachineFactKind::Debugger, "the debugger's version"),
        ];
        let unknown =
            probes.into_iter().filter_map(|(probe, name)| match self.analysis.recording().probes.get(&probe) {
                Some(MachineFactText::Text(_)) => None,
                Some(MachineFactText::Failed(reason)) => Some(format!("{name}: {}", crate::text::printable(reason))),
                None => Some(format!("{name}: the recording does not have it")),
            });
        let always = [
            "your code and data, and all environment variables but a few that bear on speed",
            "your folders, user name and host name",
            match (self.is_anonymized, self.keeps_arguments) {
                (true, _) => "your arguments, and the names of your functions, kernels, threads and files",
                (false, true) => "arguments that look like secrets",
                (false, false) => {
                    "arguments other than option names, round sizes and file names; --keep-arguments keeps them"
                }
            },
        ];
        let reproducer = self.reproducer.as_ref().err().map(|why| format!("a reproducer: {why}"));
        let has_skipped = self.analysis.recording().unknown_records > 0;
        let skipped = has_skipped.then_some("the records that this dbgprof does not know, since it cannot redact them");
        always.into_iter().chain(skipped).map(String::from).chain(unknown).chain(reproducer).collect()
    }
}
