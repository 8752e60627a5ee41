//! The form for one project's settings. It sends only the fields that were edited, so a stale page undoes nothing.

use std::str::FromStr;

use ergscope_api::table::byte_size;
use ergscope_api::team::{MAX_THRESHOLD_PERCENT, Project, ProjectSettings, SettingsOutcome};
use ergscope_model::units::counted;
use leptos::prelude::*;
use serde_json::{Map, Value};

use crate::browser::fetch::{self, Method, project_url};
use crate::browser::remote::Task;
use crate::browser::visitor::Visitor;
use crate::widgets::forms::{failure, field, modal, submit, submit_row};

const GB: f64 = 1e9;
const RETENTION_FIELDS: [&str; 2] = ["keep_days", "keep_captures"];

/// Settings by name, with null for one that was cleared.
type Changes = Map<String, Value>;

#[derive(Clone, Copy, Default)]
struct Fields {
    keep_days: RwSignal<String>,
    keep_captures: RwSignal<String>,
    quota_gb: RwSignal<String>,
    webhook: RwSignal<String>,
    threshold: RwSignal<String>,
    branch: RwSignal<String>,
    /// The settings that the fields were last filled from.
    shown: StoredValue<ProjectSettings>,
}

fn text_of(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Reads a field, and gives `None` for an empty one. `expected` completes the sentence of the error.
fn parse<T: FromStr>(field: RwSignal<String>, expected: &str) -> Result<Option<T>, String> {
    let text = field.get_untracked().trim().to_owned();
    let parsed = (!text.is_empty()).then(|| text.parse());
    parsed.transpose().map_err(|_| format!("\"{text}\" is not {expected}."))
}

fn parse_positive(field: RwSignal<String>, max: f64, expected: &str) -> Result<Option<f64>, String> {
    match parse::<f64>(field, expected)? {
        Some(value) if !(value > 0.0 && value <= max) => Err(format!("\"{value}\" is not {expected}.")),
        value => Ok(value),
    }
}

fn by_name(settings: &ProjectSettings) -> Changes {
    serde_json::to_value(settings).and_then(serde_json::from_value).unwrap_or_default()
}

impl Fields {
    fn show(self, settings: ProjectSettings) {
        self.keep_days.set(text_of(settings.keep_days));
        self.keep_captures.set(text_of(settings.keep_captures));
        self.quota_gb.set(text_of(settings.quota_bytes.map(|bytes| bytes as f64 / GB)));
        self.webhook.set(text_of(settings.webhook.as_ref()));
        self.threshold.set(text_of(settings.threshold_percent));
        self.branch.set(text_of(settings.branch.as_ref()));
        self.shown.set_value(settings);
    }

    fn changes(self) -> Result<Changes, String> {
        let quota_gb = parse_positive(self.quota_gb, f64::MAX, "a number of gigabytes")?;
        let a_threshold = format!("a percentage above 0 and up to {MAX_THRESHOLD_PERCENT}");
        let edited = ProjectSettings {
            keep_days: parse(self.keep_days, "a number of days")?,
            keep_captures: parse(self.keep_captures, "a number of captures")?,
            quota_bytes: quota_gb.map(|gb| (gb * GB).round() as u64),
            webhook: parse(self.webhook, "a URL")?,
            threshold_percent: parse_positive(self.threshold, MAX_THRESHOLD_PERCENT, &a_threshold)?,
            branch: parse(self.branch, "a branch")?,
        };
        let shown = self.shown.with_value(by_name);
        Ok(by_name(&edited).into_iter().filter(|(name, value)| shown.get(name) != Some(value)).collect())
    }
}

enum Saving {
    Done(SettingsOutcome),
    /// Nothing was saved yet, because retention would delete this many captures.
    WouldDelete(u64, Changes),
}

async fn save_unless_it_deletes(url: String, changes: Changes) -> Result<Saving, String> {
    if RETENTION_FIELDS.iter().any(|name| changes.contains_key(*name)) {
        let preview: SettingsOutcome =
            fetch::change(Method::PATCH, format!("{url}?dry_run=true"), &changes).await?;
        if preview.expired_captures > 0 {
            return Ok(Saving::WouldDelete(preview.expired_captures, changes));
        }
    }
    fetch::change(Method::PATCH, url, changes).await.map(Saving::Done)
}

fn deletion_dialog(
    url: String,
    captures: u64,
    changes: Changes,
    saved: impl Fn(SettingsOutcome) + Copy + 'static,
    close: impl Fn() + 'static,
) -> AnyView {
    let task = Task::default();
    let send = move || task.run(fetch::change(Method::PATCH, url.clone(), changes.clone()), saved);
    let form = view! {
        <form on:submit=submit(send)>
            <p>
                "This rule deletes "{counted(captures, "capture")}" now, with their comments, attachments and share \
                links. This cannot be undone."
            </p>
            {submit_row("Save and delete", task)}
        </form>
    };
    modal(format!("Delete {}?", counted(captures, "capture")), close, form)
}

pub fn form(project: Project, on_saved: impl Fn() + Copy + Send + 'static) -> AnyView {
    let task = Task::default();
    let status = RwSignal::new("");
    let url = StoredValue::new(project_url(&project.name));
    let fields = Fields::default();
    fields.show(project.settings.unwrap_or_default());
    let awaiting_consent = RwSignal::new(None);

    let saved = move |outcome: SettingsOutcome| {
        fields.show(outcome.settings);
        awaiting_consent.set(None);
        status.set("Saved.");
        on_saved();
    };
    let send = move || {
        let changes = fields.changes();
        let url = url.get_value();
        status.set("");
        task.run(async move { save_unless_it_deletes(url, changes?).await }, move |saving| match saving {
            Saving::Done(outcome) => saved(outcome),
            Saving::WouldDelete(captures, changes) => awaiting_consent.set(Some((captures, changes))),
        });
    };
    let question = move || {
        let (captures, changes) = awaiting_consent.get()?;
        Some(deletion_dialog(url.get_value(), captures, changes, saved, move || awaiting_consent.set(None)))
    };
    view! {
        <form on:submit=submit(send) on:input=move |_| status.set("")>
            <p class="muted">{counted(project.captures, "capture")}", "{byte_size(project.bytes)}</p>
            <h3>"Retention"<span class="muted">"Pinned captures and those of open steps stay"</span></h3>
            {field("Days to keep", fields.keep_days, "For ever")}
            {field("Captures per series", fields.keep_captures, "All")}
            <h3>"Dashboard"</h3>
            {field("Threshold in %", fields.threshold, "5")}
            {field("Branch", fields.branch, "The one with the most captures")}
            <fieldset disabled=!Visitor::get().is_server_admin()>
                <h3>"Server"<span class="muted">"For admins of all projects"</span></h3>
                {field("Quota in GB", fields.quota_gb, "No limit")}
                {field("Webhook", fields.webhook, "A URL that is told of each slowdown")}
            </fieldset>
            {failure(task.error)}
            <div class="buttons">
                <span class="muted" role="status">{status}</span>
                <button class="action primary" disabled=task.busy>"Save"</button>
            </div>
        </form>
        {question}
    }
    .into_any()
}
