//! `record --replayable` and `replay`, with the real GFXReconstruct and apitrace.

#![cfg(test)]

mod common;

use common::*;
use serde_json::Value;

fn ergscope(bench: &Bench, line: &str) -> std::process::Output {
    bench.run("xvfb-run", &["-a", ERGSCOPE].into_iter().chain(line.split_whitespace()).collect::<Vec<_>>())
}

/// Each draw's frame, command and arguments, and the hashes of its shaders.
fn draws(bench: &Bench) -> Vec<Value> {
    let shaders = bench.rows("shaders");
    let hash = |id: &Value| shaders.iter().find(|it| it["id"] == *id).unwrap()["hash"].clone();
    let draws = bench.rows("ergs").into_iter().filter(|erg| erg["kind"] == "draw");
    let hashes = |erg: &Value| erg["shaders"].as_array().unwrap().iter().map(hash).collect::<Vec<_>>();
    draws.map(|erg| serde_json::json!([erg["frame"], erg["name"], erg["args"], hashes(&erg)])).collect()
}

fn replays(bench: &Bench, traced: &str, command: &str, replacement: &str) {
    succeeded(ergscope(
        bench,
        &format!("record -o {CAPTURE} --tag level=harbour --replayable{traced} -- {command}"),
    ));
    let recorded = draws(bench);
    let rows = bench.rows("shaders");
    assert!(recorded.len() > 1, "{command}");
    std::fs::rename(bench.path(CAPTURE), bench.path("first.ergs")).unwrap();

    succeeded(ergscope(bench, &format!("replay first.ergs -o {CAPTURE} --strict")));
    assert_eq!(draws(bench), recorded, "{command}");
    assert_eq!(bench.summary()["program"], command.split(' ').next().unwrap());
    assert_eq!(bench.summary()["tags"]["level"], "harbour");

    let hash = rows.iter().find(|it| it["stage"] == "PS").unwrap()["hash"].as_str().unwrap();
    std::fs::write(bench.path("new.frag"), replacement).unwrap();
    succeeded(ergscope(
        bench,
        &format!("replay first.ergs -o {CAPTURE} --strict --replace-shader {hash}=new.frag"),
    ));
    assert!(
        draws(bench).len() == recorded.len() && bench.rows("shaders").iter().all(|it| it["hash"] != hash)
    );
    let left: Vec<_> = std::fs::read_dir(&bench.folder).unwrap().map(|it| it.unwrap().file_name()).collect();
    assert!(left.iter().all(|name| !name.to_string_lossy().starts_with(".ergscope")), "{left:?}");
}

#[test]
fn vulkan_through_gfxreconstruct() {
    let bench = need!(Bench::lavapipe());
    need!(["xvfb-run", "vkcube", "gfxrecon-replay"].into_iter().try_for_each(|name| program(name).map(drop)));
    let red = "#version 450\nlayout(location = 0) out vec4 color;\nvoid main() { color = vec4(1, 0, 0, 1); }";
    replays(&bench, "", "vkcube --c 10 --width 64 --height 64", red);
}

#[test]
fn the_users_own_tracer_may_guard_the_memory_that_the_probe_reads() {
    let mut bench = need!(Bench::lavapipe());
    need!(["xvfb-run", "vkcube", "gfxrecon-replay"].into_iter().try_for_each(|name| program(name).map(drop)));
    bench.env.push(("VK_INSTANCE_LAYERS", "VK_LAYER_LUNARG_gfxreconstruct".into()));
    succeeded(ergscope(&bench, &format!("record -o {CAPTURE} -- vkcube --c 10 --width 64 --height 64")));
    assert_eq!(draws(&bench).len(), 10);
}

#[test]
fn opengl_through_apitrace() {
    let mut bench = Bench::new();
    bench.env.push(("LIBGL_ALWAYS_SOFTWARE", "1".into()));
    for (traced, glmark2) in [("=glx", "glmark2"), ("=egl", "glmark2-es2")] {
        need!(["xvfb-run", "apitrace", glmark2].into_iter().try_for_each(|name| program(name).map(drop)));
        let command = format!("{glmark2} --size 64x64 --benchmark=build:nframes=10");
        replays(&bench, traced, &command, "void main() { gl_FragColor = vec4(1.0); }");
    }
}

#[test]
fn a_replay_takes_experiments() {
    let mut bench = Bench::new();
    bench.env.push(("LIBGL_ALWAYS_SOFTWARE", "1".into()));
    need!(["xvfb-run", "apitrace", "glmark2"].into_iter().try_for_each(|name| program(name).map(drop)));
    succeeded(ergscope(
        &bench,
        "record -o first.ergs --replayable=glx -- glmark2 --size 256x256 --benchmark=build:nframes=600",
    ));
    succeeded(ergscope(
        &bench,
        &format!("replay first.ergs -o {CAPTURE} --strict --experiment skip,pixel-shader --rounds 6"),
    ));
    let rows = bench.rows("experiment");
    assert!(rows.len() >= 4 && rows.iter().all(|row| row["rounds"] == 6), "{rows:?}");
}

#[test]
fn what_cannot_be_replayed_says_why() {
    let bench = need!(Bench::lavapipe());
    need!(program("xvfb-run").and(program("apitrace")));
    for (line, why) in [
        (format!("record -o {CAPTURE} --replayable=glx -- ergscope-workloads case msaa"), "did not use glx"),
        (format!("replay {CAPTURE}"), "record with --replayable"),
        (format!("replay {CAPTURE} -o ./{CAPTURE}"), "choose another name"),
    ] {
        let output = ergscope(&bench, &line);
        let said = text(&output.stdout) + &text(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(why), "{line}: {said}");
        assert_eq!(bench.summary()["ergs"], 9 * number(&bench.summary()["frames"]));
    }
}
