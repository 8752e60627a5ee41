//! Unreal's CSV profiles and ProfileGPU dumps.

use ergscope_api::Selection;
use ergscope_capture::schema;
use ergscope_model::ErgKind;
use proptest::prelude::*;

use crate::common::{Imported, Samples, import, refusal};

/// Each frame's duration and GPU time.
pub fn frames(imported: &Imported) -> Vec<(u64, Option<u64>)> {
    imported
        .analysis
        .frames(&Selection::default())
        .unwrap()
        .iter()
        .map(|frame| (frame.duration_ns, frame.gpu_time_ns))
        .collect()
}

/// `path/name duration_ns` for each.
pub fn ergs(imported: &Imported) -> Vec<String> {
    let line = |erg: ergscope_api::report::ErgRow| {
        let ns = erg.duration_ns.map_or("?".into(), |ns| ns.to_string());
        format!("{}/{} {ns}", erg.pass.unwrap_or_default(), erg.name)
    };
    imported.ergs().into_iter().map(line).collect()
}

fn spans(imported: &Imported) -> Vec<String> {
    let spans = imported.analysis.capture().read_all::<schema::Span>().unwrap();
    spans.iter().map(|span| format!("{} {} {}", span.name, span.start_ns, span.duration_ns)).collect()
}

pub fn assert_private(imported: &Imported) {
    let capture = imported.analysis.capture();
    let tracks: Vec<_> =
        capture.read_all::<schema::Track>().unwrap().into_iter().map(|track| track.name).collect();
    let counters = imported.analysis.counters(&Selection::default()).unwrap();
    let all = format!(
        "{:?}",
        (imported.summary(), imported.ergs(), imported.passes(), spans(imported), tracks, counters)
    );
    assert!(!all.contains("SECRET"), "{all}");
}

const PROFILE: &str = "\
EVENTS,GPU/Base,GPU/Unaccounted,FrameTime,GPUTime,GameThreadTime,RHI/DrawCalls,View/PosX
Map/Loaded##1.5;Cmd: open SECRET,4,1,16,6,3,100,7
,5,0.5,20,8,0,-1,7,2
EVENTS,GPU/Base,GPU/Unaccounted,FrameTime,GPUTime,GameThreadTime,RHI/DrawCalls,View/PosX,GPU/Blur
[HasHeaderRowAtEnd],1,[platform],Windows,[loginid],SECRET,[gpu],Radeon,[rhiname],D3D12,[commandline],\" -a=\"x\",[gpu],SECRET\"";

#[test]
fn a_profile_has_frames_passes_threads_and_counters() {
    let imported = import(PROFILE);
    assert_eq!(frames(&imported), [(16_000_000, Some(6_000_000)), (20_000_000, Some(8_000_000))]);
    assert_eq!(imported.passes(), ["Base 0 9000000", "Blur 0 2000000"]);
    assert_eq!(spans(&imported), ["Game thread 0 3000000", "Map/Loaded 0 0", "Cmd: open 0 0"]);
    assert_eq!(["RHI/DrawCalls", "GPUTime"].map(|name| imported.counter(name)), [Some(100.0), Some(7.0)]);
    assert_eq!((imported.notice("other statistics"), imported.notice("cut_off")), (Some(1), None));
    let about = imported.summary().about;
    assert_eq!(
        [&about.devices[0].name, &about.devices[0].api, &about.tags["platform"]],
        ["Radeon", "D3D12", "Windows"]
    );
    assert_private(&imported);
}

#[test]
fn an_unfinished_profile_counts_the_columns_that_it_cannot_name() {
    let imported = import(&PROFILE[..PROFILE.rfind("EVENTS").unwrap()]);
    assert_eq!(
        (imported.passes(), imported.notice("last header")),
        (vec!["Base 0 9000000".to_owned()], Some(1))
    );
}

#[test]
fn gpu_time_may_be_unknown_or_less_than_the_passes() {
    let imported = import("EVENTS,FrameTime,GPUTime,GPU/Total,GPU/A\n,10,0,0,0\n,10,0,3,2\n,10,4,0,5\n");
    assert_eq!(
        frames(&imported)[1..].iter().map(|(_, gpu_ns)| *gpu_ns).collect::<Vec<_>>(),
        [Some(3_000_000), Some(5_000_000)]
    );
    assert_eq!(imported.analysis.passes(&Selection::default()).unwrap()[0].runs, 2);
    assert_eq!((imported.notice("add up to more"), imported.counter("GPUTime")), (Some(1), Some(4.0)));
}

#[test]
fn a_bad_profile_is_refused_with_its_line() {
    assert!(refusal("EVENTS,FrameTime\n,1\n,fast\n").contains("line 3: \"FrameTime\" is \"fast\""));
    assert!(
        refusal("EVENTS,FrameTime\n,1\nEVENTS,GPUTime,FrameTime\n").contains("line 3: this header differs")
    );
    assert!(refusal("EVENTS,FrameTime,GPUTime\n").contains("no frames"));
}

const OLD: &str = "\
[2024.01.01-10.00.00:000][  7]LogInit: Command Line: SECRET
[2024.01.01-10.00.00:000][  7]LogRHI: Perf marker hierarchy, total GPU time 12.00ms
[2024.01.01-10.00.00:000][  7]LogRHI: 100.0%12.00ms   Frame 88 3 draws 9 prims 27 verts 2 dispatches
[2024.01.01-10.00.00:000][  7]LogRHI: 87.5%10.50ms   Scene 3 draws 9 prims 27 verts 2 dispatches
[2024.01.01-10.00.00:000][  7]LogNet: 50.0% 6.00ms   SECRET
[2024.01.01-10.00.00:000][  7]LogRHI:    50.0% 6.00ms   Lights 4 1 draw 8 prims 24 verts 
[2024.01.01-10.00.00:000][  7]LogRHI:     8.3% 1.00ms   Cull 1 dispatch 4x2 groups
[2024.01.01-10.00.00:000][  7]LogRHI:    16.7% 2.00ms   Small 2 draws 1 prims 3 verts 1 dispatch
[2024.01.01-10.00.00:000][  7]LogRHI:       16.7% 2.00ms   Other Children
[2024.01.01-10.00.00:000][  7]LogRHI:  4.2% 0.50ms   Slate 
[2024.01.01-10.00.00:000][  7]LogRHI:     8.3% 1.00ms   Other Children
[2024.01.01-10.00.00:000][  7]LogRHI: Total Nodes 9 Draws 3
[2024.01.01-10.00.00:000][  7]LogRHI:  1.0% 0.10ms   SECRET
";

#[test]
fn each_old_dump_is_a_frame_whose_node_holds_the_others() {
    let imported =
        import(OLD.to_owned() + &OLD.replace("Frame 88", "FRAME").replace("LogRHI:", "LogRHI:Warning:"));
    assert_eq!(frames(&imported), [(12_000_000, Some(12_000_000)); 2]);
    assert_eq!(
        imported.passes(),
        ["Frame 6 24000000", "Frame/Scene 4 21000000", "Frame/Scene/Small 0 4000000"]
    );
    assert_eq!(
        ergs(&imported)[..3],
        ["Frame/Scene/Lights 4 6000000", "Frame/Scene/Cull 1000000", "Frame/Slate 500000"]
    );
    let rows = imported.ergs();
    assert_eq!(
        [rows[0].kind, rows[1].kind, rows[2].kind],
        [ErgKind::Draw, ErgKind::Dispatch, ErgKind::Other]
    );
    assert_eq!(rows[0].statistics.values().collect::<Vec<_>>(), [&24, &8]);
    assert_eq!(rows[1].args, Some(serde_json::json!({"dispatches": 1, "groups": "4x2"})));
    assert_eq!(imported.notice("cut_off"), None);
    assert_private(&imported);
}

#[test]
fn a_cut_off_dump_gives_its_whole_lines() {
    let imported = import(&OLD[..OLD.find("ms   Cull").unwrap()]);
    assert_eq!(
        (ergs(&imported), imported.notice("cut_off")),
        (vec!["Frame/Scene/Lights 4 6000000".to_owned()], Some(1))
    );
}

#[test]
fn a_dump_is_found_far_into_a_log_or_missed_clearly() {
    let chatter = format!("LogTemp: {}\n", "SECRET ".repeat(100)).repeat(7000);
    assert!(refusal(&chatter).contains("holds no ProfileGPU dump"));
    assert_eq!(import(chatter + OLD).summary().ergs, 3);
}

fn logged(text: &str) -> String {
    text.lines().map(|line| format!("LogRHI: Display: {line}\n")).collect()
}

const TABLES: &str = "\
Compute pipeline 0 - GPU 0
    ┃ 0 │ 0 │ 0 │ 0 │ 0.0% ┊ │ 0.000 ms ┃ 0 │ 2 │ 0 │ 0 │ 100.0% ┊ █ │ 1.000 ms ┃ <root>       ┃
    ┃ 0 │ 2 │ 0 │ 0 │ 100% ┊ │ 1.000 ms ┃ 0 │ 2 │ 0 │ 0 │ 100.0% ┊ █ │ 1.000 ms ┃    Probes    ┃
GPU Profile for Frame 31 - Graphics pipeline 0 - GPU 0
    - Frame Time                    : 5.50ms
    ┏━━━┓
    ┃ Exclusive ┃ Inclusive ┃ ┃
    ┃ Draws │ Dsptch │ Prim │ Vert │ Percent │ Time ┃ Draws │ Dsptch │ Prim │ Vert │ Percent │ Time ┃ ┃
    ┃ 0 │ 0 │ 0 │ 0 │ 0.0% ┊ │ 0.250 ms ┃ 3 │ 0 │ 5 │ 9 │ 100.0% ┊ █ │ 5.000 ms ┃ <root>       ┃
    ┃ 0 │ 0 │ 0 │ 0 │ 0.0% ┊ │ 0.000 ms ┃ 3 │ 0 │ 5 │ 9 │  95.0% ┊ █ │ 4.750 ms ┃    Frame 31  ┃
    ┃ 0 │ 0 │ 0 │ 0 │ 0.0% ┊ │ 0.125 ms ┃ 0 │ 0 │ 0 │ 0 │   2.5% ┊   │ 0.125 ms ┃              ┃
    ┃ 3 │ 0 │ 5 │ 9 │ 0.0% ┊ │ 4.000 ms ┃ 3 │ 0 │ 5 │ 9 │  80.0% ┊ █ │ 4.000 ms ┃       A|B    ┃
    ┃ 0 │ 0 │ 0 │ 0 │ 0.0% ┊ │ 0.625 ms ┃ 0 │ 0 │ 0 │ 0 │  12.5% ┊   │ 0.625 ms ┃       1 Other Child ┃
    ┗━━━┛
";

#[test]
fn the_tables_of_a_frame_are_its_queues() {
    for tables in [TABLES.to_owned(), TABLES.replace(['┃', '│'], "|").replace(['┏', '┗'], "+")] {
        let imported = import(logged(&tables) + &logged(&tables.replace("31", "32")));
        assert_eq!(frames(&imported), [(5_500_000, Some(6_000_000)); 2]);
        assert_eq!(imported.passes(), ["Compute 0 2 2000000", "Frame 4 9500000"]);
        assert_eq!(
            ergs(&imported)[..3],
            ["Compute 0/Probes 1000000", "Frame/(unnamed) 125000", "Frame/A|B 4000000"]
        );
        let rows = imported.ergs();
        assert_eq!([&rows[0].queue, &rows[2].queue], ["Compute 0", "Graphics 0"]);
        assert_eq!(
            (rows[0].kind, rows[2].kind, imported.notice("cut_off")),
            (ErgKind::Dispatch, ErgKind::Draw, None)
        );
    }
}

#[test]
fn the_newer_list_and_a_table_of_exclusive_times_nest_alike() {
    let list = "100.0%  3.00ms + 0.50 Wait   <root>\n   99.0%  3.00ms   Scene\n      60.0%  2.00ms + 0.50 Wait   Sky\n   \
                30.0%  1.00ms   4 Other Children\n";
    let table = "| Exclusive | |\n| 0.000 ms | <root> |\n| 1.000 ms |    Scene |\n| 2.000 ms |       Sky |\n";
    for body in [list, table] {
        let imported = import(format!("GPU Profile for Frame 3 - Graphics 0 - GPU 0\n{body}"));
        assert_eq!([imported.passes(), ergs(&imported)], [["Scene 1 3000000"], ["Scene/Sky 2000000"]]);
    }
}

proptest! {
    #![proptest_config(ergscope_harness::proptest_config(24))]

    #[test]
    fn rounding_never_inflates_a_pass(leaves_us in prop::collection::vec(10u64..900, 1..40)) {
        let printed = |us: u64| (us + 5) / 10;
        let line = |indent, us, name| format!("LogRHI: {indent} 1.0%{:5.2}ms   {name}\n", printed(us) as f64 / 100.0);
        let all_us = leaves_us.iter().sum();
        let mut log = "LogRHI: Perf marker hierarchy, total GPU time 1.00ms\n".to_owned() + &line("", all_us, "Scene");
        log.extend(leaves_us.iter().map(|&us| line("   ", us, "Leaf")));
        let imported = import(log);
        prop_assert_eq!(frames(&imported)[0].1, Some(printed(all_us) * 10_000));
        for (erg, us) in imported.ergs().iter().zip(leaves_us) {
            prop_assert!(erg.duration_ns.unwrap().abs_diff(printed(us) * 10_000) <= 5000);
        }
    }
}

#[test]
fn the_samples_have_their_values() {
    let samples = ergscope_harness::need!(Samples::find());
    let check = |name, key, value: f64| {
        let expected = samples.expected(name, key).as_f64().unwrap();
        assert!((value - expected).abs() < 1e-4, "{key}: {value}, not {expected}");
    };
    let ms = |ns: Option<u64>| ns.unwrap() as f64 / 1e6;

    let name = "unreal-csv/ue58-first-2-frames.excerpt.csv";
    let imported = samples.import(&[name]);
    let summary = imported.summary();
    let passes = imported.analysis.passes(&Selection::default()).unwrap();
    let count = f64::from(summary.frames);
    let top = passes.iter().max_by_key(|pass| pass.gpu_time_ns).unwrap();
    check(name, "frames", count);
    check(name, "gpu_columns", passes.len() as f64 + 1.0);
    check(name, "mean_frame_ms", summary.frame_ms.mean.unwrap());
    check(name, "mean_gpu_ms", ms(frames(&imported).iter().map(|(_, gpu_ns)| *gpu_ns).sum()) / count);
    check(name, "top_mean_ms", ms(top.gpu_time_ns) / count);
    let in_passes = ms(passes.iter().map(|pass| pass.gpu_time_ns).sum()) / count;
    check(name, "gpu_columns_mean_sum_ms", in_passes + imported.counter("GPU/Unaccounted").unwrap());
    assert_eq!(samples.expected(name, "top_name"), &format!("GPU/{}", top.name));

    let name = "unreal-profilegpu/ue55-lyra.excerpt.log";
    let imported = samples.import(&[name]);
    let passes = imported.analysis.passes(&Selection::default()).unwrap();
    check(
        name,
        "nodes",
        f64::from(imported.summary().ergs + passes.iter().map(|pass| pass.runs).sum::<u32>()),
    );
    check(name, "first_node_ms", ms(frames(&imported)[0].1));
    check(name, "scene_ms", ms(passes.iter().find(|pass| pass.name == "Scene").unwrap().gpu_time_ns));
    // The frame adds the level that the deepest erg lacks as a pass.
    check(name, "max_depth", passes.iter().map(|pass| pass.depth).max().unwrap().into());
    assert_eq!(imported.notice("heading differs"), Some(1));
}
