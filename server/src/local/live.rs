//! The routes that watch and control a running program. Only `record --live` has them, and only for its token.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use ergscope_api::live::{Answer, Request, Status, StatusQuery};
use ergscope_api::team::{CSRF_HEADER, SignIn};
use ergscope_query::Analysis;
use parking_lot::Mutex;

use crate::http::security::{is_same_secret, new_secret};
use crate::http::{Body, Failure, Query, Reply, Result, Routes, blocking};
use crate::local::LocalServer;

/// The running program that the live page controls. These methods may block.
pub trait Program: Send + Sync {
    fn status(&self, after_ms: Option<u64>) -> Status;
    /// Does what the page asks for. The user is shown any error.
    fn answer(&self, request: Request) -> Result<Answer, String>;
    fn captures(&self) -> Vec<Arc<Analysis>>;
}

pub struct Control {
    pub(crate) program: Arc<dyn Program>,
    token: String,
    ticket: Mutex<Option<String>>,
}

impl Control {
    pub fn new(program: Arc<dyn Program>) -> std::io::Result<Self> {
        Ok(Self { program, token: new_secret()?, ticket: Mutex::new(None) })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Makes a ticket that can be exchanged for the token once. Other users can read a browser's command line, so
    /// that gets a ticket and never the token.
    pub fn ticket(&self) -> std::io::Result<String> {
        Ok(self.ticket.lock().insert(new_secret()?).clone())
    }
}

pub(crate) fn add(routes: &mut Routes<LocalServer>) {
    routes.post("/api/viewer/live/token", "Takes the token or a ticket, and gives the token", token);
    routes.get("/api/viewer/live", "The running program's graphs and state", status);
    routes.post("/api/viewer/live", "Captures, experiments or edits", answer);
}

fn refusal() -> Failure {
    Failure::forbidden(
        "this page lacks the token of the running program; open the link that `ergscope record --live` printed",
    )
}

struct AuthorisedProgram(Arc<dyn Program>);

impl aide::OperationInput for AuthorisedProgram {}

impl FromRequestParts<LocalServer> for AuthorisedProgram {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, server: &LocalServer) -> Result<Self> {
        let header = |name: &str| parts.headers.get(name)?.to_str().ok();
        let bearer_token = header(AUTHORIZATION.as_str()).and_then(|value| value.strip_prefix("Bearer "));
        // The page uses a header of ours, because its browser may need `Authorization` for the owner's password.
        let given = bearer_token.or(header(CSRF_HEADER)).unwrap_or_default();
        let control = server.control.as_ref().filter(|control| is_same_secret(given, &control.token));
        control.map(|control| Self(Arc::clone(&control.program))).ok_or_else(refusal)
    }
}

async fn token(State(server): State<LocalServer>, Body(SignIn { token }): Body<SignIn>) -> Reply<String> {
    let is_valid = |control: &Arc<Control>| {
        is_same_secret(&token, &control.token)
            || control.ticket.lock().take_if(|ticket| is_same_secret(&token, ticket)).is_some()
    };
    server.control.filter(is_valid).map(|control| Json(control.token.clone())).ok_or_else(refusal)
}

async fn status(
    AuthorisedProgram(program): AuthorisedProgram,
    Query(query): Query<StatusQuery>,
) -> Reply<Status> {
    blocking(move || Ok::<_, Failure>(Json(program.status(query.after_ms)))).await
}

/// Passes a request on to the program. The work runs to its end even if the page is closed.
async fn answer(
    AuthorisedProgram(program): AuthorisedProgram,
    Body(request): Body<Request>,
) -> Reply<Answer> {
    blocking(move || program.answer(request).map(Json).map_err(|why| Failure::new(StatusCode::CONFLICT, why)))
        .await
}
