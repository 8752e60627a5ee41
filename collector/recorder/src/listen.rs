//! Receives records from every process that has loaded a probe, and sends each its orders.

use std::collections::HashMap;
use std::io::{self, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use ergscope_model::NoticeKind;
use ergscope_protocol::arming::ArmingCommand;
use ergscope_protocol::cuda::Activity;
use ergscope_protocol::overrides::OverridePlan;
use ergscope_protocol::record::{ObjectId, Record, RecorderMessage};
use ergscope_protocol::wire;
use rustix::process::Pid;
use tempfile::TempDir;

use crate::cuda::Unreported;

/// One submit may hold megabytes. Beyond these, records wait in the probe, which bounds and counts them.
const WAITING_RECORDS: usize = 256;

/// Numbered in the order in which they connect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Process(pub u32);

impl Process {
    pub const RECORDER: Self = Self(u32::MAX);
}

/// Names an object among all processes.
pub type Key = (Process, ObjectId);

/// `None` is the end of a process's stream.
type Received = (Process, Option<Record>);

pub struct Listener {
    socket: UnixListener,
    path: PathBuf,
    sender: SyncSender<Received>,
    messages: Receiver<Received>,
    accepted: u32,
    ended: u32,
    probes: HashMap<Process, Probe>,
    order: ArmingCommand,
    plan: Option<OverridePlan>,
    _folder: TempDir,
}

impl Listener {
    /// The socket lies in a folder that only this user can enter.
    pub fn bind() -> io::Result<Self> {
        // A socket's path may have 107 bytes, which a deep TMPDIR can exceed.
        Self::bind_in(&std::env::temp_dir()).or_else(|_| Self::bind_in(Path::new("/tmp")))
    }

    fn bind_in(parent: &Path) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("ergscope-").permissions(private).tempdir_in(parent)?;
        let path = folder.path().join("records");
        let socket = UnixListener::bind(&path)?;
        socket.set_nonblocking(true)?;
        let (sender, messages) = sync_channel(WAITING_RECORDS);
        Ok(Self {
            socket,
            path,
            sender,
            messages,
            accepted: 0,
            ended: 0,
            probes: HashMap::new(),
            order: ArmingCommand::Wait,
            plan: None,
            _folder: folder,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads from a process of our own, as if it had connected.
    pub fn adopt(&mut self, stream: UnixStream) -> Process {
        let process = Process(self.accepted);
        let sender = self.sender.clone();
        self.accepted += 1;
        std::thread::spawn(move || read_all(stream, process, &sender));
        process
    }

    /// Tells every probe, and each that connects later.
    pub fn order(&mut self, order: ArmingCommand) {
        if std::mem::replace(&mut self.order, order) != order {
            self.probes.values().for_each(|probe| probe.tell(RecorderMessage::Arming(order)));
        }
    }

    /// Likewise.
    pub fn steer(&mut self, plan: OverridePlan) {
        self.probes.values().for_each(|probe| probe.tell(RecorderMessage::OverridePlan(plan.clone())));
        self.plan = Some(plan);
    }

    /// The processes that have a probe and are still connected.
    pub fn peers(&self) -> impl Iterator<Item = Pid> {
        self.probes
            .values()
            .filter_map(|probe| Some(rustix::net::sockopt::socket_peercred(&*probe.socket).ok()?.pid))
    }

    /// The records that arrive within `patience`, and how many processes are still connected.
    pub fn receive(&mut self, patience: Duration) -> (Vec<(Process, Record)>, u32) {
        while let Ok((stream, _)) = self.socket.accept() {
            let probe = stream.try_clone().map(Probe::new);
            let process = self.adopt(stream);
            if let Ok(probe) = probe {
                probe.tell(RecorderMessage::Arming(self.order));
                self.plan.iter().for_each(|plan| probe.tell(RecorderMessage::OverridePlan(plan.clone())));
                self.probes.insert(process, probe);
            }
        }
        let first = self.messages.recv_timeout(patience).ok();
        let messages: Vec<_> =
            first.into_iter().chain(self.messages.try_iter().take(WAITING_RECORDS)).collect();
        for (process, _) in messages.iter().filter(|(_, record)| record.is_none()) {
            self.ended += 1;
            self.probes.remove(process);
        }
        let records = messages.into_iter().filter_map(|(process, record)| Some((process, record?)));
        (records.collect(), self.accepted - self.ended)
    }
}

/// It is written to on a thread of its own, because its process may be stopped in a debugger.
struct Probe {
    socket: Arc<UnixStream>,
    messages: Sender<RecorderMessage>,
}

impl Probe {
    fn new(socket: UnixStream) -> Self {
        let socket = Arc::new(socket);
        let (messages, queue) = channel();
        let own = Arc::clone(&socket);
        std::thread::spawn(move || {
            queue.iter().try_for_each(|message| (&*own).write_all(&wire::encode(&message)?))
        });
        Self { socket, messages }
    }

    /// A probe that has gone needs no order.
    fn tell(&self, message: RecorderMessage) {
        let _ = self.messages.send(message);
    }
}

fn read_all(stream: UnixStream, process: Process, sender: &SyncSender<Received>) {
    let notice = |kind, detail, count| Some(Record::Notice { kind, detail, count });
    let mut stream = BufReader::with_capacity(1 << 16, stream);
    let mut settled = true;
    let mut unreported = Unreported::default();
    let last_word = loop {
        match wire::read::<Record>(&mut stream) {
            Ok(Some(record)) => {
                match &record {
                    Record::Flushed => settled = true,
                    Record::Submit { .. } => settled = false,
                    Record::Cuda(activities) => {
                        settled &= !activities.iter().any(|activity| matches!(activity, Activity::Work(_)));
                        unreported.take(activities);
                    }
                    _ => {}
                }
                let _ = sender.send((process, Some(record)));
            }
            Ok(None) => {
                break match unreported.count() {
                    0 if settled => None,
                    0 => notice(NoticeKind::CutShort, String::new(), 1),
                    launches => {
                        let detail = "a process ended before the work of these CUDA launches was reported";
                        notice(NoticeKind::Dropped, detail.into(), launches)
                    }
                };
            }
            Err(error) => {
                break notice(
                    NoticeKind::Dropped,
                    format!("a probe's stream could not be read ({error})"),
                    1,
                );
            }
        }
    };
    for message in last_word.map(Some).into_iter().chain([None]) {
        let _ = sender.send((process, message));
    }
}
