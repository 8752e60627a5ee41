//! Asks the recorder whether the user has replaced a shader. Hashing, compiling and checking all happen there.
//!
//! The program waits for the answer, as it would for a compiler. Without `--replace-shader` or an experiment, nothing is asked.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ergscope_model::Stage;
use ergscope_model::experiment::Change;
use serde::{Deserialize, Serialize};

use crate::{os, wire};

/// The socket that takes a [`Question`] on each connection.
pub const EDITS_VARIABLE: &str = "ERGSCOPE_EDITS";
/// Set by `--replace-shader`.
pub const REPLACING_VARIABLE: &str = "ERGSCOPE_REPLACING";
const PATIENCE: Duration = Duration::from_secs(60);

static SOCKET: LazyLock<Option<OsString>> = LazyLock::new(|| std::env::var_os(EDITS_VARIABLE));

/// Its answer is an `Option<Edit>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Question {
    Spirv(Vec<u8>),
    Glsl {
        stage: Stage,
        text: String,
    },
    /// The code of an experiment. There is none where it has nothing to take out.
    Minimal {
        change: Change,
        is_spirv: bool,
        entry_point: String,
        code: Arc<[u8]>,
    },
    /// What became of an edit. The error is the driver's.
    Outcome {
        number: usize,
        outcome: Result<(), String>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    pub number: usize,
    /// In the language of the original.
    pub code: Arc<[u8]>,
}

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
    os::Quiet(&socket).write_all(&wire::encode(question).ok()?).ok()?;
    wire::read(&mut socket).ok()??
}

pub fn report(number: usize, outcome: Result<(), String>) {
    ask(|| Question::Outcome { number, outcome });
}
