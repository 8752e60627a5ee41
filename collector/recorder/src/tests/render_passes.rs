//! How render passes without a name are numbered across the submits of one frame, on generated records.

use ergscope_capture::{Capture, schema};
use ergscope_protocol::record::{Batch, Event, Marker, ObjectId, Record};

use super::{Arrival, record};
use crate::frames::Consumer;
use crate::input::{Decoder, Received};
use crate::items::ConnectionId;
use crate::{CaptureFile, Options, Trigger};

const ID: ObjectId = ObjectId(0);

/// Returns the records of frames that have three submits, each with one render pass.
fn presented_frames(count: u64) -> Vec<Record> {
    let marker = Marker::RenderPass;
    let at_ns = Some(0);
    let mut records = vec![Record::Queue { id: ID, device: ID, name: String::new() }, Record::EndsFrames];
    for frame in 0..count {
        for number in 3 * frame..3 * (frame + 1) {
            let events = vec![Event::Begin { marker, name: None, at_ns }, Event::End { marker, at_ns }];
            records.push(Record::Submit {
                holds_frame_end: false,
                queue: ID,
                number,
                at_ns: frame,
                batches: vec![Batch { events, ..Batch::default() }],
            });
        }
        records.push(Record::FrameEnd { swapchain: Some(ID), number: frame, at_ns: frame + 1 });
    }
    records
}

fn assert_two_frames_count_from_1(passes: &[schema::Pass]) {
    let names: Vec<_> =
        passes.iter().map(|pass| pass.name.as_str()).filter(|&name| name != "Submit").collect();
    assert_eq!(names, ["Render pass 1", "Render pass 2", "Render pass 3"].repeat(2));
}

#[test]
fn in_the_first_frame_of_a_trigger() {
    let options =
        Options { trigger: Trigger { frames: Some(1..3), ..Trigger::default() }, ..Options::default() };
    let arrivals = presented_frames(3).into_iter().map(|record| Arrival {
        at_ns: 0,
        connection: 0,
        record: Some(record),
    });
    assert_two_frames_count_from_1(&record(options, 0, arrivals).rows());
}

#[test]
fn in_frame_0_even_once_they_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("capture.ergs");
    let options = Options::default();
    let mut decoder = Decoder::new(&options, Consumer::WholeRun, 0, None);
    let mut file = CaptureFile::create(&path, &options).unwrap();
    file.assembler.start_at_launch(0);
    for record in presented_frames(2) {
        let is_second_submit = matches!(record, Record::Submit { number, .. } if number % 3 == 1);
        decoder.decode(ConnectionId(0), Received::Record(record));
        for item in decoder.take_items() {
            file.assembler.add(item);
        }
        if is_second_submit {
            file.checkpoint().unwrap();
        }
    }
    file.write_rest(&options).unwrap();
    file.writer.finish().unwrap();

    let capture = Capture::open(&path).unwrap();
    assert_two_frames_count_from_1(&capture.read_all().unwrap());
    assert_eq!(capture.read_all::<schema::Frame>().unwrap().len(), 2);
}
