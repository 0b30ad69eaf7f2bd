//! `gpu-sharing`: who else was on the program's GPU. NVIDIA does not document how it divides the time, so none is claimed.

use crate::analysis::diagnose::{Note, words};
use crate::recording::{GpuObservation, Run};
use std::collections::BTreeSet;

const NAMED_LIMIT: usize = 4;

pub fn note(run: &Run) -> Option<Note> {
    let own: Vec<_> = run.gpus.iter().filter(|gpu| gpu.has_program).collect();
    let sentences = if own.is_empty() { unlisted(&run.gpus) } else { listed(&own) };
    let sentences: Vec<_> = sentences.into_iter().flatten().collect();
    (!sentences.is_empty()).then(|| Note { id: "gpu-sharing", summary: sentences.join(" ") })
}

fn listed(own: &[&GpuObservation]) -> [Option<String>; 2] {
    let others: BTreeSet<_> = own.iter().flat_map(|gpu| &gpu.others).collect();
    let mut names: Vec<_> = others
        .iter()
        .take(NAMED_LIMIT)
        .map(|user| format!("{} (pid {})", user.name.as_deref().unwrap_or("a hidden process"), user.pid))
        .collect();
    names.extend(others.len().checked_sub(NAMED_LIMIT).filter(|&more| more > 0).map(|more| format!("{more} more")));
    let shared = own.iter().find(|gpu| !gpu.others.is_empty());
    let shared = shared.map(|gpu| {
        format!("GPU {} was shared with {}, which can lengthen every wait for it.", gpu.index, words::list(&names))
    });
    [shared, display(own.iter().copied())]
}

/// NVML never listed the program. In a container it gives the host's process ids, or none.
fn unlisted(gpus: &[GpuObservation]) -> [Option<String>; 2] {
    if !gpus.iter().any(|gpu| gpu.is_seen_from_container) {
        return [None, None];
    }
    let listed = match gpus.iter().map(|gpu| gpu.others.len()).max() {
        Some(count @ 2..) => format!(" (it lists {count} processes, the program's own among them)"),
        _ => String::new(),
    };
    [
        Some(format!("The container hides who else is on the GPU{listed}; run nvidia-smi on the host.")),
        display(gpus.iter()),
    ]
}

fn display<'a>(mut gpus: impl Iterator<Item = &'a GpuObservation>) -> Option<String> {
    gpus.find(|gpu| gpu.drives_display)
        .map(|gpu| format!("GPU {} drives a display, which long kernels freeze.", gpu.index))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::Pid;
    use crate::recording::builder::RecordingBuilder;
    use crate::recording::{GpuProcess, Record};

    fn summary(change: impl FnOnce(&mut GpuObservation)) -> Option<String> {
        let mut gpu = GpuObservation {
            index: 0,
            name: String::new(),
            drives_display: false,
            has_program: true,
            others: Vec::new(),
            is_seen_from_container: false,
        };
        change(&mut gpu);
        let mut builder = RecordingBuilder::native();
        builder.add(Record::Gpu(gpu));
        note(&builder.finish().runs[0]).map(|note| note.summary)
    }

    #[test]
    fn says_only_what_nvml_showed_of_the_programs_own_gpu() {
        let other = || vec![GpuProcess { pid: Pid(7), name: Some("train".into()) }];
        assert_eq!(summary(|_| {}), None);
        assert!(summary(|gpu| gpu.others = other()).unwrap().contains("shared with train (pid 7)"));
        assert_eq!(summary(|gpu| (gpu.others, gpu.has_program) = (other(), false)), None);
        assert!(summary(|gpu| gpu.drives_display = true).unwrap().contains("drives a display"));
        assert!(
            summary(|gpu| (gpu.has_program, gpu.is_seen_from_container) = (false, true))
                .unwrap()
                .contains("container hides")
        );
    }
}
