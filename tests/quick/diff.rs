//! `ergscope diff` and `ergscope baseline`. The fixture is a real run of the demo scene on an H200.

use std::fs;

use ergscope_harness::*;
use serde_json::{Value, json};

const WATER: &str = "Transparent/Render pass 1/Water";

fn stored_baseline() -> Value {
    serde_json::from_slice(&fs::read(fixture("baseline-1.json")).unwrap()).unwrap()
}

fn water(baseline: &mut Value) -> &mut Value {
    let passes = baseline["profiles"][0]["passes"].as_array_mut().unwrap();
    passes.iter_mut().find(|pass| pass["path"] == WATER).unwrap()
}

/// The stored baseline, with a generated time for the water.
fn with_water(us: u64) -> Value {
    let mut baseline = stored_baseline();
    water(&mut baseline)["gpu_time"] =
        json!({ "median_ns": us * 1000, "low_ns": us * 999, "high_ns": us * 1001 });
    baseline
}

/// A sandbox with `base.json`, and `slow.json` whose water takes 10% longer.
fn with_baselines() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, us) in [("base.json", 500), ("slow.json", 550)] {
        save(&sandbox, name, &with_water(us));
    }
    sandbox
}

fn save(sandbox: &Sandbox, name: &str, baseline: &Value) {
    sandbox.write(name, baseline.to_string());
}

struct Finished {
    code: i32,
    stdout: String,
    stderr: String,
}

fn run(sandbox: &Sandbox, args: &str) -> Finished {
    let output = sandbox.ergscope(args);
    Finished {
        code: output.status.code().unwrap(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

fn diff(sandbox: &Sandbox, args: &str) -> Value {
    serde_json::from_str(&run(sandbox, &format!("diff --format json {args}")).stdout).unwrap()
}

#[test]
fn only_a_gate_that_was_asked_for_fails() {
    let sandbox = with_baselines();
    let cases = [
        (
            "base.json slow.json",
            0,
            "Regression: Transparent/Render pass 1/Water went from 500.0 µs to 550.0 µs (+10.0%).",
        ),
        ("base.json slow.json --fail-over 5%", 1, "Regression:"),
        ("base.json slow.json --fail-over 15", 0, "Unchanged:"),
        ("slow.json base.json --fail-over 5%", 0, "Improvement:"),
        ("base.json base.json --fail-over 1%", 0, "Inconclusive:"),
        ("base.json slow.json --budget Water=0.55ms", 0, "Within budget:"),
        ("slow.json slow.json --budget Water=549us", 1, "Water takes 550.0 µs of 549.0 µs."),
    ];
    for (args, expected_code, words) in cases {
        let Finished { code, stdout, stderr } = run(&sandbox, &format!("diff {args}"));
        assert!(code == expected_code && stdout.contains(words), "{args}: {code}\n{stdout}{stderr}");
    }
    let none_left =
        sandbox.run(ERGSCOPE, &["diff", "base.json", "slow.json", "--budget", "(in no pass)=1ms"]);
    assert!(text(&succeeded(none_left).stdout).contains("(in no pass) takes 0 ns"));
}

#[test]
fn a_side_may_be_files_a_folder_or_one_baseline_of_them() {
    let sandbox = with_baselines();
    fs::create_dir(sandbox.path("runs")).unwrap();
    for (name, us) in [("a", 499), ("b", 500), ("c", 502), ("copy-of-c", 502)] {
        save(&sandbox, &format!("runs/{name}.json"), &with_water(us));
    }
    assert!(run(&sandbox, "baseline runs -o all.json").stderr.contains("counts once"));
    let expected = diff(&sandbox, "runs slow.json");
    assert_eq!((expected["base"].as_array().unwrap().len(), &expected["blamed_pass"]), (3, &json!(WATER)));
    assert_eq!(diff(&sandbox, "all.json slow.json"), expected);
    assert_eq!(diff(&sandbox, "--base runs/a.json runs/b.json --base runs/c.json --new slow.json"), expected);
}

#[test]
fn a_baseline_stands_in_for_its_capture() {
    let sandbox = Sandbox::new();
    sandbox.copy_fixture("format-1.ergs", CAPTURE);
    succeeded(sandbox.ergscope(&format!("baseline {CAPTURE} -o base.json")));
    let comparison = diff(&sandbox, "base.json capture.ergs");
    assert_eq!(comparison, diff(&sandbox, "capture.ergs capture.ergs"));
    // Of its three frames, the first is warm-up.
    for (pass, row) in
        comparison["passes"].as_array().unwrap().iter().zip(sandbox.rows("passes --frames 1.."))
    {
        assert_eq!(pass["name"], row["path"]);
        assert_eq!(number(&pass["new"]["median_ns"]), number(&row["gpu_time_ns"]).div_ceil(2), "{row}");
    }
    assert_eq!(comparison["passes"].as_array().unwrap().len(), 35);
}

#[test]
fn bad_input_is_an_error_that_says_why() {
    let sandbox = with_baselines();
    let mut untimed = stored_baseline();
    water(&mut untimed)["gpu_time"] = Value::Null;
    let mut absurd = stored_baseline();
    water(&mut absurd)["gpu_time"]["median_ns"] = 1.into();
    save(&sandbox, "untimed.json", &untimed);
    save(&sandbox, "absurd.json", &absurd);
    save(&sandbox, "newer.json", &json!({ "ergscope_baseline": 2, "profiles": "of another shape" }));
    save(&sandbox, "none.json", &json!({ "ergscope_baseline": 1, "profiles": [] }));
    save(&sandbox, "other.json", &json!({ "name": "a package" }));
    sandbox.write("cut.json", &stored_baseline().to_string()[..500]);
    fs::create_dir(sandbox.path("empty")).unwrap();
    let cases = [
        ("diff newer.json base.json", "newer.json: this baseline has version 2"),
        ("diff none.json base.json", "holds no capture"),
        ("diff other.json base.json", "other.json: this is not an Ergscope capture"),
        ("diff cut.json base.json", "cut.json: it is not valid JSON"),
        ("diff absurd.json base.json", "outside its interval"),
        ("diff empty base.json", "holds no .ergs or .json file"),
        ("diff base.json missing.ergs", "missing.ergs"),
        ("diff base.json", "<NEW>"),
        ("diff --base base.json", "--new"),
        ("diff base.json slow.json --fail-over NaN", "not a percentage"),
        ("diff base.json slow.json --budget Water=1.5", "such as 'Shadows=1.5ms'"),
        ("diff base.json slow.json --budget Lava=1ms", "has no pass \"Lava\""),
        ("diff base.json untimed.json --budget Water=1ms", "has no time"),
        ("baseline base.json -o capture.ergs", "must end in .json"),
        ("baseline base.json -o nowhere/out.json", "nowhere/out.json: No such file"),
    ];
    for (args, words) in cases {
        let Finished { code, stdout, stderr } = run(&sandbox, args);
        assert!(code == 2 && stdout.is_empty() && stderr.contains(words), "{args}: {code}\n{stdout}{stderr}");
    }
    let ambiguous =
        sandbox.run(ERGSCOPE, &["diff", "base.json", "slow.json", "--budget", "Render pass 1=1ms"]);
    assert!(text(&ambiguous.stderr).contains("give the whole path"));
}

#[test]
fn names_stay_text() {
    let sandbox = Sandbox::new();
    for (file, us) in [("base.json", 500), ("slow.json", 550)] {
        let mut baseline = with_water(us);
        water(&mut baseline)["path"] = "<b>`|\u{1b}[2J\n# @all".into();
        baseline["profiles"][0]["about"]["devices"][0]["name"] = format!("<i>@all\n{file}").into();
        save(&sandbox, file, &baseline);
    }
    let table = run(&sandbox, "diff base.json slow.json").stdout;
    assert!(
        table.contains(r"Regression: <b>`|\u{1b}[2J\n# @all went") && !table.contains('\u{1b}'),
        "{table}"
    );
    let markdown = run(&sandbox, "diff base.json slow.json --format markdown").stdout;
    assert!(markdown.starts_with("### Ergscope: regression\n\n<code>&#60;b&#62;&#96;&#124;"), "{markdown}");
    assert!(["<b>", "<i>", "@all", "\u{1b}"].iter().all(|raw| !markdown.contains(raw)), "{markdown}");
    assert!(markdown.lines().filter(|line| line.starts_with('|')).all(|row| row.matches('|').count() == 7));
}

#[test]
fn a_kernel_has_not_changed_just_because_one_side_is_imported() {
    let trace = need!(samples()).join("chrome-trace/kineto-2026-h200-gpt2-stacks.json.gz");
    let sandbox = Sandbox::with_capture("h200/gpt2.ergs");
    succeeded(sandbox.ergscope_command("import -o base.ergs").arg(trace).output().unwrap());
    let comparison = diff(&sandbox, &format!("base.ergs {CAPTURE}"));
    let shaders = comparison["shaders"].as_array().unwrap();
    let count = |presence| shaders.iter().filter(|row| row["presence"] == presence).count();
    assert!(count("same") > 10 && count("changed") == 0, "{shaders:?}");
}

#[test]
fn operators_and_modules_are_listed_where_both_sides_have_them() {
    let trace = need!(samples()).join("chrome-trace/kineto-2026-h200-gpt2-stacks.json.gz");
    let sandbox = Sandbox::new();
    succeeded(sandbox.ergscope_command("import -o new.ergs").arg(trace).output().unwrap());
    succeeded(sandbox.ergscope("baseline new.ergs -o base.json"));

    // The trace has two steps after its warm-up, so the median of a step is half of their sum.
    let report =
        "report new.ergs --table ergs --group-by operator --frames 1..3 --sort gpu_time_ns --format json";
    let groups: Value = serde_json::from_str(&run(&sandbox, report).stdout).unwrap();
    let comparison = diff(&sandbox, "base.json new.ergs");
    let operators = comparison["operators"].as_array().unwrap();
    let costliest = operators.iter().find(|row| row["name"] == groups[0]["operator"]).unwrap();
    for side in ["base", "new"] {
        assert!((2 * number(&costliest[side]["median_ns"])).abs_diff(number(&groups[0]["gpu_time_ns"])) <= 1);
    }
    for format in ["table", "markdown"] {
        let output = run(&sandbox, &format!("diff base.json new.ergs --format {format}")).stdout;
        for words in
            ["Per step", "Operator (GPU time per step)", "aten::mm", "Module (GPU time per step)", "Linear_0"]
        {
            assert!(output.contains(words), "{words} is not in {output}");
        }
    }

    // A baseline from before profiles had callers lacks both fields.
    let mut baseline: Value = serde_json::from_slice(&fs::read(sandbox.path("base.json")).unwrap()).unwrap();
    for field in ["operators", "modules"] {
        baseline["profiles"][0].as_object_mut().unwrap().remove(field).unwrap();
    }
    save(&sandbox, "old.json", &baseline);
    let mut expected = comparison;
    expected["operators"] = json!([]);
    expected["modules"] = json!([]);
    assert_eq!(diff(&sandbox, "old.json new.ergs"), expected);
}
