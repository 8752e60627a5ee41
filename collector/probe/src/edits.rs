//! Asks the recorder whether the user has replaced a shader. Hashing, compiling and checking all happen there.
//!
//! The program waits for the answer, as it would for a compiler. Without `--replace-shader` or an experiment, nothing is asked.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::time::Duration;

use ergscope_protocol::edits::{EDITS_VARIABLE, Edit, Question, REPLACING_VARIABLE};
use ergscope_protocol::wire;

const PATIENCE: Duration = Duration::from_secs(60);

static SOCKET: LazyLock<Option<OsString>> = LazyLock::new(|| std::env::var_os(EDITS_VARIABLE));

pub fn are_wanted() -> bool {
    static ARE_WANTED: LazyLock<bool> = LazyLock::new(|| std::env::var_os(REPLACING_VARIABLE).is_some());
    *ARE_WANTED
}

/// The original stands if the recorder has gone.
pub fn ask(question: impl FnOnce() -> Question) -> Option<Edit> {
    are_wanted().then(|| ask_anyway(&question()))?
}

pub(crate) fn ask_anyway(question: &Question) -> Option<Edit> {
    let mut socket = UnixStream::connect(SOCKET.as_ref()?).ok()?;
    socket.set_read_timeout(Some(PATIENCE)).and(socket.set_write_timeout(Some(PATIENCE))).ok()?;
    ergscope_platform::Quiet(&socket).write_all(&wire::encode(question).ok()?).ok()?;
    wire::read(&mut socket).ok()??
}

pub fn report(number: usize, outcome: Result<(), String>) {
    ask(|| Question::Outcome { number, outcome });
}
