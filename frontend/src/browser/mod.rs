//! The browser's services and the server's session. Nothing here knows a panel or a page.

pub mod address;
pub mod clipboard;
pub mod dom;
pub mod fetch;
pub mod query_string;
pub mod remote;
pub mod visitor;
