//! Tells a project's webhook about each slowdown, in the form that its chat service takes.

use std::time::Duration;

use ergscope_api::team::SeriesStep;
use ergscope_model::units::time;
use ergscope_server::http::Result;
use reqwest::Url;
use serde_json::{Value, json};
use sqlx::Row;

use crate::catalog::{parsed, sql};
use crate::{Server, now_ms, projects};

pub const MAX_CALLS: i64 = 5;
const RETRY_MS: i64 = 60_000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// Discord refuses a message of more than 2,000 characters.
const MAX_DISCORD_CHARS: usize = 2000;

/// Each call is claimed in the catalog first, so that only one replica makes it.
pub async fn call_due(server: &Server) -> Result<()> {
    const DUE: &str =
        "SELECT step, project, calls_left FROM steps WHERE calls_left > 0 AND call_after_ms <= $1";
    const CLAIM: &str = "UPDATE steps SET calls_left = calls_left - 1, call_after_ms = $1 WHERE capture = $2 AND calls_left = $3";
    for row in server.catalog.rows(sql!(DUE, now_ms())).await? {
        let step: SeriesStep = parsed(&row, 0)?;
        let project: String = row.try_get(1)?;
        let calls_left: i64 = row.try_get(2)?;
        let is_claimed =
            server.catalog.change(sql!(CLAIM, now_ms() + RETRY_MS, &step.new, calls_left)).await?;
        let settings = projects::settings(server, &project).await?;
        let Some(webhook) = settings.webhook.filter(|_| is_claimed) else { continue };

        let [base, new] = step.compared_captures();
        let mut link = format!("{}compare?base={base}&new={new}", server.config.public_url);
        link.extend(settings.threshold_percent.map(|percent| format!("&threshold={percent}")));
        match post(&webhook, &body(Service::at(&webhook), &project, &step, &link)).await {
            Ok(status) if status.is_success() => {
                server
                    .catalog
                    .change(sql!("UPDATE steps SET calls_left = 0 WHERE capture = $1", &step.new))
                    .await?;
            }
            Ok(status) => {
                tracing::warn!(project, error = %format!("it answered {status}"), "the webhook failed")
            }
            Err(error) => tracing::warn!(project, error = %error.without_url(), "the webhook failed"),
        }
    }
    Ok(())
}

/// A redirect is not followed, because only an admin may choose where the server sends requests.
async fn post(webhook: &str, body: &Value) -> reqwest::Result<reqwest::StatusCode> {
    let client =
        reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
    Ok(client.post(webhook).json(body).send().await?.status())
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Service {
    Discord,
    GoogleChat,
    Teams,
    /// Slack, Mattermost, and programs of the user's own.
    Other,
}

impl Service {
    /// A service is known by the path of its webhooks. Their hosts differ by region and tenant, and change.
    fn at(webhook: &str) -> Self {
        let Ok(url) = Url::parse(webhook) else { return Self::Other };
        let path: Vec<_> = url.path().split('/').filter(|segment| !segment.is_empty()).collect();
        match path[..] {
            ["api", "webhooks", id, _] | ["api", _, "webhooks", id, _] if id.parse::<u64>().is_ok() => {
                Self::Discord
            }
            ["v1", "spaces", _, "messages"] => Self::GoogleChat,
            [.., "triggers", "manual", "paths", "invoke"] => Self::Teams,
            _ => Self::Other,
        }
    }
}

fn sentence(project: &str, step: &SeriesStep) -> String {
    let SeriesStep { series, percent, commit, .. } = step;
    let metric = step.measure.title(&step.metric);
    let before = time(step.before_ns as f64);
    let after = time(step.after_ns as f64);
    let blame =
        step.blamed_pass.as_ref().map(|pass| format!(" The pass to blame is {pass}.")).unwrap_or_default();
    format!(
        "{project}, {} on {}: {metric} rose {percent:.1}%, from {before} to {after}, at commit {commit}.{blame}",
        series.scenario, series.device
    )
}

/// The sentence holds names from the capture, which no service may read as a mention or a link.
fn body(service: Service, project: &str, step: &SeriesStep, link: &str) -> Value {
    let sentence = sentence(project, step);
    let escaped = sentence.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut body =
        json!({ "text": format!("{escaped} {link}"), "project": project, "url": link, "step": step });
    match service {
        Service::Other => {}
        // Google Chat refuses any field that it does not know, and has no escape for `<users/all>`.
        Service::GoogleChat => {
            body = json!({ "text": format!("{} {link}", sentence.replace('<', "‹").replace('>', "›")) });
        }
        Service::Discord => {
            let room = MAX_DISCORD_CHARS.saturating_sub(link.chars().count() + 1);
            let text: String = escape_markdown(&sentence).chars().take(room).collect();
            body["content"] = format!("{text} {link}").into();
            body["allowed_mentions"] = json!({ "parse": [] });
        }
        // A Teams workflow posts the Adaptive Cards in `attachments`. A `TextRun` is not read as Markdown.
        Service::Teams => {
            body["type"] = "message".into();
            body["attachments"] = json!([{
                "contentType": "application/vnd.microsoft.card.adaptive",
                "content": {
                    "type": "AdaptiveCard",
                    "version": "1.2",
                    "body": [{ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": sentence }] }],
                    "actions": [{ "type": "Action.OpenUrl", "title": "Compare", "url": link }],
                },
            }]);
        }
    }
    body
}

fn escape_markdown(text: &str) -> String {
    let escape = |character| "\\*_~`|[]<>".contains(character).then_some('\\').into_iter().chain([character]);
    text.chars().flat_map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_is_known_by_its_path() {
        for (path, service) in [
            ("api/webhooks/123456789012345678/token?thread_id=1", Service::Discord),
            ("api/v10/webhooks/123456789012345678/token", Service::Discord),
            ("api/webhooks/123456789012345678/token/slack", Service::Other),
            ("v1/spaces/AAAA/messages?key=k&token=t", Service::GoogleChat),
            ("workflows/0a1b/triggers/manual/paths/invoke?sig=s", Service::Teams),
            (
                "powerautomate/automations/direct/workflows/0a1b/triggers/manual/paths/invoke/?sig=s",
                Service::Teams,
            ),
            ("services/T0/B0/token", Service::Other),
            ("api/webhooks/ergscope/token", Service::Other),
        ] {
            assert_eq!(Service::at(&format!("https://chat.example/{path}")), service, "{path}");
        }
    }

    #[test]
    fn names_stay_text_and_a_long_one_leaves_room_for_the_link() {
        let pass = format!("<users/all> [click](x) {}", "é".repeat(3000));
        let step = SeriesStep { blamed_pass: Some(pass), ..SeriesStep::default() };
        let link = "https://perf.example/compare";
        let discord = body(Service::Discord, "game", &step, link);
        let content = discord["content"].as_str().unwrap_or_default();
        assert_eq!(content.chars().count(), MAX_DISCORD_CHARS);
        assert!(content.contains(r"\[click\]") && content.ends_with(link));
        for service in [Service::GoogleChat, Service::Other] {
            assert!(!body(service, "game", &step, link)["text"].to_string().contains('<'));
        }
    }
}
