//! The sampler's connection to the recorder.

use std::io::Write;

use std::sync::{Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use ergscope_model::NoticeKind;
use ergscope_platform::Socket;
use ergscope_protocol::record::Record;
use ergscope_protocol::wire;

use crate::Gpu;

pub struct Connection {
    socket: Mutex<Socket>,
    counter_count: Mutex<u32>,
    ready: Once,
    stopped: Mutex<bool>,
    stopping: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connection {
    pub fn new(socket: Socket) -> Self {
        let counter_count = Mutex::new(0);
        let stopped = Mutex::new(false);
        Self {
            socket: Mutex::new(socket),
            counter_count,
            ready: Once::new(),
            stopped,
            stopping: Condvar::new(),
        }
    }

    /// Sends a record. Sampling stops if the recorder has gone.
    pub fn send(&self, record: &Record) {
        if wire::encode(record).and_then(|bytes| lock(&self.socket).write_all(&bytes)).is_err() {
            self.stop();
        }
    }

    /// Announces a counter, and returns its number.
    pub fn counter(&self, name: &str, source: String, gpu: &Gpu) -> u32 {
        let mut count = lock(&self.counter_count);
        self.send(&Record::Counter { name: name.to_owned(), source, device: gpu.uuid });
        *count += 1;
        *count - 1
    }

    pub fn notice(&self, kind: NoticeKind, detail: impl ToString, count: u64) {
        if count > 0 {
            self.send(&Record::Notice { kind, detail: detail.to_string(), count });
        }
    }

    /// Tells the recorder, once, that the program may start.
    pub fn ready(&self) {
        self.ready.call_once(|| self.send(&Record::Loaded));
    }

    pub fn stop(&self) {
        *lock(&self.stopped) = true;
        self.stopping.notify_all();
    }

    pub fn is_stopped(&self) -> bool {
        *lock(&self.stopped)
    }

    /// Returns whether sampling has been stopped, after waiting up to `timeout` for that.
    pub fn wait_for_stop(&self, timeout: Duration) -> bool {
        self.stopping
            .wait_timeout_while(lock(&self.stopped), timeout, |stopped| !*stopped)
            .map_or(true, |(stopped, _)| *stopped)
    }
}
