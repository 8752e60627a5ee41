//! The `ergscope` command: arguments and printing only.

mod embedded;
mod record;
mod recover;
mod report;
mod terminal;
mod view;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const ERROR: u8 = 2;

/// A GPU profiler: record a program, explore it in the browser, send the link.
#[derive(Parser)]
#[command(version, after_help = "Start with:\n  ergscope record -- vkcube --c 300\n  ergscope view")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Record(record::Args),
    View(view::Args),
    Report(report::Args),
    Recover(recover::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Record(args) => record::run(args),
        Command::View(args) => view::run(args).map(|()| ExitCode::SUCCESS),
        Command::Report(args) => report::run(args).map(|()| ExitCode::SUCCESS),
        Command::Recover(args) => recover::run(args).map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        terminal::say(&format!("ergscope: {error:#}"));
        ExitCode::from(ERROR)
    })
}
