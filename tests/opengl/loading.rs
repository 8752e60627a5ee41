//! Each way in which a program finds OpenGL, and programs that have none.

use crate::*;

fn windowed() -> Result<Bench, String> {
    let mut bench = Bench::opengl()?;
    bench.env.retain(|(name, _)| *name != "EGL_PLATFORM");
    bench.env.push(("SDL_VIDEODRIVER", "x11".into()));
    program("xvfb-run").map(|_| bench)
}

fn has_five_frames(bench: &Bench, what: &str) {
    let names = ["glClear", "glRectf", "glDrawArrays"].repeat(5);
    // A toolkit may clear its new window.
    assert!(
        column(&bench.rows("ergs"), "name").ends_with(&names.iter().map(|&it| it.into()).collect::<Vec<_>>())
    );
    assert_eq!(bench.summary()["frames_from"], "presents", "{what}");
    assert!(column(&bench.rows("frames"), "ergs").ends_with(&[3, 3, 3, 3].map(Value::from)), "{what}");
    assert_eq!(bench.own_notices(), [], "{what}");
}

#[test]
fn linked_loaded_and_through_toolkits() {
    let bench = need!(windowed());
    for flags in
        ["-DLINKED -lGL", "-DDLSYM", "-DPROC_ADDRESS", "-DEPOXY -lepoxy", "-DSDL -lSDL2", "-DGLFW -lglfw"]
    {
        need!(bench.cc("loaders", "loaders/loaders.c", &format!("{flags} -lX11 -ldl")));
        assert_eq!(text(&bench.record("auto", &["xvfb-run", "-a", "./loaders"]).stdout), "error 0\n");
        has_five_frames(&bench, flags);
    }
}

#[test]
fn a_plug_in_whose_libraries_are_its_own() {
    let bench = need!(windowed());
    need!(bench.cc("host", "loaders/host.c", "-ldl"));
    need!(bench.cc("plug-in.so", "loaders/loaders.c", "-shared -fPIC -lGL -lX11"));
    bench.record("auto", &["xvfb-run", "-a", "./host", "./plug-in.so"]);
    has_five_frames(&bench, "a plug-in");
}

#[test]
fn programs_without_opengl_run_unchanged() {
    let mut bench = need!(Bench::opengl());
    need!(bench.cc("host", "loaders/host.c", "-ldl"));
    need!(bench.cc("next.so", "loaders/next.c", "-shared -fPIC -ldl"));
    bench.env.push(("XDG_CACHE_HOME", bench.path("a cache: with a space").display().to_string()));
    let script = "LD_PRELOAD=$LD_PRELOAD:./next.so ./host; LD_PRELOAD=./next.so:$LD_PRELOAD ./host; ls /proc/$$/task | wc -l; exit 3";
    let bare = bench.run("sh", &["-c", script]);
    let recorded = bench.run(ERGSCOPE, &["record", "--", "sh", "-c", script]);
    assert!(
        text(&bare.stdout).contains("glClear: found 0, error 1") && text(&bare.stdout).contains("opens libm")
    );
    assert_eq!((text(&recorded.stdout), recorded.status.code()), (text(&bare.stdout), Some(3)));
    assert!(
        !text(&recorded.stderr).contains("LD_PRELOAD")
            && text(&recorded.stderr).contains("No GPU work was seen")
    );
}

#[test]
fn work_on_zink_is_counted_once_as_the_api_that_was_chosen() {
    let mut bench = need!(windowed());
    bench.env.push(("VK_ICD_FILENAMES", need!(manifest("icd.d", "lvp_icd"))));
    bench.env.push(("MESA_LOADER_DRIVER_OVERRIDE", "zink".into()));
    need!(bench.cc("loaders", "loaders/loaders.c", "-lGL -lX11"));
    let record = |api| {
        succeeded(
            bench
                .run(ERGSCOPE, &["record", "-o", CAPTURE, "--api", api, "--", "xvfb-run", "-a", "./loaders"]),
        );
        bench.summary()["devices"].as_array().unwrap().clone()
    };
    let devices = record("auto");
    assert!(devices.len() == 1 && devices[0]["name"].as_str().unwrap().starts_with("zink"), "{devices:?}");
    assert!(bench.summary()["ergs"] == 15 && bench.summary()["frames"] == 5);
    has_five_frames(&bench, "zink");

    let devices = record("vulkan");
    assert!(devices.len() == 1 && devices[0]["api"].as_str().unwrap().starts_with("Vulkan"), "{devices:?}");
    assert!(bench.rows("ergs").iter().all(|erg| erg["name"].as_str().unwrap().starts_with("vkCmd")));
}
