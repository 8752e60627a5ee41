//! Profiles, comparisons and steps, on generated captures and profiles.

#![cfg(test)]

mod callers;
mod captures;
mod generated;
mod steps;
mod verdicts;
