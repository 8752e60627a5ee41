//! The routes that watch and control a running program. Only `record --live` has them, and only for its token.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use ergscope_analysis::Analysis;
use ergscope_model::live::{Answer, Request, Status, StatusQuery};
use ergscope_model::team::SignIn;
use parking_lot::Mutex;

use crate::failure::{Body, Failure, Query, Reply, Result, blocking};
use crate::local::Files;
use crate::routes::Routes;

/// Its methods may block.
pub trait Program: Send + Sync {
    fn status(&self, after_ms: Option<u64>) -> Status;
    /// The error is for the user.
    fn answer(&self, request: Request) -> Result<Answer, String>;
    fn captures(&self) -> Vec<Arc<Analysis>>;
}

pub struct Control {
    pub(crate) program: Arc<dyn Program>,
    token: String,
    ticket: Mutex<Option<String>>,
}

fn secret() -> std::io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(blake3::Hash::from_bytes(bytes).to_hex()[..32].to_owned())
}

/// Hashes compare in constant time.
fn is_same(a: &str, b: &str) -> bool {
    blake3::hash(a.as_bytes()) == blake3::hash(b.as_bytes())
}

impl Control {
    pub fn new(program: Arc<dyn Program>) -> std::io::Result<Self> {
        Ok(Self { program, token: secret()?, ticket: Mutex::new(None) })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// It can be exchanged for the token once. A browser's command line, which other users can read, gets only this.
    pub fn ticket(&self) -> std::io::Result<String> {
        Ok(self.ticket.lock().insert(secret()?).clone())
    }
}

pub(crate) fn add(routes: &mut Routes<Files>) {
    routes
        .post("/api/viewer/live/token", "Takes the token or a ticket, and gives the token", token)
        .body::<SignIn>()
        .reply::<String>();
    routes
        .get("/api/viewer/live", "The running program's graphs and state", status)
        .query::<StatusQuery>()
        .reply::<Status>();
    routes
        .post("/api/viewer/live", "Captures, experiments or edits", answer)
        .body::<Request>()
        .reply::<Answer>();
}

fn refusal() -> Failure {
    Failure::forbidden(
        "this page lacks the token of the running program; open the link that `ergscope record --live` printed",
    )
}

struct Controlled(Arc<dyn Program>);

impl FromRequestParts<Files> for Controlled {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, files: &Files) -> Result<Self> {
        let given = parts.headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        let control =
            files.control.as_ref().filter(|it| given.is_some_and(|given| is_same(given, &it.token)));
        control.map(|control| Self(Arc::clone(&control.program))).ok_or_else(refusal)
    }
}

async fn token(State(files): State<Files>, Body(SignIn { token }): Body<SignIn>) -> Reply<String> {
    let is_valid = |it: &Arc<Control>| {
        is_same(&token, &it.token) || it.ticket.lock().take_if(|it| is_same(&token, it)).is_some()
    };
    files.control.filter(is_valid).map(|control| Json(control.token.clone())).ok_or_else(refusal)
}

async fn status(Controlled(program): Controlled, Query(query): Query<StatusQuery>) -> Reply<Status> {
    blocking(move || Ok::<_, Failure>(Json(program.status(query.after_ms)))).await
}

/// It runs to its end even if the page goes.
async fn answer(Controlled(program): Controlled, Body(request): Body<Request>) -> Reply<Answer> {
    blocking(move || program.answer(request).map(Json).map_err(|why| Failure::new(StatusCode::CONFLICT, why)))
        .await
}
