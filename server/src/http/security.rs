//! Headers that keep a capture's text from running as code, the defence against forged requests, and secrets.

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue};
use ergscope_api::team::CSRF_HEADER;
use tower_http::set_header::SetResponseHeaderLayer;

use super::failure::Failure;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub fn with_headers(router: Router) -> Router {
    HEADERS.into_iter().fold(router, |router, (name, value)| {
        router.layer(SetResponseHeaderLayer::if_not_present(
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        ))
    })
}

/// Refuses a request that another site may have forged. Such a site can make a browser send a form with our cookie,
/// but not a header of its own choosing.
pub fn check_csrf(request: &Request) -> Result<(), Failure> {
    if request.method().is_safe() || request.headers().contains_key(CSRF_HEADER) {
        return Ok(());
    }
    Err(Failure::forbidden(format!(
        "a request that changes something needs a bearer token or the header {CSRF_HEADER}"
    )))
}

/// Returns 128 random bits, in hexadecimal.
pub fn new_secret() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

/// Compares two secrets in constant time, through their hashes.
pub fn is_same_secret(given: &str, secret: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes())
}
