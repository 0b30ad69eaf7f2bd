//! dbgprof's end of the socket through which the debugger asks for the steps of `fast-continue`.

use super::helper::{END_OF_DESCRIPTION, STEP_COMMAND};
use crate::arch::patching::REGISTERS_FROM_DEBUGGER;
use crate::debugger::gdb_fast_continue::{SessionDescription, StepHelper, step_line};
use crate::debugger::gdb_script::GdbScripts;
use crate::host::SharedFile;
use crate::linux::Pid;
use crate::linux::signals::SignalNumber;
use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

/// The helper has its whole request before it connects.
const LONGEST_WAIT_FOR_REQUEST: Duration = Duration::from_secs(5);
const LONGEST_REQUEST: u64 = 64 << 20;
/// The debugger can still be in the scripts of the step before.
const KEPT_STEPS: usize = 2;

pub struct StepChannel {
    pub helper: StepHelper,
    banner: String,
    listener: UnixListener,
    /// The helper that waits for an answer.
    waiting: Option<UnixStream>,
    scripts: VecDeque<Vec<SharedFile>>,
    _step_file: SharedFile,
}

pub enum ChannelEvent {
    Request(SessionDescription),
    /// The user has pressed a key that sends this signal.
    Key(SignalNumber),
    /// The helper has ended without an answer.
    Abandoned,
}

impl StepChannel {
    /// `None` if a running debugger cannot open dbgprof's files, or if sockets are forbidden.
    pub fn open(banner: &str, has_terminal: bool) -> Option<Self> {
        let random = || format!("{:016x}", RandomState::new().hash_one(0));
        let name = format!("dbgprof-{}{}", random(), if has_terminal { "-terminal" } else { "" });
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).ok()?).ok()?;
        listener.set_nonblocking(true).ok()?;
        let step_file = SharedFile::with_contents([]).ok().filter(|file| file.inherited.is_none())?;
        let helper = StepHelper {
            command: format!("/proc/{}/exe {STEP_COMMAND} {name}", Pid::own()),
            secret: random() + &random(),
            step_file: step_file.path(),
            registers: &REGISTERS_FROM_DEBUGGER,
        };
        Some(Self {
            helper,
            banner: banner.into(),
            listener,
            waiting: None,
            scripts: VecDeque::new(),
            _step_file: step_file,
        })
    }

    pub fn next_event(&mut self) -> Option<ChannelEvent> {
        let Some(helper) = &mut self.waiting else { return self.accept().map(ChannelEvent::Request) };
        let mut key = [0];
        match helper.read(&mut key) {
            Ok(1) => Some(ChannelEvent::Key(SignalNumber(key[0].into()))),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
            _ => self.waiting.take().map(|_| ChannelEvent::Abandoned),
        }
    }

    /// Any user of the machine can connect, but only the debugger has the secret.
    fn accept(&mut self) -> Option<SessionDescription> {
        let ((stream, _), mut request) = (self.listener.accept().ok()?, Vec::new());
        stream.set_read_timeout(Some(LONGEST_WAIT_FOR_REQUEST)).ok()?;
        BufReader::new((&stream).take(LONGEST_REQUEST)).read_until(END_OF_DESCRIPTION, &mut request).ok()?;
        request.pop();
        let description = SessionDescription::parse(&String::from_utf8_lossy(&request), &self.helper.secret)?;
        stream.set_nonblocking(true).ok()?;
        self.waiting = Some(stream);
        Some(description)
    }

    /// `commands` returns those of the step, one to a line.
    pub fn answer(&mut self, commands: impl FnOnce(&mut GdbScripts) -> io::Result<String>) -> io::Result<()> {
        let (helper, mut files) = (self.waiting.take(), Vec::new());
        let mut file_with = |text: &str| Ok(files.push_mut(SharedFile::with_contents(text)?).path());
        let mut scripts = GdbScripts::new(&self.banner, &mut file_with);
        let line = step_line(&commands(&mut scripts)?, &mut scripts)?;
        self.scripts.push_front(files);
        self.scripts.truncate(KEPT_STEPS);
        helper.ok_or(io::ErrorKind::BrokenPipe)?.write_all(line.as_bytes())
    }
}
