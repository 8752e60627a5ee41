//! Which server the commands use, and `ergscope login`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ergscope_api::team::Session;
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};

use super::client::Client;
use crate::terminal::say;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    server: Option<String>,
    token: Option<String>,
    pub project: Option<String>,
    pub update_notice: Option<bool>,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Parses a server's URL. The result ends in a slash, so that routes can be joined to it.
pub fn server_url(text: &str) -> Result<Url> {
    let url = Url::parse(&format!("{}/", text.trim_end_matches('/')))
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.with_context(|| format!("{text:?} is not an http:// or https:// URL"))?;
    let plain = url.path().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~%".contains(&byte));
    ensure!(
        plain && url.query().is_none() && url.username().is_empty(),
        "a server's URL has a host and a plain path, and no more"
    );
    Ok(url)
}

fn path() -> Result<PathBuf> {
    Ok(dirs::config_dir().context("there is no home folder for the settings")?.join("ergscope/settings.json"))
}

impl Settings {
    pub fn load() -> Result<Self> {
        let Some((path, json)) = path().ok().and_then(|path| Some((path.clone(), std::fs::read(path).ok()?)))
        else {
            return Ok(Self::default());
        };
        serde_json::from_slice(&json).with_context(|| path.display().to_string())
    }

    pub fn server(&self) -> Result<Option<Url>> {
        variable("ERGSCOPE_SERVER").or(self.server.clone()).map(|url| server_url(&url)).transpose()
    }

    /// Makes a client for `server`, or for the configured one. A stored token goes only to the server that it was stored for.
    pub fn client(&self, server: Option<Url>) -> Result<Client> {
        let server = match server {
            Some(server) => server,
            None => self
                .server()?
                .context("no server is configured; use --server, ERGSCOPE_SERVER or `ergscope login URL`")?,
        };
        let stored = self.token.clone().filter(|_| self.server.as_deref() == Some(server.as_str()));
        let token = variable("ERGSCOPE_TOKEN").or(stored);
        Client::new(
            server,
            Some(token.context(
                "there is no token for this server; set ERGSCOPE_TOKEN, or run `ergscope login URL`",
            )?),
        )
    }
}

/// Remember a server and a token, for upload and for Share in the viewer
///
/// The token comes from ERGSCOPE_TOKEN or from stdin, and is kept in ~/.config/ergscope/settings.json.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ergscope login https://perf.example.com/gpu/ --project harbour")]
pub struct Args {
    #[arg(value_name = "URL", value_parser = server_url)]
    server: Url,
    /// The project that uploads go to
    #[arg(long, value_name = "P")]
    project: Option<String>,
}

pub fn login(args: Args) -> Result<()> {
    let mut token = variable("ERGSCOPE_TOKEN").unwrap_or_default();
    if token.is_empty() {
        if std::io::stdin().is_terminal() {
            say("Paste your token:");
        }
        std::io::stdin().read_line(&mut token)?;
    }
    let token = Some(token.trim().to_owned());
    let session: Session =
        Client::new(args.server.clone(), token.clone())?.call(Method::GET, "session", None::<&()>)?;
    let user = session.user.context("the server does not know that token")?;
    let settings =
        Settings { server: Some(args.server.to_string()), token, project: args.project, ..Settings::load()? };
    let path = path()?;
    // The settings may be a link into a folder of dotfiles, which must stay a link.
    let path = path.canonicalize().unwrap_or(path);
    let folder = path.parent().context("the settings have no folder")?;
    std::fs::create_dir_all(folder)?;
    // A temporary file is readable by its owner alone.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec_pretty(&settings)?)?;
    file.persist(&path)?;
    say(&format!("Signed in to {} as {user}.", args.server));
    Ok(())
}
