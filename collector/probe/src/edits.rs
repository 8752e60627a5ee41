//! Asks the recorder whether the user has replaced a shader. Hashing, compiling and checking all happen there.
//!
//! The program waits for the answer, as it would for a compiler. Without `--replace-shader`, nothing is asked.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::time::Duration;

use ergscope_model::Stage;
use serde::{Deserialize, Serialize};

use crate::{os, wire};

/// The socket that takes a [`Question`] on each connection.
pub const EDITS_VARIABLE: &str = "ERGSCOPE_EDITS";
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
    pub code: Vec<u8>,
}

pub fn are_wanted() -> bool {
    SOCKET.is_some()
}

/// The original stands if the recorder has gone.
pub fn ask(question: impl FnOnce() -> Question) -> Option<Edit> {
    let mut socket = UnixStream::connect(SOCKET.as_ref()?).ok()?;
    socket.set_read_timeout(Some(PATIENCE)).and(socket.set_write_timeout(Some(PATIENCE))).ok()?;
    os::Quiet(&socket).write_all(&wire::encode(&question()).ok()?).ok()?;
    wire::read(&mut socket).ok()??
}

pub fn report(number: usize, outcome: Result<(), String>) {
    ask(|| Question::Outcome { number, outcome });
}
