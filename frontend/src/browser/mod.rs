//! The browser's services: the address bar and requests to the server. Nothing here knows a panel or a page.

pub mod address;
pub mod fetch;
