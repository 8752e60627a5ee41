//! Times and frames that are known without the profiler.

use ergscope_harness::*;

use super::*;

#[test]
fn a_trigger_keeps_whole_frames() {
    let sandbox = need!(Sandbox::opengl());
    for timing in TIMINGS {
        record_case(&sandbox, &format!("--strict --timing {timing} --frames 20..23"), "passes 32 40");
        let frames = sandbox.rows("frames");
        assert_eq!(column(&frames, "program_frame"), [20, 21, 22]);
        assert_eq!(column(&frames, "ergs"), [7, 7, 7]);
        assert!(sandbox.rows("ergs").iter().all(|erg| erg["pass"].as_str().unwrap().starts_with("Game/")));
        assert_eq!(shaders_of_ergs(&sandbox, "PS")[1], "cheap.frag");
    }
}

#[test]
fn without_a_swap_each_flush_is_a_frame_and_the_exit_reads_the_last() {
    let sandbox = need!(Sandbox::opengl());
    for timing in TIMINGS {
        record_case(&sandbox, &format!("--strict --timing {timing}"), "surfaceless");
        assert_eq!(sandbox.summary()["frames_from"], "submits");
        assert_eq!(column(&sandbox.rows("frames"), "ergs"), [2, 2, 2, 1]);
        assert!(sandbox.rows("frames").iter().all(|frame| frame["gpu_time_ns"].is_u64()));
        assert_eq!(sandbox.notice("cut_short"), None);
    }
}

#[test]
fn a_frame_without_a_flush_is_read_in_pieces() {
    let sandbox = need!(Sandbox::opengl());
    record_case(&sandbox, "--strict --timing pass", "many 16 2 40000");
    assert_eq!(column(&sandbox.rows("frames"), "ergs"), [40_000; 2]);
}

mod wall_clock {
    use super::*;

    #[test]
    fn one_heavy_draw_among_fifty_cheap_ones_is_found_and_timed() {
        let mut sandbox = need!(Sandbox::opengl());
        for api in ["OpenGL 4", "OpenGL ES 3"] {
            // Both times come from the same frames, so a busy machine slows them alike.
            let reported = record_case(&sandbox, "", "heavy_and_cheap 256 8 4800");
            assert!(sandbox.summary()["devices"][0]["api"].as_str().unwrap().starts_with(api));
            let shaders = sandbox.rows("shaders --frames 1..");
            let pixel: Vec<_> = shaders.iter().filter(|shader| shader["stage"] == "PS").cloned().collect();
            assert_eq!(column(&pixel, "name"), ["heavy.frag", "cheap.frag"]);
            assert_eq!(column(&pixel, "ergs"), [7, 350]);

            let heavy =
                sandbox.rows(&format!("ergs --frames 1.. --shader {}", pixel[0]["id"].as_str().unwrap()));
            assert!(heavy.iter().all(|erg| number(&erg["id"]) % 51 == 25));
            let measured = median(heavy.iter().map(|erg| number(&erg["gpu_time_ns"])));
            let wall = median(reported["frame_wall_ns"].as_array().unwrap()[1..].iter().map(number));
            assert!((measured / wall - 1.0).abs() < 0.2, "{measured} ns against {wall} ns by the wall clock");
            sandbox.set_env("ES", "1");
        }
    }

    #[test]
    fn pass_timing_has_the_time_of_the_frame() {
        let sandbox = need!(Sandbox::opengl());
        let reported = record_case(&sandbox, "--timing pass", "ratio 256 8 600");
        let measured =
            median(sandbox.rows("frames --frames 1..").iter().map(|frame| number(&frame["gpu_time_ns"])));
        let wall = median(reported["frame_wall_ns"].as_array().unwrap()[1..].iter().map(number));
        assert!((measured / wall - 1.0).abs() < 0.2, "{measured} ns against {wall} ns by the wall clock");
        assert!(sandbox.rows("ergs").iter().all(|erg| erg["gpu_time_ns"].is_null()));
        let passes = sandbox.rows("passes --frames 1..");
        assert_eq!(
            passes.iter().max_by_key(|pass| number(&pass["gpu_time_ns"])).unwrap()["path"].as_str().unwrap()
                [..1],
            *"c"
        );
    }
}
