//! Nsight Compute's pages, alone and together.

use ergscope_api::Selection;
use ergscope_capture::schema;
use ergscope_formats::Options;
use ergscope_model::Statistic;
use proptest::prelude::*;

use crate::common::{Imported, Samples, import, import_all, refusal};

const FRONT: &str = "ID|Process ID|Process Name|Host Name|Kernel Name|Block Size|Grid Size|CC";
const LONG: &str = "Section Name|Metric Name|Metric Unit|Metric Value";

/// Quotes each cell between bars.
fn csv<T: AsRef<str>>(lines: impl IntoIterator<Item = T>) -> String {
    let quoted = |line: T| format!("\"{}\"\n", line.as_ref().replace('"', "\"\"").replace('|', "\",\""));
    lines.into_iter().map(quoted).collect()
}

fn front(id: usize, kernel: &str) -> String {
    format!("{id}|7|/SECRET/app|SECRET|{kernel}|(64, 1, 1)|(2, 3, 1)|8.0")
}

/// Each launch is a kernel and its rows of `section|name|unit|value`.
fn details(launches: &[(&str, &[&str])]) -> String {
    let rows = launches
        .iter()
        .enumerate()
        .flat_map(|(id, (kernel, rows))| rows.iter().map(move |row| format!("{}|{row}", front(id, kernel))));
    csv([format!("{FRONT}|{LONG}")].into_iter().chain(rows))
}

fn durations(imported: &Imported) -> Vec<Option<u64>> {
    imported.ergs().iter().map(|erg| erg.duration_ns).collect()
}

fn stalls(imported: &Imported) -> Vec<String> {
    let rows = imported.analysis.stall_rows(&Selection::default()).unwrap().0;
    rows.iter().map(|row| format!("{} {} {:.1}", row.name, row.reason, row.percent)).collect()
}

fn raw() -> String {
    csv([
        format!(
            "{FRONT}|gpu__time_duration.sum|dram__bytes.sum|device__attribute_display_name|device__attribute_uuid"
        ),
        "||||||||us|Mbyte||".to_owned(),
        format!("{}|1.500000|2.000000|Card|SECRET", front(0, "a")),
        format!("{}|2.500000|0.500000|Card|SECRET", front(1, "a")),
    ])
}

fn source() -> String {
    let block = |loads: u32| {
        csv([
            "Kernel Name|a|".to_owned(),
            "Address|Source|# Samples|stall_long_sb|stall_math|stall_long_sb (Not Issued)".to_owned(),
            "0x7f00|   LDG.E R2, [R2.64]|10|0|10|0".to_owned(),
            format!("0x7f10|   EXIT|{loads}|{loads}|0|{loads}"),
        ])
    };
    [block(30), block(30), block(50), block(50)].concat()
}

#[test]
fn details_are_read_by_label_in_any_scale() {
    let first = [
        "S|Duration|usecond|1.50",
        "S|Memory Throughput|%|10",
        "M|Memory Throughput|Gbyte/second|2",
        "S|SM Frequency|cycle/nsecond|1.25",
        "L|Registers Per Thread|register/thread|64",
        "L|Policy||Spread",
        "S|||",
    ];
    let second = ["S|Duration|ns|4,500", "S|Memory Throughput|%|50", "M|L2 Hit Rate|%|(!) n/a"];
    let text = details(&[("f<1, 2>(int)", &first), ("g", &second)])
        .replace("\"1\",\"7\"", "step, done\n\"1\",\"7\"");
    let imported = import(format!("==PROF== Connected (/SECRET/app)\nhello\n{text}"));
    assert_eq!(durations(&imported), [Some(1500), Some(4500)]);
    assert_eq!(imported.ergs()[0].statistics[&Statistic::ComputeInvocations], 384);
    let names = ["Memory Throughput", "M: Memory Throughput", "sm_clock", "l2_hit_rate"];
    assert_eq!(names.map(|name| imported.counter(name)), [Some(40.0), Some(2e9), Some(1250.0), None]);
    let shaders = imported.analysis.shaders(&Selection::default()).unwrap();
    let resources = shaders.iter().find(|shader| shader.name == "f<1, 2>(int)").unwrap().figures.resources;
    assert_eq!((resources.registers, resources.occupancy_percent), (Some(64), Some(50.0)));
    assert_eq!(["rules", "text", "no launch"].map(|part| imported.notice(part)), [Some(1), Some(1), Some(3)]);
}

#[test]
fn the_compute_capability_does_not_decide_the_decimal_mark() {
    let imported = import(details(&[(
        "a",
        &["S|Duration|ns|292.928", "S|Grid Size||4.096", "S|DRAM Throughput|%|52,25"],
    )]));
    assert_eq!(durations(&imported), [Some(292_928)]);
    assert_eq!(
        (imported.counter("Grid Size"), imported.counter("dram_throughput")),
        (Some(4096.0), Some(52.25))
    );
}

#[test]
fn stalls_are_shares_of_the_warp_cycles_of_all_launches() {
    let launch =
        |stall, issued| ["S|Duration|ns|100", "W|Warp Cycles Per Issued Instruction|cycle|10", stall, issued];
    let first = launch("W|Stall Long Scoreboard|inst|8", "I|Issued Instructions|inst|300");
    let second = launch("W|Stall Long Scoreboard|inst|4", "I|Issued Instructions|inst|100");
    assert_eq!(
        stalls(&import(details(&[("a", &first), ("a", &second)]))),
        ["a long_scoreboard 70.0", "a unexplained 30.0"]
    );

    let imported = import(details(&[("a", &["S|Duration|ns|100", "W|Stall Barrier|inst|8"])]));
    assert_eq!((stalls(&imported).len(), imported.notice("neither all reasons")), (0, Some(1)));
}

#[test]
fn pages_of_one_run_describe_each_launch_once() {
    let details =
        details(&[("a", &["S|Duration|us|1.50", "S|L2 Hit Rate|%|25"]), ("a", &["S|Duration|us|2.50"])]);
    let imported =
        import_all(&[source().as_bytes(), details.as_bytes(), raw().as_bytes()], &Options::default())
            .unwrap();
    assert_eq!(durations(&imported), [Some(1500), Some(2500)]);
    assert_eq!(
        (imported.counter("dram__bytes.sum"), imported.counter("l2_hit_rate")),
        (Some(2.5e6), Some(25.0))
    );
    assert_eq!(stalls(&imported), ["a long_scoreboard 80.0", "a math_pipe_throttle 20.0"]);
    let first = Selection::only(ergscope_api::Term::erg(0));
    assert_eq!(imported.analysis.stall_rows(&first).unwrap().0[0].percent, 75.0);

    let shader = imported.analysis.shaders(&Selection::default()).unwrap()[0].id;
    let heat = imported.analysis.heat(&Selection::default(), shader).unwrap();
    assert_eq!(
        heat.disassembly.iter().map(|row| (row.line, row.percent)).collect::<Vec<_>>(),
        [(1, 20.0), (2, 80.0)]
    );
    let about = imported.summary().about;
    let capture = imported.analysis.capture();
    assert_eq!((about.program.as_str(), about.devices[0].name.as_str()), ("app", "Card"));
    let all = format!(
        "{:?}{:?}{:?}",
        imported.summary(),
        imported.ergs(),
        capture.read_all::<schema::Counter>().unwrap()
    );
    assert!(!all.contains("SECRET") && !all.contains("device__"));

    let other = raw().replace("\"a\"", "\"b\"");
    let error = import_all(&[details.as_bytes(), other.as_bytes()], &Options::default()).err().unwrap();
    assert_eq!(error, "0: line 2: launch 0 is \"b\" in another file; import different runs apart");
}

#[test]
fn a_source_page_alone_has_launches_without_times() {
    let source = source();
    assert_eq!(durations(&import(&source)), [None, None]);
    assert_eq!(durations(&import(&source[..source.len() - 9])), [None, None]);
    let header = "Line No|Source|Address|Source|# Samples|stall_wait";
    let imported = import(csv([
        "File Path|/SECRET/k.cu",
        "Function Name|k",
        header,
        "7|x = y;|-|-|4|3",
        "||0x10|MOV R1, R2|4|3",
        "||...|...|-|-",
        "File Path|/SECRET/k.h",
        "Function Name|k",
        header,
        "2|z();|-|-|4|3",
        "||0x10|MOV R1, R2|4|3",
        "||0x20|EXIT|0|0",
    ]));
    assert_eq!(
        (imported.ergs().len(), stalls(&imported)),
        (1, vec!["k wait 75.0".into(), "k unexplained 25.0".into()])
    );
    let code = imported.analysis.capture().read_all::<schema::ShaderCode>().unwrap().remove(0).code;
    let listing = ergscope_capture::Listing::parse(&code).unwrap();
    let lines: Vec<_> =
        listing.instructions.iter().map(|instruction| (instruction.offset, instruction.line)).collect();
    assert_eq!((lines, listing.files[1].name.as_str()), (vec![(0, Some((0, 7))), (16, Some((1, 2)))], "k.h"));
}

#[test]
fn a_summary_has_the_right_totals() {
    let imported = import(csv([
        "Process ID|Kernel Name|Invocations|Metric Name|Metric Unit|Minimum|Maximum|Average",
        "1|a|4|gpu__time_duration.sum|nsecond|9.00|12.00|10.25",
        "1|a|4|dram__bytes.sum|Kbyte|1.00|3.00|2.00",
    ]));
    assert_eq!(durations(&imported), [10, 11, 10, 10].map(Some));
    assert_eq!((imported.counter("dram__bytes.sum"), imported.notice("only means")), (Some(8000.0), Some(1)));
}

#[test]
fn nvtx_ranges_are_passes() {
    let range = |name| format!("  \"<default domain>:{name}:none:none:none:none:none:none\"");
    let imported = import(csv([
        "ID|thread Domain:Push/Pop_Range:PL_Type|Kernel Name|gpu__time_duration.sum".to_owned(),
        "|||ns".to_owned(),
        format!("0|55{}{}|a|10", range("step"), range("aten::mm")),
        format!("1|55{}|a|20", range("step")),
    ]));
    assert_eq!(imported.passes(), ["step 2 30", "step/aten::mm 1 10"]);
}

#[test]
fn damage_is_named() {
    let imported = import(details(&[("a", &["S|DRAM Throughput|%|5"])]));
    assert_eq!(imported.ergs()[0].args.as_ref().unwrap()["metrics"]["dram_throughput (%)"], 5.0);
    let raw = raw();
    let imported = import(&raw[..raw.len() - 30]);
    assert_eq!((durations(&imported), imported.notice("cut_off")), (vec![Some(1500)], Some(1)));
    assert_eq!(
        refusal(details(&[("a", &["S|Duration|ns|soon"])])),
        "0: line 2: \"Metric Value\" is \"soon\", not a number"
    );
    let rows = [0, 1, 0].map(|id| format!("{}|S|Duration|ns|1", front(id, "a")));
    let mixed = csv([format!("{FRONT}|{LONG}")].into_iter().chain(rows));
    assert_eq!(refusal(mixed), "0: line 4: the rows of launch 0 are apart; sort them by ID");
}

proptest! {
    #![proptest_config(ergscope_harness::proptest_config(24))]

    #[test]
    fn a_stall_is_summed_cycles_over_summed_cycles(launches in prop::collection::vec((1..9999u32, 0..100u32, 1..9999u32), 1..8)) {
        let header = format!("{FRONT}|gpu__time_duration.sum|smsp__warp_issue_stalled_wait_per_warp_active.pct|smsp__warps_active.sum");
        let rows = launches.iter().enumerate().map(|(id, (ns, percent, cycles))| format!("{}|{ns}|{percent}|{cycles}", front(id, "a")));
        let imported = import(csv([header, "||||||||ns|%|warp".to_owned()].into_iter().chain(rows)));
        let (stalled, active) = launches.iter().fold((0, 0), |sums, (_, percent, cycles)| (sums.0 + percent * cycles, sums.1 + cycles));
        prop_assert!((imported.counter("stall_wait").unwrap() - f64::from(stalled) / f64::from(active)).abs() < 1e-4);
    }
}

#[test]
fn samples_have_their_expected_values() {
    let samples = ergscope_harness::need!(Samples::find());
    for name in ["nsight-compute/saxpy.csv", "nsight-compute/gemm_tiled.csv"] {
        let imported = samples.import(&[name]);
        let expected = |key| samples.expected(name, key).clone();
        assert_eq!(expected("gpu_work_items"), imported.summary().ergs);
        assert_eq!(expected("gpu_work_ns"), imported.summary().gpu_time_ns.unwrap());
        assert_eq!(expected("top_name"), imported.ergs()[0].name);
        assert_eq!(expected("top_ns"), imported.ergs()[0].duration_ns.unwrap());
        assert_eq!(
            expected("metrics"),
            imported.analysis.counters(&Selection::default()).unwrap().rows.len()
        );
    }

    let name = "nsight-compute/per-kernel-summary-timing.csv";
    let imported = samples.import(&[name]);
    assert_eq!(*samples.expected(name, "launches"), imported.summary().ergs);
    assert_eq!(*samples.expected(name, "kernels"), imported.summary().shaders);
    let first_ns: u64 = durations(&imported).iter().take(100).flatten().sum();
    assert_eq!(*samples.expected(name, "first_row_average"), first_ns as f64 / 100.0);

    let pages = ["raw-page.csv.gz", "details-stalls.csv", "source-page.csv.gz"]
        .map(|page| format!("nsight-compute/h200-{page}"));
    let [raw, details, source] = pages.each_ref().map(String::as_str);
    assert!(samples.import(&[raw]).counter("smsp__thread_inst_executed_per_inst_executed.ratio").is_some());
    for (names, tolerance) in
        [(&[raw][..], 0.05), (&[details], 0.5), (&[source], 2.0), (&[raw, details, source], 2.0)]
    {
        let imported = samples.import(names);
        assert_eq!(*samples.expected(raw, "gpu_work_items"), imported.summary().ergs);
        let rows = imported.analysis.stall_rows(&Selection::default()).unwrap().0;
        for (kernel, top) in samples.expected(raw, "top_stall").as_object().unwrap() {
            let row = rows.iter().find(|row| row.name == *kernel).unwrap();
            assert_eq!(top[0], row.reason);
            assert!((row.percent - top[1].as_f64().unwrap()).abs() <= tolerance, "{names:?} {row:?}");
        }
    }
}

#[test]
fn a_stream_that_a_data_frame_saved_with_decimals_keeps_its_number() {
    let row = format!("{}|7.0|GPU Speed Of Light Throughput|Duration|ns|500", front(0, "saxpy"));
    let imported = import(csv([format!("{FRONT}|Stream|{LONG}"), row]));
    assert_eq!(imported.ergs()[0].args.as_ref().unwrap()["stream"], 7);
}
