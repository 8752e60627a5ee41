//! Which frames each trigger keeps, on generated records.

use std::ops::Range;
use std::time::Duration;

use ergscope_protocol::record::{ObjectId, Record, Sample};

use crate::frames::Consumer;
use crate::input::{Decoder, Received};
use crate::items::{ConnectionId, Item, Work};
use crate::trigger::{Companions, Kept, TriggerFilter};
use crate::{Options, Trigger};

const MS: u64 = 1_000_000;

/// Runs a script in which each letter takes 1 ms: `s` a submit, `p` a present, `c` a swapchain's creation, `k` the key,
/// `m` a counter sample, and `.` nothing. Returns what is kept, with `@N` where the recording resumes at N ms.
fn kept(trigger: Trigger, script: &str) -> String {
    let mut decoder = Decoder::new(&Options::default(), Consumer::FrameFilter, 0, None);
    let mut filter = TriggerFilter::new(&trigger, Companions::default(), 0);
    let mut all_kept = filter.tick(0, 0);
    let mut submits = 0..;
    let mut presents = 0..;
    for (at_ns, letter) in (1..).map(|ms| ms * MS).zip(script.chars().filter(|letter| *letter != ' ')) {
        let sample = Sample { start_ns: at_ns - MS, end_ns: at_ns, value: None, weight: None };
        let record = match letter {
            's' => Record::Submit {
                queue: ObjectId(0),
                number: submits.next().unwrap(),
                at_ns,
                holds_frame_end: false,
                batches: vec![],
            },
            'p' => Record::FrameEnd { swapchain: Some(ObjectId(1)), number: presents.next().unwrap(), at_ns },
            'c' => Record::EndsFrames,
            'k' => Record::KeyPressed,
            'm' => Record::Samples { counter: 0, samples: vec![sample] },
            _ => Record::Flushed,
        };
        decoder.decode(ConnectionId(0), Received::Record(record));
        for item in decoder.take_items() {
            filter.add(item, at_ns);
        }
        all_kept.extend(filter.tick(at_ns, at_ns));
    }
    all_kept.extend(filter.finish());
    describe(all_kept)
}

fn describe(all_kept: Vec<Kept>) -> String {
    let mut words = Vec::new();
    let mut last_end_ns = None;
    for kept in all_kept {
        match kept {
            Kept::Frame(frame) => {
                let start_ns = frame.bounds.start_or_end_ns();
                if last_end_ns.replace(frame.bounds.end_ns) != Some(start_ns) {
                    words.push(format!("@{}", start_ns / MS));
                }
                words.extend(frame.submits().map(|submit| format!("s{}", submit.number)));
                words.extend(frame.bounds.swapchain.map(|_| format!("p{}", frame.bounds.number)));
            }
            // The frames so far are joined into the next, which starts where the first of them did.
            Kept::Item(Item::NewFrameSource(_)) => last_end_ns = last_end_ns.map(|_| 0),
            Kept::Item(Item::Samples(kept)) => words.push(format!("m{}", kept.samples[0].end_ns / MS)),
            Kept::Item(Item::Notice(notice)) => words.push(notice.kind.to_string()),
            Kept::Item(Item::Work(Work::Submit(_))) => panic!("a submit has passed outside a frame"),
            Kept::Item(_) => {}
            Kept::DiscardWork => words.push("discard".into()),
        }
    }
    words.join(" ")
}

fn frames(frames: Range<u64>) -> Trigger {
    Trigger { frames: Some(frames), ..Trigger::default() }
}

fn milliseconds(count: u64) -> Option<Duration> {
    Some(Duration::from_millis(count))
}

#[test]
fn frames_are_kept_whole_with_their_samples() {
    assert_eq!(kept(frames(1..2), "c smp smsp smp"), "@4 s1 s2 p1 m6");
}

#[test]
fn submits_before_the_swapchain_turn_out_to_be_no_frames() {
    assert_eq!(kept(frames(1..2), "sss c sp sp sp"), "@1 s1 discard @6 s4 p1");
    assert_eq!(kept(frames(0..2), "s c sp sp sp"), "@0 s0 s1 p0 s2 p1");
    assert_eq!(kept(frames(0..1), "ss c sp sp"), "@0 s0 dropped s2 p0");
}

#[test]
fn each_press_records_whole_frames() {
    let trigger = Trigger { on_key: true, ..frames(0..1) };
    assert_eq!(kept(trigger, "c sp skp sp sp k sp sp sp"), "@6 s2 p2 @13 s5 p5");
}

#[test]
fn a_duration_ends_with_its_last_frame() {
    let trigger = Trigger { delay: milliseconds(4), duration: milliseconds(3), ..Trigger::default() };
    assert_eq!(kept(trigger, "c sp sp sp sp sp sp"), "@5 s2 p2 s3 p3");
}

#[test]
fn a_hitch_keeps_five_frames_on_each_side() {
    let trigger = Trigger { on_hitch: milliseconds(3), ..Trigger::default() };
    assert_eq!(kept(trigger, "c ..... pppppppp ...p pppppppp"), "@9 p3 p4 p5 p6 p7 p8 p9 p10 p11 p12 p13");
}
