//! The branch and commit of an upload, from CI variables or else from git.

use std::process::Command;
use std::time::UNIX_EPOCH;

use serde_json::Value;

use super::settings::variable;

/// GitHub Actions, GitLab, Jenkins, Buildkite, CircleCI, Azure Pipelines and TeamCity, in that order. Where a pull
/// request is built from a merge commit that is on no branch, the variable for its own commit comes first.
const COMMITS: [&str; 9] = [
    "GITHUB_SHA",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA",
    "CI_COMMIT_SHA",
    "GIT_COMMIT",
    "BUILDKITE_COMMIT",
    "CIRCLE_SHA1",
    "SYSTEM_PULLREQUEST_SOURCECOMMITID",
    "BUILD_SOURCEVERSION",
    "BUILD_VCS_NUMBER",
];
const BRANCHES: [&str; 9] = [
    "GITHUB_HEAD_REF",
    "GITHUB_REF_NAME",
    "CI_COMMIT_REF_NAME",
    "BRANCH_NAME",
    "GIT_BRANCH",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "SYSTEM_PULLREQUEST_SOURCEBRANCH",
    "BUILD_SOURCEBRANCH",
];

fn git(args: &[&str]) -> Option<String> {
    let output = Command::new("git").args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The commit that a GitHub workflow runs for. `GITHUB_SHA` names another one: a merge commit for a pull request,
/// and the tip of the default branch for a `workflow_run`.
struct GitHubHead {
    commit: String,
    branch: Option<String>,
    committed_unix_s: Option<u64>,
}

impl GitHubHead {
    fn from_event() -> Option<Self> {
        let event: Value =
            serde_json::from_slice(&std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok()?;
        let text = |pointer: &str| event.pointer(pointer).and_then(Value::as_str);
        let [commit, branch, repository] = if event.get("workflow_run").is_some() {
            ["/workflow_run/head_sha", "/workflow_run/head_branch", "/workflow_run/head_repository/full_name"]
        } else {
            ["/pull_request/head/sha", "/pull_request/head/ref", "/pull_request/head/repo/full_name"]
        };
        // A fork's `main` is not the project's, so it is named as GitHub shows it: `OWNER:main`.
        let fork =
            text(repository).filter(|&name| text("/repository/full_name").is_some_and(|own| own != name));
        let prefix = fork.and_then(|name| name.split_once('/')).map(|(owner, _)| format!("{owner}:"));
        let committed =
            text("/workflow_run/head_commit/timestamp").and_then(|time| humantime::parse_rfc3339(time).ok());
        Some(Self {
            commit: text(commit)?.to_owned(),
            branch: text(branch).map(|branch| format!("{}{branch}", prefix.unwrap_or_default())),
            committed_unix_s: committed
                .and_then(|time| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs())),
        })
    }
}

pub fn commit() -> Option<String> {
    // Buildkite gives `HEAD` for a build that was started by hand or by a schedule.
    let from_variables = || COMMITS.into_iter().filter_map(variable).find(|commit| commit != "HEAD");
    let from_event = GitHubHead::from_event().map(|head| head.commit);
    from_event.or_else(from_variables).or_else(|| git(&["rev-parse", "--verify", "HEAD"]))
}

pub fn branch() -> Option<String> {
    let branch = GitHubHead::from_event()
        .and_then(|head| head.branch)
        .or_else(|| BRANCHES.into_iter().find_map(variable))
        .or_else(|| git(&["symbolic-ref", "--short", "HEAD"]))?;
    Some(branch.trim_start_matches("refs/heads/").trim_start_matches("origin/").to_owned())
}

/// Returns when a commit was made, if this folder's repository or GitHub's event knows it.
pub fn commit_time(commit: &str) -> Option<u64> {
    time_in_git(commit)
        .or_else(|| GitHubHead::from_event().filter(|head| head.commit == commit)?.committed_unix_s)
}

fn time_in_git(commit: &str) -> Option<u64> {
    let is_hash = commit.len() >= 7 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| git(&["show", "--no-patch", "--format=%ct", commit, "--"]))??.parse().ok()
}

pub fn tag(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("a tag has the form KEY=VALUE")
}
