//! `ergscope completions` and `ergscope manual`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;
use clap_mangen::Man;
use ergscope_capture::destination::starts_with_marker;
use ergscope_capture::{Destination, FileKind};

const MAN_PAGE: FileKind = FileKind {
    name: "a man page of Ergscope",
    recognises: |path| starts_with_marker(path, "\n.TH ergscope"),
};

/// Print the completions for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ergscope completions bash > ~/.local/share/bash-completion/completions/ergscope\n  \
    ergscope completions fish > ~/.config/fish/completions/ergscope.fish"
)]
pub struct CompletionArgs {
    shell: clap_complete::Shell,
}

/// Write the man pages into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ergscope manual ~/.local/share/man/man1")]
pub struct ManualArgs {
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn completions(args: CompletionArgs, ergscope: Command) -> Result<()> {
    // The generator would offer the hidden commands too.
    let shown = ergscope.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).cloned();
    let mut command = Command::new("ergscope").version(ergscope_server::VERSION).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "ergscope", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn pages(ManualArgs { folder }: ManualArgs, ergscope: Command) -> Result<()> {
    let cannot_write = || format!("{}: cannot write the man pages", folder.display());
    std::fs::create_dir_all(&folder).with_context(cannot_write)?;
    let mut ergscope = ergscope.disable_help_subcommand(true);
    ergscope.build();
    let shown = ergscope.get_subcommands().filter(|command| !command.is_hide_set());
    // Every page is checked before the first is written.
    let mut pages = Vec::new();
    for page in shown.chain([&ergscope]).cloned().map(Man::new) {
        pages.push((Destination::new(&folder.join(page.get_filename()), MAN_PAGE, &[])?, page));
    }
    for (destination, page) in pages {
        destination.write(|out| page.render(out).with_context(cannot_write))?;
    }
    Ok(())
}
