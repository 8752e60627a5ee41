//! The viewer's page and files, which the binary embeds.

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Extension, Router};

use super::failure::Failure;

const IDENTITY: &str = "identity";
const PAGES: [&str; 6] = ["/", "/c/{capture}", "/compare", "/dashboard", "/live", "/settings"];

/// The path under which the browser sees the server, between slashes. It holds nothing that HTML must escape.
#[derive(Clone)]
pub struct BasePath(pub String);

pub struct Asset {
    pub name: &'static str,
    /// The file's bytes in each `Content-Encoding`. The shortest comes first, and `identity` last.
    pub encodings: &'static [(&'static str, &'static [u8])],
}

#[derive(Clone, Copy)]
pub struct Assets {
    /// The HTML, with `{base}` for the path under which the server stands, and `{assets}` for the folder of `files`.
    pub page: &'static str,
    pub files: &'static [Asset],
    /// A hash of `files`. It is part of their URLs, so browsers may keep them for good.
    pub version: &'static str,
    /// Reads a file afresh for each request, in the place of its embedded copy. A debug build reads `static/` this way,
    /// so that an edit shows on the next reload.
    pub read_source: fn(name: &str) -> Option<Vec<u8>>,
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

fn accepts(request: &HeaderMap, encoding: &str) -> bool {
    let offers = request
        .get_all(ACCEPT_ENCODING)
        .iter()
        .filter_map(|header| header.to_str().ok())
        .flat_map(|header| header.split(','));
    let is_refusal = |weight: &str| weight.trim().strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0));
    let mut offers = offers.map(|offer| offer.split_once(';').unwrap_or((offer, "")));
    encoding == IDENTITY
        || offers.any(|(name, weight)| name.trim().eq_ignore_ascii_case(encoding) && !is_refusal(weight))
}

impl Assets {
    /// Serves the one page at each of [`PAGES`]. The viewer reads the URL to see what to show.
    pub fn routes<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let page = move |base: Option<Extension<BasePath>>| async move {
            let base = base.as_ref().map_or("/", |Extension(BasePath(path))| path);
            Html(self.page.replace("{assets}", &format!("assets/{}", self.version)).replace("{base}", base))
        };
        let file = move |Path((version, name)): Path<(String, String)>, request: HeaderMap| async move {
            if let Some(bytes) = (self.read_source)(&name) {
                let headers = [(CONTENT_TYPE, content_type(&name)), (CACHE_CONTROL, "no-store")];
                return Ok((headers, bytes).into_response());
            }
            let file = self.files.iter().find(|file| file.name == name && version == self.version);
            let (encoding, bytes) = file
                .and_then(|file| file.encodings.iter().find(|(encoding, _)| accepts(&request, encoding)))
                .ok_or_else(|| Failure::not_found("there is no such file; reload the page"))?;
            let headers = [
                (CONTENT_TYPE, content_type(&name)),
                (CACHE_CONTROL, "public, max-age=31536000, immutable"),
                (VARY, "accept-encoding"),
            ];
            let encoding = (*encoding != IDENTITY).then_some([(CONTENT_ENCODING, *encoding)]);
            Ok::<_, Failure>((headers, encoding, *bytes).into_response())
        };
        let router = Router::new().route("/assets/{version}/{name}", get(file));
        PAGES.iter().fold(router, |router, path| router.route(path, get(page)))
    }
}
