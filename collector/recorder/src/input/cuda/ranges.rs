//! Follows the NVTX ranges that are open on each thread. [`FrameChooser`] says which of them are frames.

use std::collections::HashMap;
use std::sync::Arc;

use ergscope_capture::builder::CpuRange;
use ergscope_capture::nvtx::{FrameChooser, RangeName, is_autograd_thread};
use ergscope_model::SpanKind;
use ergscope_protocol::record::MAX_OPEN_LABELS;

use crate::items::{Caller, ConnectionId, CpuSpan, ObjectKey};

#[derive(Default)]
struct Thread {
    is_autograd: bool,
    /// Whether the program has named the thread through NVTX. That name outranks the one from the system.
    is_renamed: bool,
    /// The thread's open ranges, outermost first.
    open: Vec<CpuRange>,
}

struct OpenRange {
    thread: ObjectKey,
    name: String,
    start_ns: u64,
    serial: u64,
    is_frame: bool,
    caller: Option<Arc<Caller>>,
}

pub struct EndedRange {
    pub span: CpuSpan,
    pub is_frame: bool,
}

pub struct OpenRanges {
    chooser: FrameChooser<ConnectionId>,
    /// Whether a range that is a frame is open. Another of its name within it is then no frame.
    is_in_frame: bool,
    threads: HashMap<ObjectKey, Thread>,
    main_threads: HashMap<ConnectionId, ObjectKey>,
    by_id: HashMap<(ConnectionId, u32), OpenRange>,
    last_serial: u64,
}

impl OpenRanges {
    pub fn new(frame_range: Option<String>) -> Self {
        Self {
            chooser: FrameChooser::new(frame_range),
            is_in_frame: false,
            threads: HashMap::new(),
            main_threads: HashMap::new(),
            by_id: HashMap::new(),
            last_serial: 0,
        }
    }

    /// Notes what the system says of a thread. Returns whether that name is the one to show.
    pub fn describe_thread(&mut self, key: ObjectKey, name: &str, is_main: bool) -> bool {
        if is_main {
            self.main_threads.insert(key.connection, key);
        }
        let thread = self.threads.entry(key).or_default();
        if !thread.is_renamed {
            thread.is_autograd = is_autograd_thread(name);
        }
        !thread.is_renamed
    }

    pub fn rename_thread(&mut self, key: ObjectKey, name: &str) {
        let thread = self.threads.entry(key).or_default();
        thread.is_renamed = true;
        thread.is_autograd = is_autograd_thread(name);
    }

    /// Hears of a range as it arrives, which is some time before it is released to [`OpenRanges::begin`].
    pub fn preview(&mut self, name: &RangeName) {
        self.chooser.preview(name);
    }

    /// Returns whether the range is a frame.
    pub fn begin(
        &mut self,
        thread: ObjectKey,
        id: u32,
        name: &RangeName,
        start_ns: u64,
        caller: Option<Arc<Caller>>,
    ) -> bool {
        let role = self.chooser.classify(thread.connection, name);
        let is_frame = role.is_frame && !self.is_in_frame;
        self.is_in_frame |= is_frame;
        self.last_serial += 1;
        let serial = self.last_serial;

        let open = &mut self.threads.entry(thread).or_default().open;
        if open.len() >= MAX_OPEN_LABELS {
            open.remove(0);
        }
        open.push(CpuRange { serial, pass_name: role.pass_name.into() });
        let range = OpenRange { thread, name: name.full_name(), start_ns, serial, is_frame, caller };
        self.by_id.insert((thread.connection, id), range);
        is_frame
    }

    /// Returns `None` for a range that is not open.
    pub fn end(&mut self, connection: ConnectionId, id: u32, end_ns: u64) -> Option<EndedRange> {
        let OpenRange { thread, name, start_ns, serial, is_frame, caller } =
            self.by_id.remove(&(connection, id))?;
        self.threads.entry(thread).or_default().open.retain(|range| range.serial != serial);
        self.is_in_frame &= !is_frame;
        let span = CpuSpan {
            thread,
            name: name.into(),
            kind: SpanKind::Call,
            start_ns,
            end_ns,
            submit: None,
            caller,
        };
        Some(EndedRange { span, is_frame })
    }

    /// Returns the ranges around a launch on this thread, outermost first. An autograd thread's lie in the main thread's.
    pub fn around(&self, key: ObjectKey) -> Vec<CpuRange> {
        let Some(thread) = self.threads.get(&key) else { return Vec::new() };
        let main_key = self.main_threads.get(&key.connection).filter(|_| thread.is_autograd);
        let main_thread = main_key.and_then(|main_key| self.threads.get(main_key));
        main_thread.into_iter().chain([thread]).flat_map(|thread| thread.open.iter().cloned()).collect()
    }
}
