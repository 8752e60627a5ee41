//! The viewer's page and files, which the binary embeds.

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Extension, Router};

use crate::failure::Failure;

const PAGES: [&str; 5] = ["/", "/c/{capture}", "/compare", "/dashboard", "/settings"];

/// The path under which the browser sees the server, between slashes. It holds nothing that HTML must escape.
#[derive(Clone)]
pub(crate) struct Base(pub String);

pub struct Asset {
    pub name: &'static str,
    pub bytes: &'static [u8],
}

#[derive(Clone, Copy)]
pub struct Assets {
    /// With `{base}` for the path under which the server stands, and `{assets}` for the folder of `files`.
    pub page: &'static str,
    pub files: &'static [Asset],
    /// A hash of `files`. It is part of their URLs, so browsers may keep them for good.
    pub version: &'static str,
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "application/octet-stream",
    }
}

impl Assets {
    /// Serves the one page at each of [`PAGES`]. The viewer reads the URL to see what to show.
    pub(crate) fn routes<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let page = move |base: Option<Extension<Base>>| async move {
            let base = base.as_ref().map_or("/", |base| &base.0.0);
            Html(self.page.replace("{assets}", &format!("assets/{}", self.version)).replace("{base}", base))
        };
        let file = move |Path((version, name)): Path<(String, String)>| async move {
            let file = self.files.iter().find(|file| file.name == name && version == self.version);
            let file = file.ok_or_else(|| Failure::not_found("there is no such file; reload the page"))?;
            let headers = [
                (CONTENT_TYPE, content_type(file.name)),
                (CACHE_CONTROL, "public, max-age=31536000, immutable"),
            ];
            Ok::<_, Failure>((headers, file.bytes).into_response())
        };
        let router = Router::new().route("/assets/{version}/{name}", get(file));
        PAGES.iter().fold(router, |router, path| router.route(path, get(page)))
    }
}
