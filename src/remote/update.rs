//! Mentions a newer version on the configured server. Nothing else is ever contacted.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use ergscope_server::VERSION;
use reqwest::{Method, Url};

use super::client::Client;
use super::settings::{Settings, variable};
use crate::terminal::{plain, say};

const INTERVAL: Duration = Duration::from_secs(3 * 24 * 3600);
const QUIET_PATIENCE: Duration = Duration::from_secs(1);

fn numbers(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}

/// What to say, if the server's version is newer.
fn news(server: Url, patience: Duration) -> Result<Option<String>> {
    let mut client = Client::new(server, None)?;
    client.patience = patience;
    let theirs: String = client.call(Method::GET, "version", None::<&()>)?;
    Ok((numbers(&theirs) > numbers(VERSION))
        .then(|| format!("{} runs Ergscope {theirs}, and this is {VERSION}.", client.server)))
}

pub fn check_now() -> Result<()> {
    let server = Settings::load()?
        .server()?
        .context("no server is configured; set ERGSCOPE_SERVER, or run `ergscope login URL`")?;
    let news = news(server, Duration::from_secs(30))?
        .unwrap_or_else(|| format!("Ergscope {VERSION} is up to date with its server."));
    Ok(writeln!(std::io::stdout(), "{}", plain(&news))?)
}

/// Asks at most once in three days, whatever the answer, and never fails a command.
pub fn mention() {
    let due = || {
        let settings = Settings::load().ok().filter(|settings| settings.update_notice != Some(false))?;
        let server = settings.server().ok()?.filter(|_| variable("ERGSCOPE_NO_UPDATE_NOTICE").is_none())?;
        let stamp = dirs::cache_dir()?.join("ergscope/update-checked");
        let age = stamp
            .metadata()
            .and_then(|stamp| stamp.modified())
            .ok()
            .and_then(|checked| checked.elapsed().ok());
        if age.is_some_and(|age| age < INTERVAL) {
            return None;
        }
        std::fs::create_dir_all(stamp.parent()?).and_then(|()| std::fs::write(&stamp, VERSION)).ok()?;
        news(server, QUIET_PATIENCE).ok()?
    };
    if let Some(news) = due() {
        say(&format!("{news} Set ERGSCOPE_NO_UPDATE_NOTICE=1 not to hear of this."));
    }
}
