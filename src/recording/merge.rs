//! Makes one recording of those that the ranks of a parallel job made.

use super::{FrameId, MachineFactText, ModuleId, Recording, StackId};

#[derive(Debug, thiserror::Error)]
pub enum RankMergeError {
    #[error("it is not one rank of an MPI or Slurm job; `dbgprof diff` compares two other recordings")]
    NoRank,
    #[error("an earlier file is rank {0} too; give the files of one job, each once")]
    SameRank(u32),
    #[error("another release of dbgprof made it than the files before it; give the files of one job")]
    OtherRelease,
}

impl Recording {
    /// Adds a rank's run, in the order of the ranks. Start from an empty recording. Damage is not carried over: it
    /// shows as a run without an end.
    pub fn merge(&mut self, mut other: Self) -> Result<(), RankMergeError> {
        let rank = match &other.runs[..] {
            [run] => run.start.rank.ok_or(RankMergeError::NoRank)?,
            _ => return Err(RankMergeError::NoRank),
        };
        let place = self.runs.binary_search_by_key(&Some(rank), |run| run.start.rank);
        let place = place.err().ok_or(RankMergeError::SameRank(rank))?;
        self.merge_machines(&mut other)?;
        other.shift_ids_past(self);
        self.unknown_records += other.unknown_records;
        self.modules.append(&mut other.modules);
        self.frames.append(&mut other.frames);
        self.stacks.append(&mut other.stacks);
        self.runs.splice(place..place, other.runs);
        Ok(())
    }

    fn merge_machines(&mut self, other: &mut Self) -> Result<(), RankMergeError> {
        match (&mut self.identity, other.identity.take()) {
            (own, identity) if self.runs.is_empty() => *own = identity,
            (Some(own), Some(identity)) => {
                let pairs = [
                    (&mut own.homes, identity.homes),
                    (&mut own.users, identity.users),
                    (&mut own.hosts, identity.hosts),
                ];
                for (known, mut names) in pairs {
                    names.retain(|name| !known.contains(name));
                    known.append(&mut names);
                }
            }
            (None, None) => {}
            _ => return Err(RankMergeError::OtherRelease),
        }
        for (probe, reply) in std::mem::take(&mut other.probes) {
            let known = self.probes.entry(probe).or_insert_with(|| reply.clone());
            if *known != reply {
                *known = MachineFactText::Failed("the ranks got different answers; see each rank's own file".into());
            }
        }
        Ok(())
    }

    fn shift_ids_past(&mut self, earlier: &Self) {
        for module in self.frames.iter_mut().filter_map(|frame| frame.module.as_mut()) {
            *module = ModuleId::from_index(module.index() + earlier.modules.len());
        }
        for frame in self.stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
            *frame = FrameId::from_index(frame.index() + earlier.frames.len());
        }
        for run in &mut self.runs {
            let sampled = run.ticks.iter_mut().flat_map(|tick| &mut tick.samples).map(|sample| &mut sample.stack);
            let captured = run.stack_captures.iter_mut().map(|capture| &mut capture.stack);
            let held = run.stop.iter_mut().flat_map(|stop| &mut stop.held_stacks).map(|(_, stack)| stack);
            for stack in sampled.chain(captured).flatten().chain(held) {
                *stack = StackId::from_index(stack.index() + earlier.stacks.len());
            }
        }
    }
}
