//! The Targets panel: a render target after an erg, and the history of one of its pixels.

pub mod history;
pub mod picture;
pub mod toolbar;
pub mod url_state;
pub mod view;
pub mod zoom;

pub mod context;
pub mod pixel_test;
