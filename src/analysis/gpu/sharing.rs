//! Who else was on the program's GPU.

use crate::recording::{GpuProcess, GpuUsageSnapshot, Run};
use std::collections::BTreeSet;

#[derive(Clone, Debug, PartialEq)]
pub struct GpuSharing {
    pub others: Option<OtherGpuUsers>,
    /// The index of a GPU that drives a display.
    pub display_gpu: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OtherGpuUsers {
    Listed {
        gpu: u32,
        processes: Vec<GpuProcess>,
    },
    /// In a container NVML gives the host's process ids or none, so the program cannot be told from the others.
    HiddenByContainer {
        listed_processes: usize,
    },
}

impl GpuSharing {
    /// `None` if NVML showed neither other processes nor a display.
    pub fn of(run: &Run) -> Option<Self> {
        let own: Vec<_> = run.gpus.iter().filter(|gpu| gpu.has_program).collect();
        let unlisted: Vec<_> = run.gpus.iter().filter(|gpu| gpu.is_seen_from_container).collect();
        let (gpus, others) = match own.is_empty() && !unlisted.is_empty() {
            true => (unlisted.clone(), Some(hidden(&unlisted))),
            false => (own.clone(), listed(&own)),
        };
        let display_gpu = gpus.iter().find(|gpu| gpu.drives_display).map(|gpu| gpu.index);
        (others.is_some() || display_gpu.is_some()).then_some(Self { others, display_gpu })
    }
}

fn listed(own: &[&GpuUsageSnapshot]) -> Option<OtherGpuUsers> {
    let gpu = own.iter().find(|gpu| !gpu.others.is_empty())?.index;
    let processes: BTreeSet<_> = own.iter().flat_map(|gpu| &gpu.others).collect();
    Some(OtherGpuUsers::Listed { gpu, processes: processes.into_iter().cloned().collect() })
}

fn hidden(gpus: &[&GpuUsageSnapshot]) -> OtherGpuUsers {
    OtherGpuUsers::HiddenByContainer { listed_processes: gpus.iter().map(|gpu| gpu.others.len()).max().unwrap_or(0) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::builder::TestRecordingBuilder;
    use crate::recording::{Pid, Record};

    fn sharing(change: impl FnOnce(&mut GpuUsageSnapshot)) -> Option<GpuSharing> {
        let mut gpu = GpuUsageSnapshot {
            index: 0,
            name: String::new(),
            drives_display: false,
            has_program: true,
            others: Vec::new(),
            is_seen_from_container: false,
        };
        change(&mut gpu);
        let mut builder = TestRecordingBuilder::native();
        builder.add(Record::Gpu(gpu));
        GpuSharing::of(&builder.finish().runs[0])
    }

    #[test]
    fn says_only_what_nvml_showed_of_the_programs_own_gpu() {
        let other = || vec![GpuProcess { pid: Pid(7), name: Some("train".into()) }];
        assert_eq!(sharing(|_| {}), None);
        assert_eq!(
            sharing(|gpu| gpu.others = other()).unwrap().others,
            Some(OtherGpuUsers::Listed { gpu: 0, processes: other() })
        );
        assert_eq!(sharing(|gpu| (gpu.others, gpu.has_program) = (other(), false)), None);
        assert_eq!(sharing(|gpu| gpu.drives_display = true), Some(GpuSharing { others: None, display_gpu: Some(0) }));
        assert_eq!(
            sharing(|gpu| (gpu.has_program, gpu.is_seen_from_container) = (false, true)).unwrap().others,
            Some(OtherGpuUsers::HiddenByContainer { listed_processes: 0 })
        );
    }
}
