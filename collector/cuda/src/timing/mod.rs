//! The path of an erg's times: CUPTI writes `activity` records into `buffers`, the `flusher` has them handed over,
//! and `decode` turns them into records for the recorder.

pub mod activity;
pub mod buffers;
pub mod decode;
pub mod flusher;
mod watermark;
