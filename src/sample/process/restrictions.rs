//! Finds out what the machine forbids, by trying it on dbgprof itself. The program inherits the same sandbox.

use crate::host::yama_scope;
use crate::linux::procfs::stat_of;
use crate::linux::{Address, Pid, memory};
use crate::recording::SystemRestriction;
use std::collections::BTreeSet;

pub fn system_restrictions() -> BTreeSet<SystemRestriction> {
    static READABLE: u8 = 0;
    let (own, address) = (Pid::own(), Address(std::ptr::from_ref(&READABLE).addr() as u64));
    let all = [
        (SystemRestriction::HiddenAddresses, stat_of(own).is_none_or(|stat| stat.exec_fingerprint.is_none())),
        (SystemRestriction::NoMemoryReads, memory::read_array::<1>(own.main_thread(), address).is_err()),
        (SystemRestriction::YamaAdminOnly, yama_scope() == Some(2)),
        (SystemRestriction::YamaNoTracing, yama_scope() == Some(3)),
    ];
    all.into_iter().filter_map(|(restriction, holds)| holds.then_some(restriction)).collect()
}
