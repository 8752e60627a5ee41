//! Gives the probes new code for shaders: the files of `--replace-shader`, and the minimal shaders of experiments.
//!
//! A probe asks over a socket of its own, and waits. That keeps the hash, the compilers and the checks out of the program.

pub mod compile;
mod server;

pub(crate) use server::ShaderServer;
