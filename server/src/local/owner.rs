//! Lets only the user who started the local viewer reach it. Every user of a machine can connect to its loopback.
//!
//! Linux tells who made a connection, so links and scripts need no secret. Where it cannot tell, as through the
//! relay of WSL or on another system, the owner opens a link with a password. That is HTTP's Basic authentication,
//! because a browser would send a cookie to the servers of other users too, whatever their ports.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Once};

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::serve::IncomingStream;
use base64::Engine;
use ergscope_platform::serving::is_own_client;
use tokio::net::{TcpListener, TcpStream};

use crate::http::Failure;
use crate::http::security::{is_same_secret, new_secret};

/// A browser that was asked for the password here sends it with every later request to this server.
const SIGN_IN_PATH: &str = "/sign-in";
const REFUSAL: &str = "this viewer answers only the user who started it; if that is you, open the sign-in link \
    that Ergscope has now printed in its terminal";

/// Shows the sign-in link to the owner, and to nobody else.
pub type OfferLink = Box<dyn Fn(&str) + Send + Sync>;

fn is_owner(connection: &TcpStream) -> bool {
    let (Ok(client), Ok(server)) = (connection.peer_addr(), connection.local_addr()) else { return false };
    // Had the client reset this connection meanwhile, the answer might be about a later one from the same port.
    is_own_client(client, server) && connection.peer_addr().is_ok()
}

/// What is known of a connection from the moment at which it was accepted.
#[derive(Clone, Copy)]
pub(crate) struct Client {
    is_owner: bool,
}

impl Connected<IncomingStream<'_, TcpListener>> for Client {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        let connection: &TcpStream = stream.io();
        crate::http::transport::send_at_once(connection);
        Self { is_owner: is_owner(connection) }
    }
}

pub(crate) struct OwnerCheck {
    sign_in_link: String,
    /// The `Authorization` header of a client that has the link.
    authorization: String,
    offer_link: OfferLink,
    offered: Once,
}

impl OwnerCheck {
    pub fn new(address: SocketAddr, offer_link: OfferLink) -> io::Result<Self> {
        let credentials = format!("owner:{}", new_secret()?);
        Ok(Self {
            sign_in_link: format!("http://{credentials}@{address}{SIGN_IN_PATH}"),
            authorization: format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(&credentials)),
            offer_link,
            offered: Once::new(),
        })
    }
}

fn header(request: &Request, name: HeaderName) -> &str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The request's `Host` has been checked before.
pub(crate) async fn only_the_owner(
    State(owner_check): State<Arc<OwnerCheck>>,
    ConnectInfo(client): ConnectInfo<Client>,
    request: Request,
    next: Next,
) -> Response {
    let is_admitted =
        client.is_owner || is_same_secret(header(&request, AUTHORIZATION), &owner_check.authorization);
    if !is_admitted {
        owner_check.offered.call_once(|| (owner_check.offer_link)(&owner_check.sign_in_link));
    }
    match (is_admitted, request.uri().path() == SIGN_IN_PATH) {
        (true, false) => next.run(request).await,
        // A relative address would keep the password in the page's URL.
        (true, true) => Redirect::to(&format!("http://{}/", header(&request, HOST))).into_response(),
        (false, true) => {
            let challenge = [(WWW_AUTHENTICATE, "Basic realm=\"Ergscope\"")];
            (challenge, Failure::new(StatusCode::UNAUTHORIZED, REFUSAL)).into_response()
        }
        (false, false) => Failure::forbidden(REFUSAL).into_response(),
    }
}
