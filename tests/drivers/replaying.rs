//! `record --replayable` and `replay`, with the real GFXReconstruct and apitrace.

use ergscope_harness::*;
use serde_json::Value;

/// Runs `ergscope LINE` on a virtual X server.
fn with_display(sandbox: &Sandbox, line: &str) -> std::process::Output {
    sandbox.run("xvfb-run", &["-a", ERGSCOPE].into_iter().chain(line.split_whitespace()).collect::<Vec<_>>())
}

/// Each draw's frame, command and arguments, and the hashes of its shaders.
fn draws(sandbox: &Sandbox) -> Vec<Value> {
    let shaders = sandbox.rows("shaders");
    let hash = |id: &Value| shaders.iter().find(|shader| shader["id"] == *id).unwrap()["hash"].clone();
    let draws = sandbox.rows("ergs").into_iter().filter(|erg| erg["kind"] == "draw");
    let hashes = |erg: &Value| erg["shaders"].as_array().unwrap().iter().map(hash).collect::<Vec<_>>();
    draws.map(|erg| serde_json::json!([erg["frame"], erg["name"], erg["args"], hashes(&erg)])).collect()
}

/// Records `command`, replays it, and replays it again with `replacement` as its pixel shader.
fn check_replay(sandbox: &Sandbox, traced: &str, command: &str, replacement: &str) {
    succeeded(with_display(
        sandbox,
        &format!("record -o {CAPTURE} --tag level=harbour --replayable{traced} -- {command}"),
    ));
    let recorded = draws(sandbox);
    let rows = sandbox.rows("shaders");
    assert!(recorded.len() > 1, "{command}");
    std::fs::rename(sandbox.path(CAPTURE), sandbox.path("first.ergs")).unwrap();

    succeeded(with_display(sandbox, &format!("replay first.ergs -o {CAPTURE} --strict")));
    assert_eq!(draws(sandbox), recorded, "{command}");
    assert_eq!(sandbox.summary()["program"], command.split(' ').next().unwrap());
    assert_eq!(sandbox.summary()["tags"]["level"], "harbour");

    let hash = rows.iter().find(|shader| shader["stage"] == "PS").unwrap()["hash"].as_str().unwrap();
    sandbox.write("new.frag", replacement);
    succeeded(with_display(
        sandbox,
        &format!("replay first.ergs -o {CAPTURE} --strict --replace-shader {hash}=new.frag"),
    ));
    assert!(
        draws(sandbox).len() == recorded.len()
            && sandbox.rows("shaders").iter().all(|shader| shader["hash"] != hash)
    );
    let left: Vec<_> =
        std::fs::read_dir(&sandbox.folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(left.iter().all(|name| !name.to_string_lossy().starts_with(".ergscope")), "{left:?}");
}

#[test]
fn vulkan_through_gfxreconstruct() {
    let sandbox = need!(Sandbox::lavapipe());
    need!(programs(&["xvfb-run", "vkcube", "gfxrecon-replay"]));
    let red = "#version 450\nlayout(location = 0) out vec4 color;\nvoid main() { color = vec4(1, 0, 0, 1); }";
    check_replay(&sandbox, "", "vkcube --c 10 --width 64 --height 64", red);
}

#[test]
fn the_users_own_tracer_may_guard_the_memory_that_the_probe_reads() {
    let mut sandbox = need!(Sandbox::lavapipe());
    need!(programs(&["xvfb-run", "vkcube", "gfxrecon-replay"]));
    sandbox.set_env("VK_INSTANCE_LAYERS", "VK_LAYER_LUNARG_gfxreconstruct");
    succeeded(with_display(
        &sandbox,
        &format!("record -o {CAPTURE} -- vkcube --c 10 --width 64 --height 64"),
    ));
    assert_eq!(draws(&sandbox).len(), 10);
}

#[test]
fn opengl_through_apitrace() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("LIBGL_ALWAYS_SOFTWARE", "1");
    for (traced, glmark2) in [("=glx", "glmark2"), ("=egl", "glmark2-es2")] {
        need!(programs(&["xvfb-run", "apitrace", glmark2]));
        let command = format!("{glmark2} --size 64x64 --benchmark=build:nframes=10");
        check_replay(&sandbox, traced, &command, "void main() { gl_FragColor = vec4(1.0); }");
    }
}

#[test]
fn a_replay_takes_experiments() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("LIBGL_ALWAYS_SOFTWARE", "1");
    need!(programs(&["xvfb-run", "apitrace", "glmark2"]));
    succeeded(with_display(
        &sandbox,
        "record -o first.ergs --replayable=glx -- glmark2 --size 256x256 --benchmark=build:nframes=600",
    ));
    succeeded(with_display(
        &sandbox,
        &format!("replay first.ergs -o {CAPTURE} --strict --experiment skip,pixel-shader --rounds 6"),
    ));
    let rows = sandbox.rows("experiment");
    assert!(rows.len() >= 4 && rows.iter().all(|row| row["rounds"] == 6), "{rows:?}");
}

#[test]
fn what_cannot_be_replayed_says_why() {
    let sandbox = need!(Sandbox::lavapipe());
    need!(program("xvfb-run").and(program("apitrace")));
    for (line, why) in [
        (format!("record -o {CAPTURE} --replayable=glx -- ergscope-workloads case msaa"), "did not use glx"),
        (format!("replay {CAPTURE}"), "record with --replayable"),
        (format!("replay {CAPTURE} -o ./{CAPTURE}"), "choose another name"),
    ] {
        let output = with_display(&sandbox, &line);
        let stderr = text(&output.stdout) + &text(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(why), "{line}: {stderr}");
        assert_eq!(sandbox.summary()["ergs"], 9 * number(&sandbox.summary()["frames"]));
    }
}
