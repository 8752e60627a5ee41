//! RenderDoc's counters and event list, alone and together.

use ergscope_api::Selection;
use ergscope_formats::Options;
use ergscope_model::Statistic;
use proptest::prelude::*;

use crate::common::{Imported, Samples, import, import_all, refusal};

const EVENTS: &str = r#"C:/SECRET/game.rdc - Frame #12

 EID  | Event                              | Action #
-----------------------------------------------------
2     | - Idle                             |
3-9   | - Scene | "main                    | 1-4
4     |  \- vkCmdBeginRenderPass(C=Clear)  | 1
5     |   - Sky                            | 2
6     |    \- vkCmdDraw(3, 1)              | 2
7     |   - vkCmdEndRenderPass(C=Store)    | 3
9     |   - vkCmdDispatch(1, 1, 1)         | 4
12    | - vkCmdCopyImage(A, B)             | 5
"#;

const COUNTERS: &str =
    "EID,GPU Duration (µs),PS Invocations,CS Invocations,Samples Passed,dram__bytes.sum (bytes)
9,2.50,0,64,0,100.00
6,1.25,900,0,800,20.00
12,0.00,0,0,0,3.00
14,1.00,0,0,0,4.00
";

fn both(events: &str, counters: &str) -> Result<Imported, String> {
    import_all(&[events.as_bytes(), counters.as_bytes()], &Options::default())
}

fn ergs(imported: &Imported) -> Vec<String> {
    imported.ergs().iter().map(|erg| format!("{} {} {:?}", erg.kind, erg.name, erg.duration_ns)).collect()
}

fn counter_of(imported: &Imported, erg: u32, name: &str) -> Option<f64> {
    let filter = Selection::only(ergscope_api::Term::erg(erg));
    imported.analysis.counters(&filter).unwrap().rows.iter().find(|row| row.name == name)?.value
}

#[test]
fn the_list_names_and_nests_the_counters_rows() {
    let imported = both(EVENTS, COUNTERS).unwrap();
    let expected = [
        "other vkCmdBeginRenderPass(C=Clear) None",
        "draw vkCmdDraw(3, 1) Some(1250)",
        "other vkCmdEndRenderPass(C=Store) None",
        "dispatch vkCmdDispatch(1, 1, 1) Some(2500)",
        "copy vkCmdCopyImage(A, B) Some(0)",
        "other 14 Some(1000)",
    ];
    assert_eq!(ergs(&imported), expected);
    let passes = [
        "Scene | \"main 4 3750",
        "Scene | \"main/Render pass 3 1250",
        "Scene | \"main/Render pass/Sky 1 1250",
    ];
    assert_eq!(imported.passes(), passes);
    let draw = &imported.ergs()[1];
    let summary = imported.summary();
    assert_eq!(
        (&draw.args.as_ref().unwrap()["eid"], draw.statistics[&Statistic::PixelInvocations]),
        (&6.into(), 900)
    );
    assert_eq!(
        (summary.frames, summary.frame_ms.max, summary.about.devices[0].api.as_str()),
        (1, Some(0.00475), "Vulkan")
    );
    assert_eq!(
        (imported.counter("dram__bytes.sum"), imported.counter("Samples Passed")),
        (Some(127.0), Some(800.0))
    );
    assert_eq!([3, 5].map(|erg| counter_of(&imported, erg, "dram__bytes.sum")), [Some(100.0), Some(4.0)]);
    assert!(!format!("{summary:?}{:?}", imported.ergs()).contains("SECRET"));
}

#[test]
fn each_file_opens_alone() {
    assert_eq!(ergs(&import(COUNTERS))[..2], ["other 6 Some(1250)", "dispatch 9 Some(2500)"]);
    let summary = import(EVENTS).summary();
    assert_eq!((summary.ergs, summary.gpu_time_ns, summary.frame_ms.max), (5, None, None));
}

#[test]
fn two_timers_are_not_mixed() {
    let imported = import("EID,Note,GPU Duration (ns),gpu__time_duration.sum\n1,slow,5,9\n2,,-,9\n");
    assert_eq!(
        (ergs(&imported), imported.notice("text")),
        (vec!["other 1 Some(5)".into(), "other 2 None".into()], Some(1))
    );
    assert_eq!(ergs(&import("EID,gpu__time_duration.sum\n1,9\n")), ["other 1 Some(9)"]);
}

#[test]
fn older_versions_are_read() {
    let imported = import("EID,GPU Duration,Read\n5,1.50 ms,64 bytes\n6,-,1 bytes\n");
    assert_eq!(
        (ergs(&imported), imported.counter("Read")),
        (vec!["other 5 Some(1500000)".into(), "other 6 None".into()], Some(64.0))
    );
    let imported = import(
        " EID | Event | Draw # | Duration (Microseconds)\n  | - Pass | 1 | 2.5\n4 |  \\- glDrawArrays(3) | 1 | 2.5\n",
    );
    assert_eq!(
        (ergs(&imported), imported.passes()),
        (vec!["draw glDrawArrays(3) Some(2500)".into()], vec!["Pass 1 2500".into()])
    );
}

#[test]
fn stalls_are_weighted_by_warp_cycles_without_their_subsets() {
    let stalls = ["selected", "long_scoreboard", "long_scoreboard_pipe_l1tex", "math_pipe_throttle"]
        .map(|reason| format!("smsp__warp_issue_stalled_{reason}_per_warp_active.avg.pct (%)"));
    // 300 and 100 warp-cycles.
    let rows = "1,5,30,10,80,80,4\n2,5,50,50,20,20,8\n";
    let imported =
        import(format!("EID,GPU Duration (ns),sm__inst_executed.sum,{}\n{rows}", stalls.join(",")));
    let names = ["selected", "long_scoreboard", "long_scoreboard_pipe_l1tex", "math_pipe_throttle"];
    assert_eq!(
        names.map(|name| imported.counter(&format!("stall_{name}"))),
        [Some(20.0), Some(65.0), None, Some(5.0)]
    );
    assert_eq!(counter_of(&imported, 1, "stall_long_scoreboard"), Some(20.0));
}

#[test]
fn damage_is_named() {
    let imported = import("EID,GPU Duration (ns),lts__t_sector_hit_rate.avg.pct (%)\n1,5,40\n2,5,9000\n");
    assert_eq!((imported.counter("l2_hit_rate"), imported.notice("twice")), (Some(40.0), Some(1)));
    assert_eq!(
        refusal("EID,GPU Duration\n1,2\n"),
        "0: line 2: the unit of \"GPU Duration\" is not given, or is no time"
    );
    assert_eq!(refusal("EID,GPU Duration (s)\n1,2\n1,3\n"), "0: line 3: EID 1 has a row already");
    assert!(both(EVENTS, "EID,GPU Duration (ms)\n100,1\n101,1\n").err().unwrap().contains("one capture"));
    let imported = import(&EVENTS[..EVENTS.len() - 20]);
    assert_eq!((imported.summary().ergs, imported.notice("cut_off")), (4, Some(1)));
}

proptest! {
    #![proptest_config(ergscope_harness::proptest_config(24))]

    #[test]
    fn each_action_keeps_its_own_values_in_any_order(rows in prop::collection::vec((0..50u32, 0..3u32, 0..999u32), 1..12)) {
        let mut rows = rows;
        let mut seen = std::collections::HashSet::new();
        rows.retain(|(eid, ..)| seen.insert(*eid));
        let text: String = rows.iter().map(|(eid, ns, count)| format!("{eid},{ns},{count}\n")).collect();
        let imported = import(format!("EID,GPU Duration (ns),Samples Passed\n{text}"));
        rows.sort_unstable();
        for (erg, (_, ns, count)) in (0..).zip(rows) {
            prop_assert_eq!(counter_of(&imported, erg, "Samples Passed"), (ns > 0).then_some(f64::from(count)));
        }
    }
}

#[test]
fn samples_have_their_expected_values() {
    let samples = ergscope_harness::need!(Samples::find());
    let counters = "renderdoc/counters.csv.gz";
    let events = "renderdoc/events.txt.gz";
    let expected = |key| samples.expected(counters, key).clone();
    assert_eq!(*samples.expected(events, "actions"), samples.import(&[events]).summary().ergs);
    for names in [&[counters][..], &[counters, events]] {
        let imported = samples.import(names);
        assert_eq!(expected("gpu_work_items"), imported.summary().ergs);
        assert_eq!(expected("gpu_work_ns"), imported.summary().gpu_time_ns.unwrap());
        let top = imported.ergs().into_iter().max_by_key(|erg| erg.duration_ns).unwrap();
        assert_eq!(expected("top_ns"), top.duration_ns.unwrap());
        assert_eq!(expected("top_name"), top.args.unwrap()["eid"].to_string());
        let sum = imported.counter("gpu__time_duration.sum").unwrap();
        assert!((sum - expected("gpu_time_duration_sum").as_f64().unwrap()).abs() < 2.0, "{sum}");
        let rows = imported.analysis.counters(&Selection::default()).unwrap().rows;
        assert_eq!(
            expected("stall_counters"),
            rows.iter().filter(|row| row.source.contains("stalled")).count()
        );
        // The duration and four pipeline statistics belong to the ergs.
        assert_eq!(expected("counters"), rows.len() + 5);
    }
}

#[test]
fn a_list_that_ends_with_an_empty_cell_needs_no_final_newline() {
    let list = format!("{EVENTS}999 | - vkEndCommandBuffer() |");
    assert_eq!(import(&list).summary(), import(list + "\n").summary());
}
