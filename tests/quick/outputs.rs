//! What `-o` may replace, for every command that writes a file.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use ergscope_capture::Writer;
use ergscope_harness::*;
use ergscope_model::About;

const TRACE: &str =
    r#"{"traceEvents":[{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":1,"dur":5}]}"#;
/// The commands that write a file. Each takes the output's name as its last word.
/// A baseline's name must end in `.json`, and the others may.
const WRITERS: [&str; 3] = ["import trace.json -o", "export a.ergs --to chrome -o", "baseline a.ergs -o"];

fn with_inputs(sandbox: Sandbox) -> Sandbox {
    sandbox.copy_fixture("format-1.ergs", "a.ergs");
    sandbox.write("trace.json", TRACE);
    sandbox
}

/// The content of each regular file, but for the caches that reading leaves.
fn files(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let listed = succeeded(
        sandbox.run("find", &[".", "-type", "f", "!", "-name", "*.index", "!", "-path", "./cache/*"]),
    );
    text(&listed.stdout).lines().map(|name| (name.into(), sandbox.read(name))).collect()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, line: &str, cause: &str) {
    let before = files(sandbox);
    let output = sandbox.ergscope(line);
    let stderr = text(&output.stderr);
    assert!(output.status.code() == Some(2) && stderr.contains(cause), "{line}: {stderr}");
    assert!(files(sandbox) == before, "{line} changed a file");
}

/// Leaves the folder `NAME.partial` behind, as a killed command does.
fn interrupt(sandbox: &Sandbox, name: &str, imported_from: Option<&str>) {
    let about = About { imported_from: imported_from.map(Into::into), ..About::default() };
    drop(Writer::create(&sandbox.path(name), about).unwrap());
}

#[test]
fn an_input_is_never_replaced_under_any_name() {
    let sandbox = with_inputs(Sandbox::new());
    fs::create_dir(sandbox.path("runs")).unwrap();
    fs::copy(sandbox.path("trace.json"), sandbox.path("runs/input")).unwrap();
    succeeded(sandbox.ergscope("export a.ergs --to chrome -o own.json"));
    succeeded(sandbox.ergscope("baseline a.ergs -o base.json"));
    fs::hard_link(sandbox.path("own.json"), sandbox.path("hard.json")).unwrap();
    symlink("base.json", sandbox.path("soft.json")).unwrap();
    fs::create_dir(sandbox.path("bases")).unwrap();
    symlink("../base.json", sandbox.path("bases/linked.json")).unwrap();
    fs::hard_link(sandbox.path("a.ergs"), sandbox.path("hard.ergs")).unwrap();
    for line in [
        "baseline trace.json -o trace.json",
        "import runs -o runs/input",
        "export own.json --to chrome -o hard.json",
        "baseline base.json -o soft.json",
        "baseline bases -o base.json",
        "record -o a.ergs -- cat a.ergs",
        "replay a.ergs -o hard.ergs",
    ] {
        assert_refused(&sandbox, line, "which is an input");
    }
    let mut piped = sandbox.ergscope_command("export - --to chrome -o own.json");
    let piped = piped.stdin(File::open(sandbox.path("own.json")).unwrap()).output().unwrap();
    assert!(text(&piped.stderr).contains("which is an input"));
}

#[test]
fn a_file_of_another_kind_is_never_replaced() {
    let sandbox = with_inputs(Sandbox::new());
    fs::copy(sandbox.path("a.ergs"), sandbox.path("b.ergs")).unwrap();
    sandbox.write("torch.json", TRACE);
    let tables = repacked(&sandbox.read("a.ergs"), |name, bytes| (name != "manifest.json").then_some(bytes));
    sandbox.write("tables.zip", tables);
    symlink("torch.json", sandbox.path("link.json")).unwrap();
    let _socket = UnixListener::bind(sandbox.path("socket.json")).unwrap();
    for writer in WRITERS {
        for output in ["torch.json", "link.json", "socket.json"] {
            assert_refused(&sandbox, &format!("{writer} {output}"), "is not replaced");
        }
    }
    assert_refused(&sandbox, "export a.ergs --to chrome -o b.ergs", "not a trace that Ergscope exported");
    assert_refused(&sandbox, "export a.ergs --to parquet -o b.ergs", "not a folder");
    assert_refused(&sandbox, "import trace.json -o tables.zip", "not a capture");
    sandbox.write("ergscope-view.1", "My notes");
    assert_refused(&sandbox, "manual .", "not a man page");
    fs::remove_file(sandbox.path("ergscope-view.1")).unwrap();
    for _ in 0..2 {
        succeeded(sandbox.ergscope("manual ."));
    }
}

#[test]
fn a_recording_is_refused_before_the_program_runs() {
    let sandbox = with_inputs(Sandbox::new());
    sandbox.write("game", "#!/bin/sh\ntouch ran\n");
    fs::set_permissions(sandbox.path("game"), Permissions::from_mode(0o755)).unwrap();
    succeeded(sandbox.run("mkfifo", &["pipe"]));
    for mode in ["", " --experiment all", " --live --port 0 --no-open"] {
        assert_refused(&sandbox, &format!("record -o game{mode} -- ./game"), "which is an input");
        assert_refused(&sandbox, &format!("record -o trace.json{mode} -- ./game"), "not a capture");
        assert_refused(&sandbox, &format!("record -o pipe{mode} -- ./game"), "needs a regular file");
    }
}

#[test]
fn a_file_of_the_same_kind_is_replaced_with_its_mode_and_its_link_kept() {
    for writer in WRITERS {
        let sandbox = with_inputs(Sandbox::new());
        let real = sandbox.path("store/real.json");
        fs::create_dir(sandbox.path("store")).unwrap();
        symlink("store/real.json", sandbox.path("link.json")).unwrap();
        succeeded(sandbox.ergscope(&format!("{writer} link.json")));
        let written = fs::read(&real).unwrap();
        // An empty file, as from `mktemp`, holds nothing to lose.
        for (mode, old) in [(0o600, &written[..]), (0o664, &[]), (0o640, &written[..written.len() - 9])] {
            fs::write(&real, old).unwrap();
            fs::set_permissions(&real, Permissions::from_mode(mode)).unwrap();
            succeeded(sandbox.ergscope(&format!("{writer} link.json")));
            assert!(fs::read(&real).unwrap() == written, "{writer}");
            assert_eq!(real.metadata().unwrap().mode() & 0o777, mode, "{writer}");
        }
        assert!(sandbox.path("link.json").is_symlink());
        assert_eq!(sandbox.path("store").read_dir().unwrap().count(), 1);
    }
}

/// The devices are reached through links, so that a faulty command replaces only those.
#[test]
fn pipes_and_devices_are_written_to_and_stay() {
    for writer in WRITERS {
        let sandbox = with_inputs(Sandbox::new());
        succeeded(sandbox.ergscope(&format!("{writer} file.json")));
        let expected = sandbox.read("file.json");
        succeeded(sandbox.run("mkfifo", &["pipe.json"]));
        let pipe = sandbox.path("pipe.json");
        let reader = std::thread::spawn(move || fs::read(pipe).unwrap());
        succeeded(sandbox.ergscope(&format!("{writer} pipe.json")));
        assert!(sandbox.path("pipe.json").metadata().unwrap().file_type().is_fifo(), "{writer}");
        assert!(reader.join().unwrap() == expected, "{writer}");
        for (device, printed) in [("stdout", &expected[..]), ("null", &[])] {
            let link = format!("{device}.json");
            symlink(format!("/dev/{device}"), sandbox.path(&link)).unwrap();
            assert!(succeeded(sandbox.ergscope(&format!("{writer} {link}"))).stdout == printed, "{writer}");
            assert!(sandbox.path(&link).is_symlink());
        }
    }
}

#[test]
fn an_interrupted_import_can_be_run_again_even_into_its_input_folder() {
    let sandbox = with_inputs(Sandbox::new());
    fs::create_dir(sandbox.path("runs")).unwrap();
    fs::rename(sandbox.path("trace.json"), sandbox.path("runs/trace.json")).unwrap();
    interrupt(&sandbox, "runs/out.ergs", Some("Chrome trace JSON"));
    assert_refused(&sandbox, "recover runs/out.ergs.partial", "run the import again");
    let half_packed = &sandbox.read("a.ergs")[..1000];
    sandbox.write("runs/.out.ergs.draft-abc123", half_packed);
    succeeded(sandbox.ergscope("import runs -o runs/out.ergs"));
    let mut left: Vec<_> =
        sandbox.path("runs").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["out.ergs", "out.ergs.index", "trace.json"]);
}

#[test]
fn an_import_leaves_a_running_import_and_an_interrupted_recording_alone() {
    let sandbox = with_inputs(Sandbox::new());
    let about = About { imported_from: Some("Perfetto".into()), ..About::default() };
    let _running = Writer::create(&sandbox.path("busy.ergs"), about).unwrap();
    assert_refused(&sandbox, "import trace.json -o busy.ergs", "still writing");
    interrupt(&sandbox, "game.ergs", None);
    assert_refused(&sandbox, "import trace.json -o game.ergs", "ergscope recover");
    assert_refused(&sandbox, "recover game.ergs.partial -o game.ergs.partial/saved.ergs", "removes");
    assert_refused(&sandbox, "recover game.ergs.partial -o a.ergs", "exists already");
    succeeded(sandbox.ergscope("recover game.ergs.partial"));
}
