//! Lets the dbgprofs of a job's ranks tell each other of progress. Often only one rank prints, and the others are not stalled.
//!
//! A rank that has made progress writes a new random number into a file that all share. The file is opened anew each time,
//! because only then does a network file system show what another machine has written.

use anyhow::{Context, Result};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Launchers give all ranks of a job the same value of these, and another job another one.
const JOB_VARIABLES: [&str; 9] = [
    "SLURM_JOB_ID",
    "PMIX_NAMESPACE",
    "PBS_JOBID",
    "PALS_APID",
    "FLUX_JOB_ID",
    "LSB_JOBID",
    "TORCHELASTIC_RUN_ID",
    "MASTER_PORT",
    "PMI_KVSNAME",
];
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);
const FEWEST_EXCHANGES_IN_LIMIT: u32 = 8;

pub struct SharedProgress {
    path: PathBuf,
    interval: Duration,
    last_number: Vec<u8>,
    next_write: Instant,
    next_read: Instant,
    has_untold_progress: bool,
}

impl SharedProgress {
    pub fn open(folder: &Path, limit: Duration) -> Result<Self> {
        let mut job = DefaultHasher::new();
        JOB_VARIABLES.map(std::env::var_os).hash(&mut job);
        let mut progress = Self {
            path: folder.join(format!(".dbgprof-progress-{:016x}", job.finish())),
            interval: LONGEST_INTERVAL.min(limit / FEWEST_EXCHANGES_IN_LIMIT),
            last_number: Vec::new(),
            next_write: Instant::now(),
            next_read: Instant::now(),
            has_untold_progress: false,
        };
        progress.write().with_context(|| {
            format!(
                "--stall needs a file in {} that all ranks can write; name another folder with -o",
                folder.display()
            )
        })?;
        Ok(progress)
    }

    fn write(&mut self) -> io::Result<()> {
        self.last_number = fastrand::u64(..).to_ne_bytes().into();
        File::options().write(true).create(true).truncate(false).open(&self.path)?.write_all(&self.last_number)
    }

    /// Returns whether another rank has made progress. With `must_read`, the answer is up to date.
    pub fn exchange(&mut self, has_progressed: bool, must_read: bool) -> bool {
        let now = Instant::now();
        self.has_untold_progress |= has_progressed;
        if self.has_untold_progress && now >= self.next_write {
            self.has_untold_progress = self.write().is_err();
            self.next_write = now + self.interval;
            self.next_read = self.next_write;
        }
        if now < self.next_read && !must_read {
            return false;
        }
        self.next_read = now + self.interval;
        // A rank that ends removes the file.
        std::fs::read(&self.path).is_ok_and(|number| std::mem::replace(&mut self.last_number, number.clone()) != number)
    }

    /// Each rank notices a stall at most this much later than the first.
    pub fn longest_lag(&self) -> Duration {
        2 * self.interval
    }
}

impl Drop for SharedProgress {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
