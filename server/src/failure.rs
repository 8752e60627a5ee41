//! A request that cannot be answered, as a status and `{"error": "…"}`.

use std::error::Error;
use std::{fmt, io};

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

pub type Result<T, E = Failure> = std::result::Result<T, E>;
pub type Reply<T> = Result<Json<T>>;

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    /// For the client. It never holds a path or another project's names.
    pub message: String,
    /// For the log and the operator.
    cause: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), cause: None }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        // The file system, SQLite and PostgreSQL all say it in their own way, under many layers of errors.
        let (status, message) =
            if ["No space left", "quota exceeded", "disk is full"].iter().any(|it| cause.contains(it)) {
                (StatusCode::INSUFFICIENT_STORAGE, "the server's disk is full")
            } else {
                (StatusCode::INTERNAL_SERVER_ERROR, "the server failed; its log says why")
            };
        Self { status, message: message.to_owned(), cause: Some(cause) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.as_ref().unwrap_or(&self.message))
    }
}

impl Error for Failure {}

impl From<ergscope_query::Error> for Failure {
    fn from(error: ergscope_query::Error) -> Self {
        match error {
            ergscope_query::Error::NotFound(message) => Self::not_found(message),
            error => Self::internal(error),
        }
    }
}

macro_rules! internal {
    ($($error:ty),+) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::internal(error)
            }
        }
    )+};
}

internal!(
    io::Error,
    serde_json::Error,
    sqlx::Error,
    object_store::Error,
    tokio::task::JoinError,
    ergscope_capture::Error
);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        if let Some(cause) = self.cause {
            tracing::error!(cause, "a request failed");
        }
        (self.status, Json(ergscope_api::Failure { error: self.message })).into_response()
    }
}

/// Runs work that reads files or computes, off the threads that serve.
pub async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T>
where
    T: Send + 'static,
    E: Into<Failure> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await?.map_err(Into::into)
}

/// The query string, refused in the same form as any other failure.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|refusal| Failure::new(refusal.status(), refusal.body_text()))
    }
}

/// A JSON body, likewise.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Json::from_request(request, state).await;
        body.map(|body| Self(body.0)).map_err(|refusal| Failure::new(refusal.status(), refusal.body_text()))
    }
}
