//! `ergscope diff` and `ergscope baseline`. The fixture is a real run of the demo scene on an H200.

#![cfg(test)]

mod common;

use std::fs;

use common::{Bench, CAPTURE, ERGSCOPE, number, repository, succeeded, text};
use serde_json::{Value, json};

const WATER: &str = "Transparent/Render pass 1/Water";

fn fixture() -> Value {
    serde_json::from_slice(&fs::read(repository("tests/fixtures/baseline-1.json")).unwrap()).unwrap()
}

fn water(baseline: &mut Value) -> &mut Value {
    let passes = baseline["profiles"][0]["passes"].as_array_mut().unwrap();
    passes.iter_mut().find(|pass| pass["path"] == WATER).unwrap()
}

/// The fixture, with a generated time for the water.
fn with_water(us: u64) -> Value {
    let mut baseline = fixture();
    water(&mut baseline)["gpu_time"] =
        json!({ "median_ns": us * 1000, "low_ns": us * 999, "high_ns": us * 1001 });
    baseline
}

fn bench() -> Bench {
    let bench = Bench::new();
    for (name, us) in [("base.json", 500), ("slow.json", 550)] {
        save(&bench, name, &with_water(us));
    }
    bench
}

fn save(bench: &Bench, name: &str, baseline: &Value) {
    fs::write(bench.path(name), baseline.to_string()).unwrap();
}

/// The exit code, stdout and stderr.
fn run(bench: &Bench, args: &str) -> (i32, String, String) {
    let output = bench.run(ERGSCOPE, &args.split(' ').collect::<Vec<_>>());
    (output.status.code().unwrap(), text(&output.stdout), text(&output.stderr))
}

fn diff(bench: &Bench, args: &str) -> Value {
    serde_json::from_str(&run(bench, &format!("diff --format json {args}")).1).unwrap()
}

#[test]
fn only_a_gate_that_was_asked_for_fails() {
    let bench = bench();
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
    for (args, code, words) in cases {
        let (exit, out, errors) = run(&bench, &format!("diff {args}"));
        assert!(exit == code && out.contains(words), "{args}: {exit}\n{out}{errors}");
    }
    let none_left = bench.run(ERGSCOPE, &["diff", "base.json", "slow.json", "--budget", "(in no pass)=1ms"]);
    assert!(text(&succeeded(none_left).stdout).contains("(in no pass) takes 0 ns"));
}

#[test]
fn a_side_may_be_files_a_folder_or_one_baseline_of_them() {
    let bench = bench();
    fs::create_dir(bench.path("runs")).unwrap();
    for (name, us) in [("a", 499), ("b", 500), ("c", 502), ("copy-of-c", 502)] {
        save(&bench, &format!("runs/{name}.json"), &with_water(us));
    }
    assert!(run(&bench, "baseline runs -o all.json").2.contains("counts once"));
    let expected = diff(&bench, "runs slow.json");
    assert_eq!((expected["base"].as_array().unwrap().len(), &expected["blamed_pass"]), (3, &json!(WATER)));
    assert_eq!(diff(&bench, "all.json slow.json"), expected);
    assert_eq!(diff(&bench, "--base runs/a.json runs/b.json --base runs/c.json --new slow.json"), expected);
}

#[test]
fn a_baseline_stands_in_for_its_capture() {
    let bench = Bench::new();
    fs::copy(repository("tests/fixtures/format-1.ergs"), bench.path(CAPTURE)).unwrap();
    succeeded(bench.run(ERGSCOPE, &["baseline", CAPTURE, "-o", "base.json"]));
    let comparison = diff(&bench, "base.json capture.ergs");
    assert_eq!(comparison, diff(&bench, "capture.ergs capture.ergs"));
    // Of its three frames, the first is warm-up.
    for (pass, row) in comparison["passes"].as_array().unwrap().iter().zip(bench.rows("passes --frames 1.."))
    {
        assert_eq!(pass["name"], row["path"]);
        assert_eq!(number(&pass["new"]["median_ns"]), number(&row["gpu_time_ns"]).div_ceil(2), "{row}");
    }
    assert_eq!(comparison["passes"].as_array().unwrap().len(), 35);
}

#[test]
fn bad_input_is_an_error_that_says_why() {
    let bench = bench();
    let mut untimed = fixture();
    water(&mut untimed)["gpu_time"] = Value::Null;
    let mut absurd = fixture();
    water(&mut absurd)["gpu_time"]["median_ns"] = 1.into();
    save(&bench, "untimed.json", &untimed);
    save(&bench, "absurd.json", &absurd);
    save(&bench, "newer.json", &json!({ "ergscope_baseline": 2, "profiles": "of another shape" }));
    save(&bench, "none.json", &json!({ "ergscope_baseline": 1, "profiles": [] }));
    save(&bench, "other.json", &json!({ "name": "a package" }));
    fs::write(bench.path("cut.json"), &fixture().to_string()[..500]).unwrap();
    fs::create_dir(bench.path("empty")).unwrap();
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
        let (exit, out, errors) = run(&bench, args);
        assert!(exit == 2 && out.is_empty() && errors.contains(words), "{args}: {exit}\n{out}{errors}");
    }
    let ambiguous = bench.run(ERGSCOPE, &["diff", "base.json", "slow.json", "--budget", "Render pass 1=1ms"]);
    assert!(text(&ambiguous.stderr).contains("give the whole path"));
}

#[test]
fn names_stay_text() {
    let bench = Bench::new();
    for (file, us) in [("base.json", 500), ("slow.json", 550)] {
        let mut baseline = with_water(us);
        water(&mut baseline)["path"] = "<b>`|\u{1b}[2J\n# @all".into();
        baseline["profiles"][0]["about"]["devices"][0]["name"] = format!("<i>@all\n{file}").into();
        save(&bench, file, &baseline);
    }
    let table = run(&bench, "diff base.json slow.json").1;
    assert!(
        table.contains(r"Regression: <b>`|\u{1b}[2J\n# @all went") && !table.contains('\u{1b}'),
        "{table}"
    );
    let markdown = run(&bench, "diff base.json slow.json --format markdown").1;
    assert!(markdown.starts_with("### Ergscope: regression\n\n<code>&#60;b&#62;&#96;&#124;"), "{markdown}");
    assert!(["<b>", "<i>", "@all", "\u{1b}"].iter().all(|raw| !markdown.contains(raw)), "{markdown}");
    assert!(markdown.lines().filter(|line| line.starts_with('|')).all(|row| row.matches('|').count() == 7));
}

#[test]
fn the_slow_water_is_the_same_shader_with_other_code() {
    let bench = need!(Bench::lavapipe());
    bench.workload("isolated", "demo --frames 2 --size 64 --image base.ppm");
    succeeded(bench.run(ERGSCOPE, &["baseline", CAPTURE, "-o", "base.json"]));
    bench.workload("isolated", "demo --frames 2 --size 64 --image slow.ppm --slow-water 3");
    let comparison = diff(&bench, "base.json capture.ergs");
    let edited =
        comparison["shaders"].as_array().unwrap().iter().filter(|shader| shader["presence"] != "same");
    let edited: Vec<_> =
        edited.map(|shader| json!([shader["name"], shader["presence"], shader["passes"]])).collect();
    assert_eq!(edited, [json!(["water.frag", "changed", [WATER]])]);
    assert!(fs::read(bench.path("base.ppm")).unwrap() == fs::read(bench.path("slow.ppm")).unwrap());
}
