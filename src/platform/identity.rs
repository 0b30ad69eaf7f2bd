//! The names of the user and of this machine, which reports for sharing must hide.

use crate::recording::PrivateUserAndHostNames;
use nix::unistd::{Uid, User, getuid};

pub fn identity() -> PrivateUserAndHostNames {
    identity_with(getuid())
}

/// Also holds the names of `owner`, the user who runs the program. The environment and the password file can differ on
/// who runs dbgprof, so the names of both are taken.
pub fn identity_with(owner: Uid) -> PrivateUserAndHostNames {
    let variables = |names: &[&str]| names.iter().filter_map(std::env::var_os).collect::<Vec<_>>();
    let texts = |values: Vec<std::ffi::OsString>| {
        let mut texts: Vec<String> = values.iter().map(|value| value.to_string_lossy().into()).collect();
        texts.sort();
        texts.dedup();
        texts
    };
    let (mut homes, mut users, mut hosts) =
        (variables(&["HOME"]), variables(&["USER", "LOGNAME", "SUDO_USER"]), Vec::new());
    for user in [getuid(), owner].into_iter().filter_map(|id| User::from_uid(id).ok()?) {
        homes.push(user.dir.into());
        users.push(user.name.into());
    }
    // Modules are recorded by their real paths.
    homes.extend(homes.clone().iter().filter_map(|home| Some(std::fs::canonicalize(home).ok()?.into())));
    hosts.extend(nix::sys::utsname::uname().ok().map(|system| system.nodename().into()));
    PrivateUserAndHostNames { homes: texts(homes), users: texts(users), hosts: texts(hosts) }
}
