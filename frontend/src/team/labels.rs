//! The fields for a capture's labels, and the dialog that corrects them.

use std::collections::BTreeMap;

use ergscope_api::team::{Entry, EntryChange, Labels};
use leptos::prelude::*;
use web_sys::js_sys::Date;

use crate::browser::fetch::{self, Method};
use crate::browser::remote::Task;
use crate::widgets::forms::{field, modal, submit, submit_row};

#[derive(Clone, Copy)]
pub struct LabelFields {
    scenario: RwSignal<String>,
    branch: RwSignal<String>,
    commit: RwSignal<String>,
    /// The commit's time, in the form that a `datetime-local` input takes.
    committed: RwSignal<String>,
    device: RwSignal<String>,
    tags: RwSignal<String>,
}

fn tags_text(tags: &BTreeMap<String, String>) -> String {
    tags.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

fn parse_tags(text: &str) -> Result<BTreeMap<String, String>, String> {
    let parse = |tag: &str| {
        let (key, value) = tag.split_once('=').ok_or(format!("The tag \"{tag}\" is not key=value."))?;
        Ok((key.trim().to_owned(), value.trim().to_owned()))
    };
    text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(parse).collect()
}

fn local_date_time(unix_s: u64) -> String {
    let date = Date::new(&(unix_s as f64 * 1000.0).into());
    let day = format!("{:04}-{:02}-{:02}", date.get_full_year(), date.get_month() + 1, date.get_date());
    format!("{day}T{:02}:{:02}:{:02}", date.get_hours(), date.get_minutes(), date.get_seconds())
}

fn trimmed(field: RwSignal<String>) -> String {
    field.get_untracked().trim().to_owned()
}

impl LabelFields {
    pub fn new(labels: &Labels) -> Self {
        Self {
            scenario: RwSignal::new(labels.scenario.clone()),
            branch: RwSignal::new(labels.branch.clone()),
            commit: RwSignal::new(labels.commit.clone()),
            committed: RwSignal::new(labels.committed_unix_s.map(local_date_time).unwrap_or_default()),
            device: RwSignal::new(labels.device.clone()),
            tags: RwSignal::new(tags_text(&labels.tags)),
        }
    }

    pub fn clear(self) {
        for field in [self.scenario, self.branch, self.commit, self.committed, self.device, self.tags] {
            field.set(String::new());
        }
    }

    fn committed_unix_s(self) -> Option<u64> {
        let unix_ms = Date::parse(&trimmed(self.committed));
        unix_ms.is_finite().then_some((unix_ms / 1000.0) as u64)
    }

    pub fn read(self) -> Result<Labels, String> {
        Ok(Labels {
            scenario: trimmed(self.scenario),
            branch: trimmed(self.branch),
            commit: trimmed(self.commit),
            committed_unix_s: self.committed_unix_s(),
            device: trimmed(self.device),
            tags: parse_tags(&trimmed(self.tags))?,
        })
    }

    /// Only the fields that were edited are sent, so that a stale page undoes nobody's correction.
    fn changes_from(self, old: &Labels) -> Result<EntryChange, String> {
        let edited =
            |field: RwSignal<String>, old: &str| (field.get_untracked() != old).then(|| trimmed(field));
        let old_time = old.committed_unix_s.map(local_date_time).unwrap_or_default();
        Ok(EntryChange {
            scenario: edited(self.scenario, &old.scenario),
            branch: edited(self.branch, &old.branch),
            commit: edited(self.commit, &old.commit),
            committed_unix_s: edited(self.committed, &old_time).and_then(|_| self.committed_unix_s()),
            device: edited(self.device, &old.device),
            tags: edited(self.tags, &tags_text(&old.tags)).map(|text| parse_tags(&text)).transpose()?,
            ..EntryChange::default()
        })
    }

    /// The hints say what an empty scenario and an empty device stand for.
    pub fn view(self, scenario_hint: &'static str, device_hint: &'static str) -> AnyView {
        view! {
            {field("Scenario", self.scenario, scenario_hint)}
            {field("Branch", self.branch, "")}
            {field("Commit", self.commit, "")}
            <label class="field" title="The commit's time orders the dashboard. Without one, the upload's does.">
                <span>"Date"</span>
                <input type="datetime-local" step="1" bind:value=self.committed />
            </label>
            {field("Device", self.device, device_hint)}
            {field("Tags", self.tags, "key=value, key=value")}
        }
        .into_any()
    }
}

pub fn dialog(entry: Entry, done: impl Fn() + Copy + 'static, close: impl Fn() + 'static) -> AnyView {
    let task = Task::default();
    let fields = LabelFields::new(&entry.labels);
    let title = format!("Labels of {}", entry.name);
    let send = move || {
        let url = format!("api/v1/captures/{}", entry.id);
        let changes = fields.changes_from(&entry.labels);
        task.run(async move { fetch::change(Method::PATCH, url, changes?).await }, move |_: Entry| done());
    };
    let form = view! { <form on:submit=submit(send)>{fields.view("", "")}{submit_row("Save", task)}</form> };
    modal(title, close, form)
}
