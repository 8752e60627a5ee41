//! Callers, idle time, findings, ranks and memory, on simulated programs whose answers are known.

#![cfg(test)]

mod callers;
mod findings;
mod idle;
mod memory;
mod program;
