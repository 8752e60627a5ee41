//! What both servers need in order to speak HTTP: routing, errors, the viewer's files and safe headers.

mod assets;
mod extract;
mod failure;
mod routes;
pub mod security;
pub mod transport;

pub use assets::{Asset, Assets, BasePath};
pub use extract::{Body, Query, Requester};
pub use failure::{Failure, Reply, Result, blocking};
pub use routes::Routes;
