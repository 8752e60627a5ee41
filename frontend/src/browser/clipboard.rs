//! Puts text on the clipboard.

#![cfg(target_arch = "wasm32")]

use leptos::prelude::*;
use wasm_bindgen_futures::JsFuture;

/// Returns whether the text was copied. Browsers give the clipboard only to pages from HTTPS or from this machine.
pub async fn copy_to_clipboard(text: &str) -> bool {
    if !window().is_secure_context() {
        return false;
    }
    JsFuture::from(window().navigator().clipboard().write_text(text)).await.is_ok()
}
