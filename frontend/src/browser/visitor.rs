//! Who is looking at the page, and what their roles allow.

#![cfg(target_arch = "wasm32")]

use ergscope_api::team::{ALL_PROJECTS, Mode, Role, Session, role_in};
use leptos::prelude::*;

/// The route that describes the session, signs in and signs out.
pub const SESSION_URL: &str = "api/v1/session";

/// The pages use this only to hide controls. The server checks every request itself.
#[derive(Clone, Copy)]
pub struct Visitor {
    pub session: StoredValue<Session>,
}

impl Visitor {
    pub fn get() -> Self {
        expect_context()
    }

    pub fn mode(self) -> Mode {
        self.session.read_value().mode
    }

    /// Whether the visitor has at least this role in the project.
    pub fn may(self, role: Role, project: &str) -> bool {
        role_in(&self.session.read_value().grants, project) >= Some(role)
    }

    /// Whether the visitor has at least this role in any project.
    pub fn may_somewhere(self, role: Role) -> bool {
        self.session.read_value().grants.values().any(|granted| *granted >= role)
    }

    pub fn is_server_admin(self) -> bool {
        self.may(Role::Admin, ALL_PROJECTS)
    }
}
