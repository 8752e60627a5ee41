//! What every request passes first: the path prefix, who is asking, CSRF and the rate limit.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ergscope_server::http::security::check_csrf;
use ergscope_server::http::{BasePath, Failure, Result};
use governor::{DefaultKeyedRateLimiter, Quota};

use crate::access::{self, COOKIE_NAME, Caller};
use crate::{Server, shares};

/// A caller may spend this many seconds' worth of requests at once, as a viewer does when it pans.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).expect("ten is not zero");

pub type Limiter = DefaultKeyedRateLimiter<String>;

pub fn limiter(per_second: NonZeroU32) -> Limiter {
    Limiter::keyed(Quota::per_second(per_second).allow_burst(per_second.saturating_mul(BURST_SECONDS)))
}

fn header(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> Option<&str> {
    // A proxy that appends puts its own value last.
    std::str::from_utf8(headers.get_all(name).iter().next_back()?.as_bytes()).ok()
}

pub fn cookie(headers: &HeaderMap) -> Option<&str> {
    let mut cookies = headers
        .get_all(COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE_NAME)?.strip_prefix('='))
}

/// Takes `prefix`, which has no slash at its end, off the path. Returns whether it was there.
fn strip(request: &mut Request, prefix: &str) -> bool {
    let rest = request.uri().path_and_query().and_then(|path| path.as_str().strip_prefix(prefix));
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
    let uri = rest.and_then(|rest| format!("/{}", rest.trim_start_matches('/')).parse().ok());
    uri.map(|uri| *request.uri_mut() = uri).is_some()
}

pub async fn admit(
    State(server): State<Server>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    // PostgreSQL takes no NUL in text, and nothing here has one in its name.
    if request.uri().path_and_query().is_some_and(|target| target.as_str().contains("%00")) {
        return Err(Failure::invalid("the URL holds a NUL"));
    }
    // Some proxies take the sub-path off, and some leave it on.
    let mut base = server.config.public_url.path().to_owned();
    strip(&mut request, base.trim_end_matches('/'));
    let secret = request.uri().path().strip_prefix("/s/").and_then(|rest| rest.split('/').next());
    let secret =
        secret.filter(|secret| secret.bytes().all(|byte| byte.is_ascii_alphanumeric())).map(str::to_owned);
    let secret = secret.filter(|secret| strip(&mut request, &format!("/s/{secret}")));

    let peer = peer.ip().to_canonical();
    let via_proxy = server.config.trusted_proxies.iter().any(|proxies| proxies.contains(&peer));
    let bearer = header(request.headers(), AUTHORIZATION)
        .and_then(|value| value.strip_prefix("Bearer "))
        .map(str::to_owned);
    let headers = request.headers();
    let named =
        server.config.user_header.as_ref().filter(|_| via_proxy).and_then(|name| header(headers, name));
    let token_holder = match &bearer {
        Some(token) => access::by_token(&server, token.trim()).await?,
        None => Caller::Nobody,
    };
    let has_valid_token = matches!(token_holder, Caller::User(_));
    // A single-sign-on proxy may add a bearer token of its own, which means nothing here.
    let caller = match &secret {
        Some(secret) => shares::caller(&server, secret).await?,
        None if has_valid_token => token_holder,
        None => access::by_browser(&server, cookie(headers), named).await?,
    };
    // The proxy adds its token to another site's requests too, so that token is no defence against them.
    let is_signed_in_browser = !has_valid_token && matches!(caller, Caller::User(_));
    if bearer.is_none() || is_signed_in_browser {
        check_csrf(&request)?;
    }

    let key = match &caller {
        Caller::User(user) => user.id.clone(),
        _ => {
            let forwarded = header(headers, "x-forwarded-for").filter(|_| via_proxy);
            forwarded
                .and_then(|hops| hops.rsplit(',').next()?.trim().parse::<IpAddr>().ok())
                .unwrap_or(peer)
                .to_string()
        }
    };
    if server.limiter.check_key(&key).is_err() {
        return Ok((
            [(RETRY_AFTER, "1")],
            Failure::new(StatusCode::TOO_MANY_REQUESTS, "too many requests; slow down"),
        )
            .into_response());
    }
    base.extend(secret.map(|secret| format!("s/{secret}/")));
    request.extensions_mut().insert(BasePath(base));
    request.extensions_mut().insert(caller.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(caller);
    Ok(response)
}
