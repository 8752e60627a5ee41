//! Asks the recorder whether the user has replaced a shader. Hashing, compiling and checking all happen there.
//!
//! The program waits for the answer, as it would for a compiler. Without `--replace-shader` or an experiment, nothing is asked.

use std::io::Write;
use std::time::Duration;

use ergscope_platform::Socket;
use ergscope_protocol::edits::{Edit, ShaderRequest};
use ergscope_protocol::wire;

const PATIENCE: Duration = Duration::from_secs(60);

pub fn is_replacing() -> bool {
    crate::config().replace_shaders
}

/// The original stands if the recorder has gone.
pub fn find_replacement(question: impl FnOnce() -> ShaderRequest) -> Option<Edit> {
    is_replacing().then(|| request(&question()))?
}

pub(crate) fn request(question: &ShaderRequest) -> Option<Edit> {
    let mut socket = Socket::connect(crate::config().shader_socket.as_ref()?).ok()?;
    socket.set_timeout(PATIENCE).ok()?;
    socket.write_all(&wire::encode(question).ok()?).ok()?;
    wire::read(&mut socket).ok()??
}

pub fn report_outcome(number: usize, outcome: Result<(), String>) {
    find_replacement(|| ShaderRequest::Outcome { number, outcome });
}
