//! The team server's dialogs, which several pages open: uploads, labels, share links, comments and attachments.

#![cfg(target_arch = "wasm32")]

pub mod attachments;
pub mod capture_tools;
pub mod comments;
pub mod labels;
pub mod share;
pub mod upload;

pub mod entry;
