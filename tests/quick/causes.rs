//! Operators, idle time, memory, ranks and findings of real traces, whose right values were worked out without Ergscope.

use ergscope_harness::*;
use serde_json::{Value, json};

fn imported(sample: &str) -> Result<Sandbox, String> {
    let sandbox = Sandbox::new();
    let mut import = sandbox.ergscope_command(&format!("import -o {CAPTURE}"));
    succeeded(import.arg(samples()?.join(sample)).output().unwrap());
    Ok(sandbox)
}

fn sum(rows: &[Value], field: &str) -> u64 {
    rows.iter().map(|row| number(&row[field])).sum()
}

#[test]
fn a_trace_of_gpt2_has_its_operators_its_peak_and_its_misaligned_vocabulary() {
    let sandbox = need!(imported("chrome-trace/kineto-2026-h200-gpt2-stacks.json.gz"));
    let operators = sandbox.rows("ergs --group-by operator");
    let figures = |row: &Value| json!([row["operator"], row["ergs"], row["gpu_time_ns"]]);
    assert_eq!(figures(&operators[0]), json!(["aten::mm", 120, 25_933_951]));
    assert_eq!(figures(&operators[1]), json!(["aten::copy_", 387, 6_369_566]));
    let products = sandbox.rows(&format!("ergs --select {}", string(&operators[0]["term"])));
    assert_eq!((products.len(), sum(&products, "gpu_time_ns")), (120, 25_933_951));
    assert_eq!(sum(&sandbox.rows("callers"), "self_gpu_time_ns"), 52_619_503);
    for keys in ["shader,pass", "kind,queue,process,frame", "module,shapes,caller"] {
        assert_eq!(
            sum(&sandbox.rows(&format!("ergs --group-by {keys}")), "gpu_time_ns"),
            52_619_503,
            "{keys}"
        );
    }

    let summary = sandbox.summary();
    assert_eq!(summary["peak_memory_bytes"], 4_644_342_272u64);
    let owned_bytes = sum(&sandbox.rows("resources"), "bytes");
    assert!((1..=4_644_342_272).contains(&owned_bytes));
    assert_eq!(sum(&sandbox.rows("resources --group-by module"), "bytes"), owned_bytes);

    let ergs = sandbox.rows("ergs");
    let start_ns = ergs.iter().map(|erg| number(&erg["start_ns"])).min().unwrap();
    let end_ns = ergs.iter().map(|erg| number(&erg["start_ns"]) + number(&erg["duration_ns"])).max().unwrap();
    assert_eq!(sum(&sandbox.rows("idle"), "time_ns"), end_ns - start_ns - number(&summary["busy_ns"]));

    let first = &sandbox.rows("findings")[0];
    assert_eq!((&first["kind"], &first["caller"]["file"]), (&json!("misaligned_matrix"), &json!("misc.py")));
    assert!(string(&first["advice"]).contains("50,257 to 50,304"), "{first}");
}

/// The expected values are those of HolisticTraceAnalysis 0.5.0, with the last step.
#[test]
fn two_ranks_have_the_times_that_another_tool_gives() {
    let sandbox = need!(imported("ranks"));
    let figures = |row: &Value| {
        let overlap_percent =
            100.0 * number(&row["overlap_ns"]) as f64 / number(&row["communication_ns"]) as f64;
        json!([row["rank"], row["ergs"], row["compute_ns"], row["idle_ns"], format!("{overlap_percent:.2}")])
    };
    assert_eq!(
        sandbox.rows("processes").iter().map(figures).collect::<Vec<_>>(),
        [
            json!([0, 1204, 210_320_000, 675_191_000, "14.95"]),
            json!([1, 1154, 271_973_000, 651_136_000, "19.93"])
        ]
    );
    assert_eq!(sum(&sandbox.rows("idle --select proc1"), "time_ns"), 651_136_000);
}

#[test]
fn a_capture_without_callers_has_empty_tables_and_no_invented_values() {
    let sandbox = Sandbox::with_capture("release-0.1/vulkan.ergs");
    assert!(sandbox.rows("callers").is_empty() && sandbox.rows("resources").is_empty());
    let summary = sandbox.summary();
    assert!(summary["peak_memory_bytes"].is_null() && summary["processes"].is_null());
    let groups = sandbox.rows("ergs --group-by operator");
    assert_eq!(
        (groups.len(), &groups[0]["operator"], &groups[0]["ergs"]),
        (1, &Value::Null, &summary["ergs"])
    );
    let refusal = sandbox.ergscope(&format!("report {CAPTURE} --table frames --group-by kind"));
    assert!(text(&refusal.stderr).contains("only the tables ergs and resources can be grouped"));
}

#[test]
fn a_recorded_gpt2_is_told_to_pad_its_vocabulary_and_a_padded_one_is_not() {
    let sandbox = Sandbox::with_capture("h200/gpt2.ergs");
    let summary = sandbox.summary();
    assert!(summary["frames"] == 30 && summary["frames_from"] == "pattern", "{summary}");
    // This is what torch.cuda.max_memory_allocated() gave in that run.
    assert_eq!(summary["peak_memory_bytes"], 4_650_869_248u64);
    let first = &sandbox.rows("findings")[0];
    assert!(first["kind"] == "misaligned_matrix" && first["caller"]["line"] == 41, "{first}");
    assert!(string(&first["advice"]).contains("50,257 to 50,304"), "{first}");

    // The same steps of the padded run show what the fix really saved.
    let padded = Sandbox::with_capture("h200/gpt2-padded.ergs");
    let gpu_time_ns = |sandbox: &Sandbox| sum(&sandbox.rows("frames --frames 6.."), "gpu_time_ns");
    let saved_ns = gpu_time_ns(&sandbox) - gpu_time_ns(&padded);
    assert!(
        number(&first["saving_ns"]).abs_diff(saved_ns) < saved_ns / 10,
        "{first}, and {saved_ns} were saved"
    );

    let findings = padded.rows("findings");
    assert!(findings.iter().all(|finding| finding["kind"] != "misaligned_matrix"), "{findings:?}");
}
