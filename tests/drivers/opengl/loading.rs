//! Each way in which a program finds OpenGL, and programs that have none.

use ergscope_harness::*;

use super::*;

fn windowed() -> Result<Sandbox, String> {
    let mut sandbox = Sandbox::opengl()?;
    sandbox.env.retain(|(name, _)| *name != "EGL_PLATFORM");
    sandbox.set_env("SDL_VIDEODRIVER", "x11");
    program("xvfb-run").map(|_| sandbox)
}

fn assert_five_frames(sandbox: &Sandbox, what: &str) {
    let names = ["glClear", "glRectf", "glDrawArrays"].repeat(5);
    // A toolkit may clear its new window.
    assert!(
        column(&sandbox.rows("ergs"), "name")
            .ends_with(&names.iter().map(|&name| name.into()).collect::<Vec<_>>())
    );
    assert_eq!(sandbox.summary()["frames_from"], "presents", "{what}");
    assert!(column(&sandbox.rows("frames"), "ergs").ends_with(&[3, 3, 3, 3].map(Value::from)), "{what}");
    assert_eq!(problem_notices(sandbox), [], "{what}");
}

#[test]
fn linked_loaded_and_through_toolkits() {
    let sandbox = need!(windowed());
    for flags in
        ["-DLINKED -lGL", "-DDLSYM", "-DPROC_ADDRESS", "-DEPOXY -lepoxy", "-DSDL -lSDL2", "-DGLFW -lglfw"]
    {
        need!(sandbox.cc("loaders", "loaders/loaders.c", &format!("{flags} -lX11 -ldl")));
        assert_eq!(text(&sandbox.record("auto", &["xvfb-run", "-a", "./loaders"]).stdout), "error 0\n");
        assert_five_frames(&sandbox, flags);
    }
}

#[test]
fn a_plug_in_whose_libraries_are_its_own() {
    let sandbox = need!(windowed());
    need!(sandbox.cc("host", "loaders/host.c", "-ldl"));
    need!(sandbox.cc("plug-in.so", "loaders/loaders.c", "-shared -fPIC -lGL -lX11"));
    sandbox.record("auto", &["xvfb-run", "-a", "./host", "./plug-in.so"]);
    assert_five_frames(&sandbox, "a plug-in");
}

#[test]
fn programs_without_opengl_run_unchanged() {
    let mut sandbox = need!(Sandbox::opengl());
    need!(sandbox.cc("host", "loaders/host.c", "-ldl"));
    need!(sandbox.cc("next.so", "loaders/next.c", "-shared -fPIC -ldl"));
    sandbox.set_env("XDG_CACHE_HOME", sandbox.path("a cache: with a space").display());
    let script = "LD_PRELOAD=$LD_PRELOAD:./next.so ./host; LD_PRELOAD=./next.so:$LD_PRELOAD ./host; ls /proc/$$/task | wc -l; exit 3";
    let bare = sandbox.run("sh", &["-c", script]);
    let recorded = sandbox.run(ERGSCOPE, &["record", "--", "sh", "-c", script]);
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
    let mut sandbox = need!(windowed());
    sandbox.set_env("VK_ICD_FILENAMES", need!(vulkan_manifest("icd.d", "lvp_icd")));
    sandbox.set_env("MESA_LOADER_DRIVER_OVERRIDE", "zink");
    need!(sandbox.cc("loaders", "loaders/loaders.c", "-lGL -lX11"));
    let record = |api| {
        succeeded(
            sandbox
                .run(ERGSCOPE, &["record", "-o", CAPTURE, "--api", api, "--", "xvfb-run", "-a", "./loaders"]),
        );
        sandbox.summary()["devices"].as_array().unwrap().clone()
    };
    let devices = record("auto");
    assert!(devices.len() == 1 && devices[0]["name"].as_str().unwrap().starts_with("zink"), "{devices:?}");
    assert!(sandbox.summary()["ergs"] == 15 && sandbox.summary()["frames"] == 5);
    assert_five_frames(&sandbox, "zink");

    let devices = record("vulkan");
    assert!(devices.len() == 1 && devices[0]["api"].as_str().unwrap().starts_with("Vulkan"), "{devices:?}");
    assert!(sandbox.rows("ergs").iter().all(|erg| erg["name"].as_str().unwrap().starts_with("vkCmd")));
}
