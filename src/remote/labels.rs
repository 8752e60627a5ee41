//! The branch and commit of an upload, from CI variables or else from git.

use std::process::Command;

use super::settings::variable;

/// GitHub Actions, GitLab, Jenkins, Buildkite, CircleCI, Azure Pipelines and TeamCity, in that order.
const COMMITS: [&str; 7] = [
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "GIT_COMMIT",
    "BUILDKITE_COMMIT",
    "CIRCLE_SHA1",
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

pub fn commit() -> Option<String> {
    COMMITS.into_iter().find_map(variable).or_else(|| git(&["rev-parse", "--verify", "HEAD"]))
}

pub fn branch() -> Option<String> {
    let branch =
        BRANCHES.into_iter().find_map(variable).or_else(|| git(&["symbolic-ref", "--short", "HEAD"]))?;
    Some(branch.trim_start_matches("refs/heads/").trim_start_matches("origin/").to_owned())
}

/// `None` where this folder's repository does not have the commit.
pub fn commit_time(commit: &str) -> Option<u64> {
    let is_hash = commit.len() >= 7 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| git(&["show", "--no-patch", "--format=%ct", commit, "--"]))??.parse().ok()
}

pub fn tag(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("a tag has the form KEY=VALUE")
}
