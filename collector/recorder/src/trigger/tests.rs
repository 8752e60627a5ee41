use ergscope_protocol::record::{ObjectId, Sample};

use super::*;

const MS: u64 = 1_000_000;

/// Runs a script in which each word takes 1 ms: `s` a submit, `p` a present, `c` a swapchain's creation, `k` the
/// key, `m` a counter sample, and `.` nothing. Returns what passes, with `@N` where a recording resumes at N ms.
fn passes(trigger: Trigger, script: &str) -> String {
    let mut gate = Gate::new(&trigger, 0);
    let mut passed = Vec::new();
    let mut submits = 0..;
    let mut presents = 0..;
    passed.extend(gate.release(0));
    for (at_ns, word) in (1..).map(|ms| ms * MS).zip(script.chars().filter(|it| *it != ' ')) {
        let sample = Sample { start_ns: at_ns - MS, end_ns: at_ns, value: None, weight: None };
        let record = match word {
            's' => {
                Record::Submit { queue: ObjectId(0), number: submits.next().unwrap(), at_ns, batches: vec![] }
            }
            'p' => Record::FrameEnd { swapchain: None, number: presents.next().unwrap(), at_ns },
            'c' => Record::EndsFrames,
            'k' => Record::KeyPressed,
            'm' => Record::Samples { counter: 0, samples: vec![sample] },
            _ => Record::Flushed,
        };
        gate.take(Process(0), record, at_ns);
        passed.extend(gate.release(at_ns));
    }
    let words = passed.into_iter().chain(gate.finish()).filter_map(|passed| match passed {
        Passed::Record(_, Record::Submit { number, .. }) => Some(format!("s{number}")),
        Passed::Record(_, Record::FrameEnd { number, .. }) => Some(format!("p{number}")),
        Passed::Record(_, Record::Samples { samples, .. }) => {
            Some(format!("m{}", samples.first()?.end_ns / MS))
        }
        Passed::Record(_, Record::Notice { kind, .. }) => Some(kind.to_string()),
        Passed::Resume { start_ns, .. } => Some(format!("@{}", start_ns / MS)),
        Passed::TakeBack => Some("back".to_owned()),
        Passed::Record(..) => None,
    });
    words.collect::<Vec<_>>().join(" ")
}

fn frames(frames: Range<u64>) -> Trigger {
    Trigger { frames: Some(frames), ..Trigger::default() }
}

#[test]
fn frames_are_kept_whole_with_their_samples() {
    assert_eq!(passes(frames(1..2), "c smp smsp smp"), "@4 s1 s2 p1 m6");
}

#[test]
fn submits_before_the_swapchain_turn_out_to_be_no_frames() {
    assert_eq!(passes(frames(1..2), "sss c sp sp sp"), "@1 s1 back @6 s4 p1");
    assert_eq!(passes(frames(0..2), "s c sp sp sp"), "@0 s0 s1 p0 s2 p1");
    assert_eq!(passes(frames(0..1), "ss c sp sp"), "@0 s0 dropped s2 p0");
}

#[test]
fn each_press_records_whole_frames() {
    let trigger = Trigger { on_key: true, ..frames(0..1) };
    assert_eq!(passes(trigger, "c sp skp sp sp k sp sp sp"), "@6 s2 p2 @13 s5 p5");
}

#[test]
fn a_duration_ends_with_its_last_frame() {
    let ms = |ms| Some(Duration::from_millis(ms));
    let trigger = Trigger { delay: ms(4), duration: ms(3), ..Trigger::default() };
    assert_eq!(passes(trigger, "c sp sp sp sp sp sp"), "@5 s2 p2 s3 p3");
}

#[test]
fn a_hitch_keeps_five_frames_on_each_side() {
    let trigger = Trigger { on_hitch: Some(Duration::from_millis(3)), ..Trigger::default() };
    let expected = "@9 p3 p4 p5 p6 p7 p8 p9 p10 p11 p12 p13";
    assert_eq!(passes(trigger, "c ..... pppppppp ...p pppppppp"), expected);
}
