//! `record --live`: the viewer beside the running program.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ergscope_api::live::{Answer, Request, Status};
use ergscope_query::Analysis;
use ergscope_recorder::{Live, Options, Outcome};
use ergscope_server::local;
use ergscope_server::local::live::{Control, Program};

use super::progress::Spinner;
use crate::embedded::{ASSETS, PROBES};
use crate::terminal::{say, word};

/// For an open page to hear that the program has ended.
const LAST_WORD: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
#[command(next_help_heading = "Live")]
pub struct LiveArgs {
    /// Open the viewer on the running program, to watch it, capture frames, run experiments and edit shaders
    ///
    /// The viewer's URL is the first line of stdout. It holds the token that controls the program. Only what you
    /// capture is written.
    #[arg(long, conflicts_with_all = ["ending", "delay", "strict", "then_stop"])]
    pub live: bool,
    /// The viewer's port on 127.0.0.1; 0 picks a free one [default: 3747, or a free one]
    #[arg(long, value_name = "N", requires = "live")]
    port: Option<u16>,
    /// Do not start a browser
    #[arg(long, requires = "live")]
    no_open: bool,
}

struct Running(Live);

impl Program for Running {
    fn status(&self, after_ms: Option<u64>) -> Status {
        self.0.status(after_ms)
    }

    fn answer(&self, request: Request) -> Result<Answer, String> {
        self.0.answer(request)
    }

    fn captures(&self) -> Vec<Arc<Analysis>> {
        self.0.captures()
    }
}

pub fn record(args: &LiveArgs, options: &Options, spinner: &mut Spinner) -> Result<Outcome> {
    let running = Arc::new(Running(Live::new(options).with_quoting(word)));
    let runtime = tokio::runtime::Runtime::new()?;
    let control = Control::new(running.clone())?;
    let listener = runtime.block_on(crate::view::listen(args.port))?;
    let page = format!("http://{}/live", listener.address);
    writeln!(std::io::stdout(), "{page}#{}", control.token())?;
    if !args.no_open && open::that_detached(format!("{page}#{}", control.ticket()?)).is_err() {
        say("No browser could be started. Open the URL above in one.");
    }
    let opener = crate::view::opener(Default::default(), Arc::clone(&options.source_dir));
    let sharer = crate::remote::sharer();
    let decompiler = crate::subprocesses::decompiler()?;
    runtime.spawn(local::serve(listener, Vec::new(), opener, ASSETS, sharer, decompiler, Some(control)));
    let outcome = running.0.record(options, &PROBES, spinner)?;
    std::thread::sleep(LAST_WORD);
    runtime.shutdown_timeout(LAST_WORD);
    let files: Vec<_> = running.0.captures().iter().map(|it| word(it.capture().path())).collect();
    if !files.is_empty() {
        spinner.say(&format!("Open what you captured with: ergscope view {}", files.join(" ")));
    }
    Ok(outcome)
}
