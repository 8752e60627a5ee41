//! What the team server adds: the library, links, comments, attachments and settings.

mod attachments;
pub mod capture_tools;
mod comments;
mod labels;
pub mod library;
mod project_settings;
pub mod settings;
pub mod share;
mod tokens;
pub mod upload;
