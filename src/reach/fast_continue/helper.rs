//! The helper process through which the debugger asks dbgprof for the next step of `fast-continue`.

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{getpgrp, getpid, setpgid, tcgetpgrp, tcsetpgrp};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

pub const STEP_COMMAND: &str = "fast-continue-step";
/// It follows the description. Each later byte is the number of a signal from the terminal.
pub(super) const END_OF_DESCRIPTION: u8 = 0;

/// Sends standard input to dbgprof, and copies the answer to standard output. That can take as long as the program runs.
///
/// A debugger with a process group of its own has the terminal. The helper takes it meanwhile, because Ctrl-C would otherwise
/// make the debugger abandon the command.
pub fn ask_for_step(socket: &OsStr) -> io::Result<()> {
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    request.retain(|&byte| byte != END_OF_DESCRIPTION);
    request.push(END_OF_DESCRIPTION);
    let (name, takes_terminal) = (socket.as_encoded_bytes(), socket.as_encoded_bytes().ends_with(b"-terminal"));
    let mut stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;

    let debuggers_group = getpgrp();
    let terminal =
        File::open("/dev/tty").ok().filter(|terminal| takes_terminal && tcgetpgrp(terminal) == Ok(debuggers_group));
    let keys = SigSet::from_iter([Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTSTP]);
    if let Some(terminal) = &terminal {
        (keys | Signal::SIGTTOU).thread_block()?;
        setpgid(getpid(), getpid())?;
        tcsetpgrp(terminal, getpid())?;
    }
    let answered = stream.write_all(&request).and_then(|()| await_answer(&mut stream, &keys));
    if let Some(terminal) = &terminal {
        tcsetpgrp(terminal, debuggers_group)?;
    }
    io::stdout().write_all(&answered?)
}

fn await_answer(stream: &mut UnixStream, keys: &SigSet) -> io::Result<Vec<u8>> {
    let signals = SignalFd::with_flags(keys, SfdFlags::SFD_NONBLOCK)?;
    loop {
        let mut waited = [stream.as_fd(), signals.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
        poll(&mut waited, PollTimeout::NONE)?;
        if waited[0].any().unwrap_or(true) {
            // The answer is one line. dbgprof may close the socket with a key still unread, which makes a further read fail.
            let mut line = Vec::new();
            return io::BufRead::read_until(&mut io::BufReader::new(stream), b'\n', &mut line).map(|_| line);
        }
        if let Some(signal) = signals.read_signal()? {
            // This fails only if the answer has just come.
            let _ = stream.write(&[signal.ssi_signo as u8]);
        }
    }
}
