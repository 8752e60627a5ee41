//! Starts the program with the probes in it, and the helpers that run beside it.

mod environment;
mod probes;
mod program;
mod replay;
mod sampler;

pub use environment::{SocketFolder, command};
pub use probes::Probes;
pub use program::Program;
pub use replay::{Tracer, replayer};
pub use sampler::Sampler;
