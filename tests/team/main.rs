//! The team server, through its commands and routes. Most tests run twice: on SQLite with a folder, and as
//! two replicas over PostgreSQL and S3.

#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;

mod access;
mod commands;
mod dashboard;
mod faults;
mod generated;
mod harness;
mod library;
mod sharing;
mod steps;
mod upgrading;
