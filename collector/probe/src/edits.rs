//! Asks the recorder whether the user has replaced a shader. Hashing, compiling and checking all happen there.
//!
//! The program waits for the answer, as it would for a compiler. Without `--replace-shader` or an experiment, nothing
//! is asked.

use std::io::Write;
use std::time::Duration;

use ergscope_platform::Socket;
use ergscope_protocol::edits::{Edit, ShaderRequest};
use ergscope_protocol::wire;

/// The recorder may have to run a compiler before it answers.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// Whether the user has given `--replace-shader`.
pub fn is_replacing() -> bool {
    crate::config().replace_shaders
}

/// Returns the user's replacement for a shader, if there is one and the recorder is still there.
pub fn find_replacement(shader_request: impl FnOnce() -> ShaderRequest) -> Option<Edit> {
    is_replacing().then(|| request(&shader_request()))?
}

/// Sends one request and waits for the answer.
pub(crate) fn request(shader_request: &ShaderRequest) -> Option<Edit> {
    let mut socket = Socket::connect(crate::config().shader_socket.as_ref()?).ok()?;
    socket.set_timeout(ANSWER_TIMEOUT).ok()?;
    socket.write_all(&wire::encode(shader_request).ok()?).ok()?;
    wire::read(&mut socket).ok()??
}

/// Tells the recorder whether the driver took a replacement.
pub fn report_outcome(number: usize, outcome: Result<(), String>) {
    find_replacement(|| ShaderRequest::Outcome { number, outcome });
}
