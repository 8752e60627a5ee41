//! The frames of a graphics program that never presents, on generated records.

use ergscope_capture::{Capture, schema};
use ergscope_model::{ErgKind, FrameSource};
use ergscope_protocol::record::{Batch, Call, Event, Marker, ObjectId, Record};

use super::{Arrival, Recording, record};
use crate::{Options, Trigger};

const ID: ObjectId = ObjectId(0);
const SUBMIT_NS: u64 = 1000;

/// A capital letter draws with its own program in a render pass, a digit dispatches, and a small letter is a copy.
fn submit(number: u64, letter: char) -> Record {
    let start_ns = number * SUBMIT_NS;
    let end_ns = start_ns + SUBMIT_NS;
    let kind = match letter {
        'A'..='Z' => ErgKind::Draw,
        '0'..='9' => ErgKind::Dispatch,
        _ => ErgKind::Copy,
    };
    let program = (kind != ErgKind::Copy).then_some(ObjectId(letter.into()));
    let call = Call { kind, name: letter.to_string().into(), program, args: "{}".into() };
    let mut events = vec![Event::Erg { call, start_end_ns: Some((start_ns, end_ns)), statistics: None }];
    if kind == ErgKind::Draw {
        let marker = Marker::RenderPass;
        events.insert(0, Event::Begin { marker, name: None, at_ns: Some(start_ns) });
        events.push(Event::End { marker, at_ns: Some(end_ns) });
    }
    let batch = Batch { start_ns: Some(start_ns), end_ns: Some(end_ns), events, ..Batch::default() };
    Record::Submit { holds_frame_end: false, queue: ID, number, at_ns: start_ns, batches: vec![batch] }
}

fn run(options: Options, letters: &str) -> Recording {
    let queue = Record::Queue { id: ID, device: ID, name: String::new() };
    let submits = (0..).zip(letters.chars()).map(|(number, letter)| submit(number, letter));
    let arrive = |record| Arrival { at_ns: 0, connection: 0, record: Some(record) };
    record(options, 0, [queue].into_iter().chain(submits).map(arrive))
}

fn source(recording: &Recording) -> FrameSource {
    Capture::open(&recording.folder.path().join("capture.ergs")).unwrap().manifest().about.frames_from
}

/// Returns the letters of each frame.
fn frames(recording: &Recording) -> Vec<String> {
    let mut letters = recording.rows::<schema::Erg>().into_iter().map(|erg| erg.name.to_string());
    let mut end_ns = 0;
    let letters_of = |frame: schema::Frame| {
        assert_eq!((frame.start_ns, frame.duration_ns), (end_ns, u64::from(frame.erg_count) * SUBMIT_NS));
        end_ns += frame.duration_ns;
        letters.by_ref().take(frame.erg_count as usize).collect()
    };
    recording.rows::<schema::Frame>().into_iter().map(letters_of).collect()
}

#[test]
fn a_round_is_a_frame_from_its_first_submit_to_its_last() {
    let many_uploads = "t".repeat(300);
    for (loading, round) in [
        ("", "ABr"),
        ("tt", "uABr"),
        ("MMMM", "ABr"),
        (&many_uploads, "Ar"),
        ("t", "ABBBr"),
        ("t", "SSSAr"),
        ("t", "ArBBB"),
        ("rt", "Ar"),
        ("t", "u12121212A"),
        ("t", "11111A"),
        ("t", "u12r"),
    ] {
        // The longest run is searched while it goes on.
        for count in [5, 40, 5000] {
            let recording = run(Options::default(), &format!("{loading}{}x", round.repeat(count)));
            let mut expected = vec![round.to_owned(); count];
            expected[0].insert_str(0, loading);
            assert_eq!((source(&recording), frames(&recording)), (FrameSource::Pattern, expected), "{round}");
        }
    }
}

#[test]
fn render_passes_are_numbered_within_their_round() {
    for count in [5, 2500] {
        let paths = run(Options::default(), &"ABC".repeat(count)).erg_paths();
        assert_eq!(
            paths,
            ["Submit/Render pass 1", "Submit/Render pass 2", "Submit/Render pass 3"].repeat(count)
        );
    }
}

#[test]
fn rounds_may_differ_in_their_uploads_and_substeps() {
    let rounds: [fn(usize) -> String; 3] = [
        |round| if round % 7 == 3 { "uABr" } else { "ABr" }.into(),
        |round| format!("u{}Ar", "1".repeat(2 + round % 3)),
        |round| format!("Ar{}", "1".repeat(2 + round % 3)),
    ];
    for round in rounds {
        let rounds: Vec<_> = (0..30).map(round).collect();
        assert_eq!(frames(&run(Options::default(), &rounds.concat())), rounds);
    }
}

#[test]
fn submits_stay_frames_where_there_is_no_loop_or_it_is_in_doubt() {
    let scenes = "A".repeat(30) + &"B".repeat(30);
    for letters in ["A".repeat(30), scenes, "ABCDEFGH".into(), "ABB".repeat(20), "AHVHVHVHVr".repeat(20)] {
        let recording = run(Options::default(), &letters);
        assert_eq!(
            (source(&recording), frames(&recording).len()),
            (FrameSource::Submits, letters.len()),
            "{letters}"
        );
    }
}

#[test]
fn a_scene_after_the_loop_has_frames_too() {
    let frames = frames(&run(Options::default(), &("AB".repeat(2500) + &"C".repeat(200))));
    assert_eq!((frames[2499].as_str(), frames.concat().len()), ("AB", 5200));
    assert!(frames.ends_with(&vec!["C".to_owned(); 100]));
}

#[test]
fn a_trigger_counts_submits_as_the_probe_does() {
    let options =
        Options { trigger: Trigger { frames: Some(3..9), ..Trigger::default() }, ..Options::default() };
    assert_eq!(run(options, &"ABr".repeat(10)).rows::<schema::Frame>().len(), 6);
}
