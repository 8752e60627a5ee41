//! Sends replies without delay, and compresses them.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Extensions, HeaderMap, StatusCode, Version};
use axum::serve::{ListenerExt, TapIo};
use tokio::net::{TcpListener, TcpStream};
use tower_http::compression::predicate::{Predicate, SizeAbove};
use tower_http::compression::{CompressionLayer, CompressionLevel};

/// The content type of the viewer's binary replies.
pub const POSTCARD: &str = "application/x-postcard";

/// A reply that fits one packet gains nothing from compression.
const PACKET_BYTES: u16 = 1400;

/// Switches Nagle's algorithm off. With it, the last packet of a reply can wait 40 ms for an acknowledgement.
pub fn send_at_once(connection: &TcpStream) {
    let _ = connection.set_nodelay(true);
}

pub fn without_delay(listener: TcpListener) -> TapIo<TcpListener, fn(&mut TcpStream)> {
    listener.tap_io(|connection| send_at_once(connection))
}

/// Compresses JSON and postcard replies. Captures and attachments go as they are, and the viewer's files were
/// compressed when they were built.
pub fn compressed(router: Router) -> Router {
    let is_answer = |_: StatusCode, _: Version, headers: &HeaderMap, _: &Extensions| {
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json" || kind == POSTCARD)
    };
    // Level 1 has fixed Huffman codes, and makes tiles much larger.
    let layer = CompressionLayer::new().quality(CompressionLevel::Precise(2));
    router.layer(layer.compress_when(SizeAbove::new(PACKET_BYTES).and(is_answer)))
}
