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
const QUIET_TIMEOUT: Duration = Duration::from_secs(1);

fn numbers(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}

/// Returns a sentence for the user if the server runs a newer version.
fn newer_version_notice(server: Url, timeout: Duration) -> Result<Option<String>> {
    let mut client = Client::new(server, None)?;
    client.timeout = timeout;
    let server_version: String = client.call(Method::GET, "version", None::<&()>)?;
    Ok((numbers(&server_version) > numbers(VERSION))
        .then(|| format!("{} runs Ergscope {server_version}, and this is {VERSION}.", client.server)))
}

pub fn check_now() -> Result<()> {
    let server = Settings::load()?
        .server()?
        .context("no server is configured; set ERGSCOPE_SERVER, or run `ergscope login URL`")?;
    let notice = newer_version_notice(server, Duration::from_secs(30))?
        .unwrap_or_else(|| format!("Ergscope {VERSION} is up to date with its server."));
    Ok(writeln!(std::io::stdout(), "{}", plain(&notice))?)
}

/// Mentions a newer version. It asks at most once in three days, whatever the answer, and never fails a command.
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
        newer_version_notice(server, QUIET_TIMEOUT).ok()?
    };
    if let Some(notice) = due() {
        say(&format!("{notice} Set ERGSCOPE_NO_UPDATE_NOTICE=1 not to hear of this."));
    }
}
