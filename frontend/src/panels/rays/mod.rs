//! The Rays panel: the scene's boxes, its acceleration structures and instances, and the trace calls.

pub mod projection;
pub mod scene;
pub mod tables;
pub mod view;

pub mod url_state;
