//! `ergscope serve`: the team's library of captures, with access control, share links and a dashboard.
//!
//! All state is in the catalog and the object store, so any number of replicas can serve it.

mod access;
mod attachments;
pub mod backup;
mod cache;
mod catalog;
mod comments;
mod dashboard;
mod entries;
mod gate;
mod ingest;
pub mod inspect;
mod janitor;
mod library;
mod observe;
mod projects;
mod renewal;
mod retention;
mod series;
mod shares;
mod steps;
mod storage;
mod tokens;
mod uploads;
mod watch;
mod webhooks;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::HeaderName;
use axum::{Router, middleware};
use ipnet::IpNet;
use tokio::net::TcpListener;
use tokio::sync::{Notify, Semaphore};

use crate::failure::Result;
use crate::routes::Routes;
use crate::{Assets, comparisons, questions, security};

const JSON_BYTES: usize = 64 << 10;
const INSPECTIONS_AT_ONCE: usize = 2;
/// How long requests may go on after a signal to stop.
const GRACE: Duration = Duration::from_secs(30);

/// Where a server's state is.
#[derive(Clone)]
pub struct Location {
    /// Holds the cache, and the catalog and objects unless they are elsewhere.
    pub data: PathBuf,
    /// `postgres://…`
    pub database: Option<String>,
    /// `s3://BUCKET/PREFIX`
    pub objects: Option<String>,
}

pub struct Config {
    pub location: Location,
    /// The URL under which users reach the server. It ends in a slash.
    pub public_url: reqwest::Url,
    /// The header in which a trusted proxy names the user.
    pub user_header: Option<HeaderName>,
    pub trusted_proxies: Vec<IpNet>,
    pub max_upload_bytes: u64,
    pub cache_bytes: u64,
    pub requests_per_second: NonZeroU32,
    pub watch: Option<PathBuf>,
    /// A command that runs [`inspect::run`] on the file that is added to it.
    pub inspector: Vec<std::ffi::OsString>,
    pub decompiler: crate::Decompiler,
}

pub struct Parts {
    config: Config,
    catalog: catalog::Catalog,
    storage: storage::Storage,
    cache: cache::Cache,
    limiter: gate::Limiter,
    metrics: observe::Metrics,
    inspections: Semaphore,
    /// Wakes the janitor.
    chores: Notify,
}

#[derive(Clone)]
pub struct Server(Arc<Parts>);

impl Deref for Server {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Server {
    /// Connects, and brings the catalog up to this version.
    pub async fn open(config: Config) -> Result<Self> {
        Ok(Self(Arc::new(Parts {
            catalog: catalog::Catalog::open(&config.location).await?,
            storage: storage::Storage::open(&config.location)?,
            cache: cache::Cache::open(&config.location.data)?,
            limiter: gate::limiter(config.requests_per_second),
            metrics: observe::Metrics::new(),
            inspections: Semaphore::new(INSPECTIONS_AT_ONCE),
            chores: Notify::new(),
            config,
        })))
    }

    /// Makes a token for the admin of all projects, if there is no token at all or if `anyway`.
    pub async fn admin_token(&self, anyway: bool) -> Result<Option<String>> {
        tokens::first(self, anyway).await
    }

    /// Serves until `stop`, and then lets running requests end.
    pub async fn serve(
        self,
        listener: TcpListener,
        assets: Assets,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<()> {
        let mut routes = Routes::new();
        for add in [
            observe::add,
            access::add,
            tokens::add,
            projects::add,
            uploads::add,
            library::add,
            entries::add,
            questions::add,
            comparisons::add,
            attachments::add,
            comments::add,
            shares::add,
            dashboard::add,
        ] {
            add(&mut routes);
        }
        let routed = routes
            .finish()
            .merge(assets.routes())
            .layer(DefaultBodyLimit::max(JSON_BYTES))
            .layer(middleware::from_fn(observe::name_route))
            .with_state(self.clone());
        // The gate changes the path, so it must come before the routing.
        let gated = Router::new()
            .fallback_service(routed)
            .layer(middleware::from_fn_with_state(self.clone(), gate::admit))
            .layer(middleware::from_fn_with_state(self.clone(), observe::record));

        let background = [
            tokio::spawn(janitor::run(self.clone())),
            tokio::spawn(watch::run(self.clone())),
            tokio::spawn(renewal::run(self.clone())),
        ];
        let stopping = Arc::new(Notify::new());
        let stopped = Arc::clone(&stopping);
        let service = security::with_headers(crate::wire::compressed(gated))
            .into_make_service_with_connect_info::<SocketAddr>();
        let serving =
            axum::serve(crate::wire::without_delay(listener), service).with_graceful_shutdown(async move {
                stop.await;
                tracing::info!("stopping");
                stopped.notify_one();
            });
        tokio::select! {
            served = serving => served?,
            () = async { stopping.notified().await; tokio::time::sleep(GRACE).await } => tracing::warn!("requests were cut off"),
        }
        background.iter().for_each(tokio::task::JoinHandle::abort);
        Ok(())
    }
}

fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

fn now_s() -> u64 {
    now_ms() as u64 / 1000
}

const DAY_MS: i64 = 24 * 3600 * 1000;

/// Names and labels are short, and hold no control characters, which PostgreSQL and logs would mind.
fn check_text(what: &str, text: &str) -> Result<()> {
    if text.len() > 256 || text.contains(char::is_control) {
        return Err(crate::Failure::invalid(format!(
            "{what} must have at most 256 bytes, and no control characters"
        )));
    }
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() {
        Err(crate::Failure::invalid("the name is empty"))
    } else {
        check_text("a name", name)
    }
}
