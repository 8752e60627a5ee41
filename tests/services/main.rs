//! The team server, through its commands and routes. Most tests run twice: on SQLite with a folder, and as
//! two replicas over PostgreSQL and S3.

#![cfg(test)]

mod access;
mod commands;
mod dashboard;
mod faults;
mod generated;
mod library;
mod sharing;
mod steps;
mod team;
mod upgrading;
