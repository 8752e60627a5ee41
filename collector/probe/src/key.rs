//! Tells the recorder when F11 is pressed on the program's X11 display.
//!
//! It has a connection of its own and grabs nothing, so the program still gets the key.

use std::error::Error;

use ergscope_protocol::record::Record;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xinput::{ConnectionExt as _, Device, EventMask, XIEventMask};
use x11rb::protocol::xproto::ConnectionExt as _;

use crate::send;

/// X11's keysym for the key.
const F11: u32 = 0xffc8;

/// Starts the thread that watches the key. Without X11 that thread ends at once, and the user still has the terminal
/// and the signal.
pub(crate) fn watch_if_configured() {
    if crate::config().watch_key {
        let _ = ergscope_platform::spawn_without_signals(crate::stream::KEY_THREAD, || drop(watch()));
    }
}

fn watch() -> Result<(), Box<dyn Error>> {
    let (x11, _) = x11rb::connect(None)?;
    let setup = x11.setup();
    let first = setup.min_keycode;
    let count = setup.max_keycode - setup.min_keycode + 1;
    let keyboard = x11.get_keyboard_mapping(first, count)?.reply()?;
    let is_f11 = |code: u32| {
        let position = code.checked_sub(first.into())? * u32::from(keyboard.keysyms_per_keycode);
        Some(*keyboard.keysyms.get(position as usize)? == F11)
    };
    // From version 2.1, raw events arrive while a game has grabbed the keyboard too.
    x11.xinput_xi_query_version(2, 1)?.reply()?;
    let masks = [EventMask { deviceid: Device::ALL_MASTER.into(), mask: vec![XIEventMask::RAW_KEY_PRESS] }];
    for screen in &setup.roots {
        x11.xinput_xi_select_events(screen.root, &masks)?.check()?;
    }
    loop {
        if matches!(x11.wait_for_event()?, Event::XinputRawKeyPress(key) if is_f11(key.detail) == Some(true))
        {
            send(Record::KeyPressed);
        }
    }
}
