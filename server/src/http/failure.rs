//! A request that cannot be answered, as a status and `{"error": "…"}`.

use std::error::Error;
use std::fmt;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

pub type Result<T, E = Failure> = std::result::Result<T, E>;
pub type Reply<T> = Result<Json<T>>;

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    /// The text that the client gets. It never holds a path or another project's names.
    pub message: String,
    /// The text that the log and the operator get.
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

    /// A fault of the server. The client learns only whether the disk is full.
    pub fn internal(cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        // The file system, SQLite and PostgreSQL each report a full disk in their own way, under many layers of errors.
        let (status, message) = if ["No space left", "quota exceeded", "disk is full"]
            .iter()
            .any(|phrase| cause.contains(phrase))
        {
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

/// Any error is the server's own fault, unless a query named something that its capture does not have.
impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        match (&error as &dyn Error).downcast_ref() {
            Some(ergscope_query::Error::NotFound(message)) => Self::not_found(message),
            _ => Self::internal(error),
        }
    }
}

/// `Failure` cannot be an [`Error`] itself, because it would then have two conversions from itself.
impl From<Failure> for Box<dyn Error + Send + Sync> {
    fn from(failure: Failure) -> Self {
        failure.to_string().into()
    }
}

/// The description gives every route the same failure, so a handler adds none.
impl aide::OperationOutput for Failure {
    type Inner = ();
}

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
