//! What the charts and the steps of the dashboard share.

#![cfg(target_arch = "wasm32")]

use ergscope_api::team::Dashboard;
use leptos::prelude::*;

use crate::browser::address::UrlState;
use crate::browser::fetch::project_url;
use crate::browser::remote::Remote;
use crate::state::page_links::DashboardState;

#[derive(Clone, Copy)]
pub struct DashboardPage {
    pub url: UrlState<DashboardState>,
    pub project: Memo<Option<String>>,
    pub dashboard: Remote<Dashboard>,
    /// Fires whenever everything is to be asked for again.
    pub tick: Trigger,
}

impl DashboardPage {
    /// The URL of one of the shown project's routes.
    pub fn api(self, route: &str) -> Option<String> {
        Some(format!("{}/{route}", project_url(&self.project.get()?)))
    }

    /// Has `remote` fetched again with each refresh of the page.
    pub fn keep_fresh<T: serde::de::DeserializeOwned + Send + Sync>(self, remote: Remote<T>) {
        Effect::watch(move || self.tick.track(), move |(), _, _| remote.refresh(), false);
    }
}
