//! The routes that sign a browser in and out.

use aide::UseApi;
use axum::Json;
use axum::extract::{Extension, State};
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, HeaderName, StatusCode};
use ergscope_api::team::{Mode, Session, SignIn};
use ergscope_server::http::{Body, Failure, Reply, Result, Routes};

use crate::access::{COOKIE_NAME, Caller, SSO_PREFIX, by_token, dead_link};
use crate::catalog::{lookup, new_secret, sql};
use crate::{DAY_MS, Server, admission, now_ms};

const SIGN_IN_DAYS: i64 = 30;

type SetCookie = [(HeaderName, String); 1];
/// A reply that sets the cookie. The description shows its JSON alone.
type WithCookie<T> = UseApi<(SetCookie, Json<T>), Json<T>>;

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/api/v1/session", "Who is asking", current);
    routes.post("/api/v1/session", "Signs a browser in", sign_in);
    routes.delete("/api/v1/session", "Signs a browser out", sign_out);
    routes.describe_as_public("/api/v1/session");
}

async fn current(Extension(caller): Extension<Caller>) -> Reply<Session> {
    let (mode, user) = match caller {
        Caller::Nobody => (Mode::Team, None),
        Caller::User(user) => (Mode::Team, Some(user)),
        Caller::Guest(Some(_)) => (Mode::Shared, None),
        Caller::Guest(None) => return Err(dead_link()),
    };
    Ok(Json(Session {
        mode,
        version: ergscope_server::VERSION.into(),
        is_single_sign_on: user.as_ref().is_some_and(|user| user.id.starts_with(SSO_PREFIX)),
        user: user.as_ref().map(|user| user.name.clone()),
        grants: user.map(|user| user.grants).unwrap_or_default(),
        ..Session::default()
    }))
}

fn set_cookie(server: &Server, secret: &str, days: i64) -> SetCookie {
    let url = &server.config.public_url;
    let secure = if url.scheme() == "https" { "; Secure" } else { "" };
    let path = url.path();
    let seconds = days * DAY_MS / 1000;
    [(
        SET_COOKIE,
        format!("{COOKIE_NAME}={secret}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )]
}

async fn sign_in(State(server): State<Server>, Body(request): Body<SignIn>) -> Result<WithCookie<Session>> {
    let Caller::User(user) = by_token(&server, request.token.trim()).await? else {
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "that token is not valid"));
    };
    let (secret, lookup) = new_secret()?;
    let expires_ms = now_ms() + SIGN_IN_DAYS * DAY_MS;
    server
        .catalog
        .change(sql!("INSERT INTO sign_ins VALUES ($1, $2, $3)", lookup, &user.id, expires_ms))
        .await?;
    let session = current(Extension(Caller::User(user))).await?;
    Ok((set_cookie(&server, &secret, SIGN_IN_DAYS), session).into())
}

async fn sign_out(State(server): State<Server>, headers: HeaderMap) -> Result<WithCookie<()>> {
    server
        .catalog
        .change(sql!(
            "DELETE FROM sign_ins WHERE lookup = $1",
            lookup(admission::cookie(&headers).unwrap_or_default())
        ))
        .await?;
    Ok((set_cookie(&server, "", 0), Json(())).into())
}
