//! Who is asking, and what they may see.
//!
//! What someone may not see gets the same answer as what does not exist.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{Extensions, StatusCode};
use ergscope_api::team::{ALL_PROJECTS, Entry, Grants, Role, Share, Token, role_in};
use ergscope_server::http::{Failure, Result};

use crate::catalog::{lookup, sql};
use crate::{Server, now_ms};

pub const COOKIE_NAME: &str = "ergscope";

/// The id of a user whom the proxy names is this prefix and then the name.
pub const SSO_PREFIX: &str = "sso:";
const EVERY_SSO_USER: &str = "*";

#[derive(Clone)]
pub enum Caller {
    Nobody,
    User(User),
    /// Someone with a share link. `None` if the link is unknown or has ended.
    Guest(Option<Share>),
}

/// A signed-in user. As an extractor, it refuses everyone else.
#[derive(Clone)]
pub struct User {
    pub id: String,
    pub name: String,
    pub grants: Grants,
}

impl From<Option<Token>> for Caller {
    fn from(token: Option<Token>) -> Self {
        token.map_or(Self::Nobody, |Token { id, name, grants, .. }| Self::User(User { id, name, grants }))
    }
}

pub fn sso_lookup(name: &str) -> String {
    format!("{SSO_PREFIX}{name}")
}

/// Whether the user with this id has the roles of `token`.
pub fn grants_to(token: &Token, user_id: &str) -> bool {
    match user_id.strip_prefix(SSO_PREFIX) {
        Some(name) => token.single_sign_on && [name, EVERY_SSO_USER].contains(&token.name.as_str()),
        None => token.id == user_id,
    }
}

async fn token(server: &Server, lookup: String) -> Result<Option<Token>> {
    server.catalog.one(sql!("SELECT token FROM tokens WHERE lookup = $1", lookup)).await
}

pub async fn by_token(server: &Server, secret: &str) -> Result<Caller> {
    token(server, lookup(secret)).await.map(Caller::from)
}

/// A cookie comes before the proxy's name, so that an admin can sign in by token behind the proxy too.
pub async fn by_browser(server: &Server, cookie: Option<&str>, named: Option<&str>) -> Result<Caller> {
    const SIGNED_IN: &str = "SELECT t.token FROM sign_ins s JOIN tokens t ON t.id = s.token WHERE s.lookup = $1 AND s.expires_ms > $2";
    if let Some(cookie) = cookie
        && let Some(token) = server.catalog.one(sql!(SIGNED_IN, lookup(cookie), now_ms())).await?
    {
        return Ok(Some(token).into());
    }
    let Some(name) = named.filter(|name| !name.is_empty()) else { return Ok(Caller::Nobody) };
    let mut grants = Grants::new();
    for holder in [name, EVERY_SSO_USER] {
        for (project, role) in
            token(server, sso_lookup(holder)).await?.into_iter().flat_map(|token| token.grants)
        {
            grants.entry(project).and_modify(|known| *known = role.max(*known)).or_insert(role);
        }
    }
    Ok(Caller::User(User { id: sso_lookup(name), name: name.to_owned(), grants }))
}

fn sign_in_first() -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, "this needs a valid token")
}

pub fn dead_link() -> Failure {
    Failure::not_found("this link has expired or been revoked")
}

pub fn no_capture() -> Failure {
    Failure::not_found("there is no such capture, or you may not see it")
}

impl aide::OperationInput for User {}

impl FromRequestParts<Server> for User {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Self> {
        match parts.extensions.get() {
            Some(Caller::User(user)) => Ok(user.clone()),
            Some(Caller::Guest(_)) => Err(Failure::not_found("a share link does not reach this")),
            _ => Err(sign_in_first()),
        }
    }
}

impl User {
    pub fn role(&self, project: &str) -> Option<Role> {
        role_in(&self.grants, project)
    }

    pub fn is_server_admin(&self) -> bool {
        self.role(ALL_PROJECTS) == Some(Role::Admin)
    }

    pub fn require(&self, project: &str, wanted: Role) -> Result<()> {
        match self.role(project) {
            Some(role) if role >= wanted => Ok(()),
            Some(_) => Err(Failure::forbidden(format!("this needs the {wanted} role"))),
            None => Err(Failure::not_found("there is no such project, or you have no role in it")),
        }
    }

    pub async fn capture(&self, server: &Server, id: &str, wanted: Role) -> Result<Entry> {
        let entry = crate::library::entry(server, id).await?;
        let entry = entry.filter(|entry| self.role(&entry.project).is_some()).ok_or_else(no_capture)?;
        self.require(&entry.project, wanted).map(|()| entry)
    }
}

/// Returns a capture's entry to a user who may read it, or to a guest whose link is for it.
pub async fn visible(server: &Server, request: &Extensions, id: &str) -> Result<Entry> {
    match request.get() {
        Some(Caller::User(user)) => user.capture(server, id, Role::Read).await,
        Some(Caller::Guest(Some(share))) if share.captures.iter().any(|shared| shared == id) => {
            crate::library::entry(server, id).await?.ok_or_else(no_capture)
        }
        Some(Caller::Guest(Some(_))) => Err(no_capture()),
        Some(Caller::Guest(None)) => Err(dead_link()),
        Some(Caller::Nobody) | None => Err(sign_in_first()),
    }
}
