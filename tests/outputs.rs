//! What `-o` may replace, for every command that writes a file.

#![cfg(test)]

mod common;

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::Output;

use common::*;
use ergscope_capture::Writer;
use ergscope_model::About;

const TRACE: &str =
    r#"{"traceEvents":[{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":1,"dur":5}]}"#;
/// Each of these takes the output's name as its last word. A baseline's name must end in `.json`, and the others may.
const WRITERS: [&str; 3] = ["import trace.json -o", "export a.ergs --to chrome -o", "baseline a.ergs -o"];

fn with_inputs(bench: Bench) -> Bench {
    fs::copy(repository("tests/fixtures/format-1.ergs"), bench.path("a.ergs")).unwrap();
    fs::write(bench.path("trace.json"), TRACE).unwrap();
    bench
}

fn ergscope(bench: &Bench, line: &str) -> Output {
    bench.run(ERGSCOPE, &line.split(' ').collect::<Vec<_>>())
}

/// The content of each regular file, but for the caches that reading leaves.
fn files(bench: &Bench) -> BTreeMap<PathBuf, Vec<u8>> {
    let listed = succeeded(
        bench.run("find", &[".", "-type", "f", "!", "-name", "*.index", "!", "-path", "./cache/*"]),
    );
    text(&listed.stdout).lines().map(|name| (name.into(), fs::read(bench.path(name)).unwrap())).collect()
}

#[track_caller]
fn assert_refused(bench: &Bench, line: &str, cause: &str) {
    let before = files(bench);
    let output = ergscope(bench, line);
    let said = text(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains(cause), "{line}: {said}");
    assert!(files(bench) == before, "{line} changed a file");
}

/// Leaves `NAME.partial` as a killed command does.
fn interrupt(bench: &Bench, name: &str, imported_from: Option<&str>) {
    let about = About { imported_from: imported_from.map(Into::into), ..About::default() };
    drop(Writer::create(&bench.path(name), about).unwrap());
}

#[test]
fn an_input_is_never_replaced_under_any_name() {
    let bench = with_inputs(Bench::new());
    fs::create_dir(bench.path("runs")).unwrap();
    fs::copy(bench.path("trace.json"), bench.path("runs/input")).unwrap();
    succeeded(ergscope(&bench, "export a.ergs --to chrome -o own.json"));
    succeeded(ergscope(&bench, "baseline a.ergs -o base.json"));
    fs::hard_link(bench.path("own.json"), bench.path("hard.json")).unwrap();
    symlink("base.json", bench.path("soft.json")).unwrap();
    fs::create_dir(bench.path("bases")).unwrap();
    symlink("../base.json", bench.path("bases/linked.json")).unwrap();
    fs::hard_link(bench.path("a.ergs"), bench.path("hard.ergs")).unwrap();
    for line in [
        "baseline trace.json -o trace.json",
        "import runs -o runs/input",
        "export own.json --to chrome -o hard.json",
        "baseline base.json -o soft.json",
        "baseline bases -o base.json",
        "record -o a.ergs -- cat a.ergs",
        "replay a.ergs -o hard.ergs",
    ] {
        assert_refused(&bench, line, "which is an input");
    }
    let mut piped = bench.command(ERGSCOPE, &["export", "-", "--to", "chrome", "-o", "own.json"]);
    let piped = piped.stdin(File::open(bench.path("own.json")).unwrap()).output().unwrap();
    assert!(text(&piped.stderr).contains("which is an input"));
}

#[test]
fn a_file_of_another_kind_is_never_replaced() {
    let bench = with_inputs(Bench::new());
    fs::copy(bench.path("a.ergs"), bench.path("b.ergs")).unwrap();
    fs::write(bench.path("torch.json"), TRACE).unwrap();
    let tables = repacked(&fs::read(bench.path("a.ergs")).unwrap(), |name, bytes| {
        (name != "manifest.json").then_some(bytes)
    });
    fs::write(bench.path("tables.zip"), tables).unwrap();
    symlink("torch.json", bench.path("link.json")).unwrap();
    let _socket = UnixListener::bind(bench.path("socket.json")).unwrap();
    for writer in WRITERS {
        for output in ["torch.json", "link.json", "socket.json"] {
            assert_refused(&bench, &format!("{writer} {output}"), "is not replaced");
        }
    }
    assert_refused(&bench, "export a.ergs --to chrome -o b.ergs", "not a trace that Ergscope exported");
    assert_refused(&bench, "export a.ergs --to parquet -o b.ergs", "not a folder");
    assert_refused(&bench, "import trace.json -o tables.zip", "not a capture");
    fs::write(bench.path("ergscope-view.1"), "My notes").unwrap();
    assert_refused(&bench, "manual .", "not a man page");
    fs::remove_file(bench.path("ergscope-view.1")).unwrap();
    for _ in 0..2 {
        succeeded(ergscope(&bench, "manual ."));
    }
}

#[test]
fn a_recording_is_refused_before_the_program_runs() {
    let bench = with_inputs(Bench::new());
    fs::write(bench.path("game"), "#!/bin/sh\ntouch ran\n").unwrap();
    fs::set_permissions(bench.path("game"), Permissions::from_mode(0o755)).unwrap();
    succeeded(bench.run("mkfifo", &["pipe"]));
    for mode in ["", " --experiment all", " --live --port 0 --no-open"] {
        assert_refused(&bench, &format!("record -o game{mode} -- ./game"), "which is an input");
        assert_refused(&bench, &format!("record -o trace.json{mode} -- ./game"), "not a capture");
        assert_refused(&bench, &format!("record -o pipe{mode} -- ./game"), "needs a regular file");
    }
}

#[test]
fn a_file_of_the_same_kind_is_replaced_with_its_mode_and_its_link_kept() {
    for writer in WRITERS {
        let bench = with_inputs(Bench::new());
        let real = bench.path("store/real.json");
        fs::create_dir(bench.path("store")).unwrap();
        symlink("store/real.json", bench.path("link.json")).unwrap();
        succeeded(ergscope(&bench, &format!("{writer} link.json")));
        let written = fs::read(&real).unwrap();
        // An empty file, as from `mktemp`, holds nothing to lose.
        for (mode, old) in [(0o600, &written[..]), (0o664, &[]), (0o640, &written[..written.len() - 9])] {
            fs::write(&real, old).unwrap();
            fs::set_permissions(&real, Permissions::from_mode(mode)).unwrap();
            succeeded(ergscope(&bench, &format!("{writer} link.json")));
            assert!(fs::read(&real).unwrap() == written, "{writer}");
            assert_eq!(real.metadata().unwrap().mode() & 0o777, mode, "{writer}");
        }
        assert!(bench.path("link.json").is_symlink());
        assert_eq!(bench.path("store").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_recording_keeps_the_mode_of_the_capture_that_it_replaces() {
    let bench = with_inputs(need!(Bench::lavapipe()));
    fs::set_permissions(bench.path("a.ergs"), Permissions::from_mode(0o600)).unwrap();
    symlink("a.ergs", bench.path(CAPTURE)).unwrap();
    bench.workload("pass", "case labels --frames 2");
    assert_eq!(bench.summary()["frames"], 2);
    assert!(bench.path(CAPTURE).is_symlink());
    assert_eq!(bench.path("a.ergs").metadata().unwrap().mode() & 0o777, 0o600);
}

/// The devices are reached through links, so that a faulty command replaces only those.
#[test]
fn pipes_and_devices_are_written_to_and_stay() {
    for writer in WRITERS {
        let bench = with_inputs(Bench::new());
        succeeded(ergscope(&bench, &format!("{writer} file.json")));
        let expected = fs::read(bench.path("file.json")).unwrap();
        succeeded(bench.run("mkfifo", &["pipe.json"]));
        let pipe = bench.path("pipe.json");
        let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
        succeeded(ergscope(&bench, &format!("{writer} pipe.json")));
        assert!(bench.path("pipe.json").metadata().unwrap().file_type().is_fifo(), "{writer}");
        assert!(reader.join().unwrap() == expected, "{writer}");
        for (device, printed) in [("stdout", &expected[..]), ("null", &[])] {
            let link = format!("{device}.json");
            symlink(format!("/dev/{device}"), bench.path(&link)).unwrap();
            assert!(succeeded(ergscope(&bench, &format!("{writer} {link}"))).stdout == printed, "{writer}");
            assert!(bench.path(&link).is_symlink());
        }
    }
}

#[test]
fn an_interrupted_import_can_be_run_again_even_into_its_input_folder() {
    let bench = with_inputs(Bench::new());
    fs::create_dir(bench.path("runs")).unwrap();
    fs::rename(bench.path("trace.json"), bench.path("runs/trace.json")).unwrap();
    interrupt(&bench, "runs/out.ergs", Some("Chrome trace JSON"));
    assert_refused(&bench, "recover runs/out.ergs.partial", "run the import again");
    let half_packed = &fs::read(bench.path("a.ergs")).unwrap()[..1000];
    fs::write(bench.path("runs/.out.ergs.draft-abc123"), half_packed).unwrap();
    succeeded(ergscope(&bench, "import runs -o runs/out.ergs"));
    let mut left: Vec<_> =
        bench.path("runs").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["out.ergs", "out.ergs.index", "trace.json"]);
}

#[test]
fn an_import_leaves_a_running_import_and_an_interrupted_recording_alone() {
    let bench = with_inputs(Bench::new());
    let about = About { imported_from: Some("Perfetto".into()), ..About::default() };
    let _running = Writer::create(&bench.path("busy.ergs"), about).unwrap();
    assert_refused(&bench, "import trace.json -o busy.ergs", "still writing");
    interrupt(&bench, "game.ergs", None);
    assert_refused(&bench, "import trace.json -o game.ergs", "ergscope recover");
    assert_refused(&bench, "recover game.ergs.partial -o game.ergs.partial/saved.ergs", "removes");
    assert_refused(&bench, "recover game.ergs.partial -o a.ergs", "exists already");
    succeeded(ergscope(&bench, "recover game.ergs.partial"));
}
