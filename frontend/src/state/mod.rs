//! What the user has selected and is looking at, which the URL holds and from which every panel is derived.

pub mod axes;
pub mod page_links;
pub mod selecting;
pub mod store;
pub mod view_state;
pub mod viewport;
pub mod words;

pub mod overlays;
