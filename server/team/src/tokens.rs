//! Tokens, and the users of single sign-on. An admin manages those whose every grant is in their projects.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use ergscope_api::team::{ALL_PROJECTS, Grants, NewToken, Role, Token};
use ergscope_server::http::{Body, Failure, Reply, Result, Routes};

use crate::access::{User, sso_lookup};
use crate::catalog::{json, new_id, new_secret, parsed, sql};
use crate::{Server, check_name, now_s, projects, shares};

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/api/v1/tokens", "The tokens that the caller manages", list);
    routes.post("/api/v1/tokens", "Makes a token (admin)", create);
    routes.delete("/api/v1/tokens/{token}", "Revokes a token, and its share links (admin)", revoke);
}

/// Stores a new token. Returns `None` if its id or its user is taken.
async fn insert(server: &Server, id: String, request: NewToken) -> Result<Option<Token>> {
    let NewToken { name, grants, single_sign_on } = request;
    let (secret, lookup) = if single_sign_on {
        (None, sso_lookup(&name))
    } else {
        new_secret().map(|(secret, hash)| (Some(secret), hash))?
    };
    let token = Token { id, name, grants, single_sign_on, created_unix_s: now_s(), secret: None };
    let added = server
        .catalog
        .change(sql!(
            "INSERT INTO tokens VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            &token.id,
            lookup,
            json(&token)?
        ))
        .await?;
    Ok(added.then_some(Token { secret, ..token }))
}

pub async fn first(server: &Server, even_if_tokens_exist: bool) -> Result<Option<String>> {
    if !even_if_tokens_exist && server.catalog.number(sql!("SELECT COUNT(*) FROM tokens")).await? > 0 {
        return Ok(None);
    }
    // With one id, only one of several replicas that start together makes the token.
    let id = if even_if_tokens_exist { new_id()? } else { "first".to_owned() };
    let admin = NewToken {
        name: "admin".into(),
        grants: Grants::from([(ALL_PROJECTS.into(), Role::Admin)]),
        single_sign_on: false,
    };
    Ok(insert(server, id, admin).await?.and_then(|token| token.secret))
}

fn manages(user: &User, grants: &Grants) -> bool {
    grants.keys().all(|project| user.role(project) == Some(Role::Admin))
}

async fn list(State(server): State<Server>, user: User) -> Reply<Vec<Token>> {
    let mut tokens: Vec<Token> = server.catalog.all(sql!("SELECT token FROM tokens")).await?;
    tokens.retain(|token| manages(&user, &token.grants));
    tokens.sort_by_key(|token| (token.created_unix_s, token.name.clone()));
    Ok(Json(tokens))
}

async fn create(State(server): State<Server>, user: User, Body(request): Body<NewToken>) -> Reply<Token> {
    if !manages(&user, &request.grants) || (request.single_sign_on && !user.is_server_admin()) {
        return Err(Failure::forbidden(
            "a grant needs the admin of its project, and single sign-on the admin of all",
        ));
    }
    check_name(&request.name)?;
    if request.grants.is_empty() {
        return Err(Failure::invalid("a token needs a role in at least one project"));
    }
    request
        .grants
        .keys()
        .filter(|project| *project != ALL_PROJECTS)
        .try_for_each(|project| projects::check_project(project))?;
    let token = insert(&server, new_id()?, request).await?;
    token
        .map(Json)
        .ok_or_else(|| Failure::new(StatusCode::CONFLICT, "that user has grants already; revoke them first"))
}

async fn revoke(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<()> {
    let mut transaction = server.catalog.begin().await?;
    // This locks all tokens, so that two admins cannot revoke each other at the same moment.
    sql!("UPDATE tokens SET token = token").execute(&mut *transaction).await?;
    let rows = sql!("SELECT token FROM tokens").fetch_all(&mut *transaction).await?;
    let mut tokens = rows.iter().map(|row| parsed(row, 0)).collect::<Result<Vec<Token>>>()?;
    let position = tokens.iter().position(|token| token.id == id && manages(&user, &token.grants));
    let revoked = tokens.remove(position.ok_or_else(|| Failure::not_found("there is no such token"))?);

    let is_server_admin = |token: &Token| {
        let can_sign_in = !token.single_sign_on || server.config.user_header.is_some();
        can_sign_in && token.grants.get(ALL_PROJECTS) == Some(&Role::Admin)
    };
    if is_server_admin(&revoked) && !tokens.iter().any(is_server_admin) {
        return Err(Failure::new(
            StatusCode::CONFLICT,
            "this is the last admin of all projects; make another one first",
        ));
    }
    sql!("DELETE FROM tokens WHERE id = $1", &id).execute(&mut *transaction).await?;
    shares::end_links_of(&mut transaction, &revoked, &tokens).await?;
    transaction.commit().await?;
    Ok(Json(()))
}
