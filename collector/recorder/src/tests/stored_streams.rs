//! The recorder on streams that the real probes sent. `tests/streams/renew` says of which programs, and records them again.

use std::ops::Range;
use std::path::Path;

use ergscope_capture::schema;
use ergscope_model::{ErgKind, SpanKind};

use super::{Arrival, Recording, record};
use crate::{Options, Trigger};

/// Each stored program has run this many frames.
const FRAMES: u64 = 12;

fn replay(api: &str, frames: Option<Range<u64>>) -> Recording {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/streams/{api}.jsonl"));
    let text = std::fs::read_to_string(path).unwrap();
    let mut arrivals = text.lines().map(|line| {
        let (at_ns, connection, record) = serde_json::from_str(line).expect("the stream needs renewing");
        Arrival { at_ns, connection, record }
    });
    let launch_ns = arrivals.next().unwrap().at_ns;
    let options = Options { trigger: Trigger { frames, ..Trigger::default() }, ..Options::default() };
    record(options, launch_ns, arrivals)
}

/// What is the same about an erg in every capture that holds it.
#[derive(Debug, PartialEq)]
struct ErgFacts {
    kind: ErgKind,
    name: String,
    path: String,
    args: Option<String>,
    duration_ns: Option<u64>,
}

fn ergs_by_frame(recording: &Recording) -> Vec<Vec<ErgFacts>> {
    let ergs = recording.rows::<schema::Erg>().into_iter().zip(recording.erg_paths());
    let mut facts = ergs.map(|(erg, path)| ErgFacts {
        kind: erg.kind,
        name: erg.name.to_string(),
        path,
        args: erg.args.map(|args| args.to_string()),
        duration_ns: erg.duration_ns,
    });
    let frames = recording.rows::<schema::Frame>();
    frames.iter().map(|frame| facts.by_ref().take(frame.erg_count as usize).collect()).collect()
}

#[test]
fn each_vulkan_frame_has_the_draw_with_its_number() {
    let frames = ergs_by_frame(&replay("vulkan", None));
    assert_eq!(frames.len() as u64, FRAMES);
    for (number, ergs) in frames.iter().enumerate() {
        let draws: Vec<_> = ergs.iter().filter(|erg| erg.kind == ErgKind::Draw).collect();
        let [draw] = draws[..] else { panic!("frame {number} has {draws:?}") };
        let args: serde_json::Value = serde_json::from_str(draw.args.as_ref().unwrap()).unwrap();
        assert_eq!(args["first_instance"], number);
        assert_eq!(draw.path, "Submit/Main pass");
        assert!(draw.duration_ns > Some(0));
    }
}

#[test]
fn each_cuda_step_has_the_kernels_that_it_launched() {
    let frames = ergs_by_frame(&replay("cuda", None));
    assert_eq!(frames.len() as u64, FRAMES);
    for (step, ergs) in frames.iter().enumerate() {
        let paths: Vec<_> = ergs.iter().map(|erg| erg.path.as_str()).collect();
        assert_eq!(paths, vec![format!("step/work {step}"); 1 + step % 3]);
    }
}

#[test]
fn a_python_loop_without_marks_has_its_steps_lines_and_samples() {
    let recording = replay("python", None);
    let erg_counts: Vec<_> = recording.rows::<schema::Frame>().iter().map(|frame| frame.erg_count).collect();
    assert_eq!(erg_counts, [6, 4, 4, 4, 4, 4, 4, 4, 4]);

    let callers = recording.rows::<schema::Caller>();
    let place = |id: Option<u32>| {
        let caller = &callers[id.unwrap() as usize];
        assert!(caller.line.is_some());
        format!("{} {}", caller.file.as_ref().unwrap(), caller.name)
    };
    assert!(recording.rows::<schema::Erg>().iter().all(|erg| place(erg.caller) == "python_stacks.py loop"));
    let mut samples =
        recording.rows::<schema::Span>().into_iter().filter(|span| span.kind == Some(SpanKind::Sample));
    assert!(samples.any(|sample| place(sample.caller) == "python_stacks.py load_batch"));
}

#[test]
fn a_trigger_keeps_the_same_ergs_as_a_recording_of_the_whole_run() {
    for api in ["vulkan", "opengl", "cuda"] {
        let whole = ergs_by_frame(&replay(api, None));
        let triggered = replay(api, Some(5..9));
        let numbers: Vec<_> =
            triggered.rows::<schema::Frame>().iter().map(|frame| frame.program_frame).collect();
        assert_eq!(numbers, [5, 6, 7, 8].map(Some), "{api}");
        assert!(whole[5..9].iter().all(|ergs| !ergs.is_empty()), "{api}");
        assert_eq!(ergs_by_frame(&triggered), whole[5..9], "{api}");
    }
}
