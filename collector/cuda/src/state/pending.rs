//! The activities that the probe makes itself, which wait here for the next flush.

use ergscope_protocol::cuda::Activity;
use parking_lot::Mutex;

static PENDING: Mutex<Vec<Activity>> = Mutex::new(Vec::new());

pub fn push(activity: Activity) {
    PENDING.lock().push(activity);
}

pub fn take() -> Vec<Activity> {
    let mut pending = PENDING.lock();
    // The program's threads would else pay for growing the list again after every flush.
    let capacity = pending.len();
    std::mem::replace(&mut pending, Vec::with_capacity(capacity))
}
