//! MangoHud's logs and summaries.

use proptest::prelude::*;

use crate::common::*;
use crate::presentmon::{Stored, frames};

const SYSTEM: &str = "os,cpu,gpu,ram,kernel,driver,cpuscheduler\nSECRET,SECRET,Card,16,SECRET,Mesa 25,\n";
const EVERY_FRAME: [(u64, u64, Option<u64>); 2] = [(0, 10_000_000, None), (10_000_000, 20_000_000, None)];

#[test]
fn old_and_new_logs_give_the_same_frames() {
    let new = "fps,frametime,gpu_load,elapsed\n100,10,5,50000000\n50,20,7,70000000\n";
    for log in [
        format!("{SYSTEM}{new}"),
        format!("v1\nv0.8.1\n---SYSTEM INFO---\n{SYSTEM}---FRAME METRICS---\n{new}"),
        format!("{SYSTEM}fps,frametime,gpu_load,elapsed\n100,10000,5,50000000\n50,20000,7,70000000\n"),
        format!("{SYSTEM}fps,frametime,gpu_load,elapsed\n100,10000,5,50000\n50,20000,7,70000\n"),
        format!("{SYSTEM}100,1,5,50000\n50,1,7,70000\n"),
    ] {
        let imported = import(&log);
        let stored = Stored::of(&log, None);
        assert_eq!((frames(&imported), stored.counter("gpu_load")), (EVERY_FRAME.into(), Some(6.0)), "{log}");
        let summary = imported.summary();
        assert_eq!((&*summary.about.devices[0].name, &*summary.about.devices[0].driver), ("Card", "Mesa 25"));
        assert_eq!(summary.notices, []);
        assert!(!stored.text.contains("SECRET"));
    }
}

#[test]
fn samples_have_gaps_and_unread_sensors_are_absent() {
    let log = format!(
        "{SYSTEM}fps,frametime,cpu_load,gpu_load,gpu_temp,gpu_power,gpu_vram_used,elapsed\n\
         inf,0,0,0,0,0,0,0\n100,10,0,0,0,0,1.5,100000000\n50,20,0,80,60,0,2.5,200000000\n"
    );
    let imported = import(&log);
    let stored = Stored::of(&log, None);
    assert_eq!(frames(&imported), [(0, 10_000_000, None), (90_000_000, 20_000_000, None)]);
    assert_eq!(
        (imported.notice("about every 100 ms"), imported.notice("without a frame time")),
        (Some(1), Some(1))
    );
    let counters =
        ["cpu_load", "gpu_load", "temperature", "power", "memory_used"].map(|name| stored.counter(name));
    assert_eq!(counters, [None, Some(40.0), Some(60.0), None, Some(2048.0)]);
}

#[test]
fn a_summary_points_to_its_log() {
    let summary = "0.1% Min FPS,1% Min FPS,Average FPS,GPU Load,Average CPU Temp\n40.5,50.5,60.5,90,0\n";
    let imported = import(summary);
    let stored = Stored::of(summary, None);
    assert_eq!((stored.counter("Average FPS"), stored.counter("Average CPU Temp")), (Some(60.5), None));
    assert_eq!(imported.notice("without \"_summary\""), Some(1));
}

proptest! {
    #![proptest_config(ergscope_harness::proptest_config(32))]

    #[test]
    fn each_row_is_one_frame_in_either_unit(lengths_us in prop::collection::vec(500..300_000_u64, 1..20), is_old: bool) {
        let mut log = format!("{SYSTEM}fps,frametime,elapsed\n");
        for (row, us) in lengths_us.iter().map(|us| *us as f64).enumerate() {
            log += &format!("{:.4},{},{}\n", 1e6 / us, if is_old { us } else { us / 1000.0 }, row * 100_000_000);
        }
        prop_assert!(frames(&import(log)).iter().map(|(_, duration_ns, _)| *duration_ns).eq(lengths_us.iter().map(|us| us * 1000)));
    }
}

#[test]
fn the_samples_match() {
    let samples = ergscope_harness::need!(Samples::find());
    for name in ["mangohud/mangohud-run1.csv", "mangohud/mangohud-run2.csv"] {
        let imported = samples.import(&[name]);
        let stored = Stored::of(std::fs::read(samples.path(name)).unwrap(), None);
        let ends_ns: Vec<_> = frames(&imported).iter().map(|frame| frame.0 + frame.1).collect();
        for (key, value) in [
            ("samples", ends_ns.len() as f64),
            ("mean_frame_ms", imported.summary().frame_ms.mean.unwrap()),
            ("mean_gpu_load", stored.counter("gpu_load").unwrap()),
            ("span_ns", (ends_ns[ends_ns.len() - 1] - ends_ns[0]) as f64),
        ] {
            assert!(
                (samples.expected(name, key).as_f64().unwrap() - value).abs() < 1e-6,
                "{name}: {key} is {value}"
            );
        }
        assert_eq!((imported.notice("about every 100 ms"), stored.counter("cpu_power")), (Some(1), None));
    }
}
