//! What the user's keys mean, in every list and chart alike.

use web_sys::{KeyboardEvent, MouseEvent};

use crate::state::selecting::Gesture;

/// How a click changes the selection, by the keys that were held.
pub fn gesture(event: &MouseEvent) -> Gesture {
    Gesture::from_keys(event.ctrl_key() || event.meta_key(), event.shift_key())
}

/// Whether the key asks for a context menu.
pub fn opens_menu(event: &KeyboardEvent) -> bool {
    event.key() == "ContextMenu" || (event.key() == "F10" && event.shift_key())
}
