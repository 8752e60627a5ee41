//! The `ergscope` command: arguments and printing only.

mod convert;
mod diff;
mod doctor;
mod embedded;
mod helpers;
mod record;
mod recover;
mod remote;
mod report;
mod sample;
mod serve;
mod sources;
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
    Replay(record::replay::Args),
    View(view::Args),
    Import(convert::ImportArgs),
    Report(report::Args),
    Diff(diff::Args),
    Baseline(diff::baseline::Args),
    Export(convert::ExportArgs),
    Recover(recover::Args),
    Doctor(doctor::Args),
    Serve(serve::Args),
    Upload(remote::upload::Args),
    Login(remote::settings::Args),
    /// Ask the configured server now whether it runs a newer version
    CheckUpdate,
    /// Copy a server's catalog and captures into a new folder; the server may be running
    Backup(serve::BackupArgs),
    /// Fill an empty server from a backup
    Restore(serve::BackupArgs),
    #[command(hide = true)]
    Inspect(helpers::InspectArgs),
    #[command(hide = true)]
    Decompile(helpers::DecompileArgs),
    #[command(hide = true)]
    Sample(sample::Args),
}

fn main() -> ExitCode {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but sqlx uses it too, and it builds in seconds"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let command = Cli::parse().command;
    let mentions_updates =
        matches!(command, Command::Record(_) | Command::Report(_) | Command::Diff(_) | Command::Upload(_));
    let done = |result: anyhow::Result<()>| result.map(|()| ExitCode::SUCCESS);
    let result = match command {
        Command::Record(args) => record::run(args),
        Command::Replay(args) => record::replay::run(args),
        Command::View(args) => done(view::run(args)),
        Command::Report(args) => done(report::run(args)),
        Command::Import(args) => done(convert::import(args)),
        Command::Export(args) => done(convert::export(args)),
        Command::Diff(args) => diff::run(args),
        Command::Baseline(args) => done(diff::baseline::run(args)),
        Command::Recover(args) => done(recover::run(args)),
        Command::Doctor(args) => done(doctor::run(args)),
        Command::Sample(args) => done(sample::run(args)),
        Command::Serve(args) => done(serve::run(args)),
        Command::Upload(args) => done(remote::upload::run(args)),
        Command::Login(args) => done(remote::settings::login(args)),
        Command::CheckUpdate => done(remote::update::check_now()),
        Command::Backup(args) => done(serve::back_up(args)),
        Command::Restore(args) => done(serve::restore(args)),
        Command::Inspect(args) => done(helpers::inspect(args)),
        Command::Decompile(args) => done(helpers::decompile(args)),
    };
    if mentions_updates && result.is_ok() {
        remote::update::mention();
    }
    result.unwrap_or_else(|error| {
        terminal::say(&format!("ergscope: {error:#}"));
        ExitCode::from(ERROR)
    })
}
