//! The time in which the GPU waits for the program is never GPU time, and its work always is.

use ergscope_harness::*;

const EVERYWHERE: &str = "PAUSE_AT=between_draws,end_of_pass,between_passes,after_flush,before_swap";
const AT_EVERY_DRAW: &str = "PAUSE_AT=every_draw SMALL_DRAWS=1";
const PAUSE_NS: u64 = 20_000_000;
/// The time that the simulated GPU takes for a frame's four heavy draws, and for its 500 small ones.
const HEAVY_DRAWS_NS: u64 = 4_000_000;
const SMALL_DRAWS_NS: u64 = 1_000_000;

/// Records `./opengl pauses ARGS` with these variables, and returns the GPU time of each frame.
fn record_gpu_times(sandbox: &Sandbox, flags: &str, variables: &str, args: &str) -> Vec<u64> {
    let command = format!("env {variables} ./opengl pauses {args}");
    sandbox.record(&format!("{flags} --strict --no-statistics"), &Vec::from_iter(command.split_whitespace()));
    sandbox.rows("frames").iter().map(|frame| frame["gpu_time_ns"].as_u64().unwrap_or(0)).collect()
}

#[test]
fn intels_ergs_have_statistics_only_in_isolated_timing() {
    let sandbox = need!(Sandbox::opengl());
    for (timing, has_statistics) in [("auto", false), ("isolated", true)] {
        sandbox.record(timing, &["env", "PRETEND_GPU=Mesa Intel(R) Graphics", "./opengl", "pauses"]);
        let ergs = sandbox.rows("ergs");
        assert!(
            ergs.len() == 12
                && ergs.iter().all(|erg| erg["statistics"]["vertices"].is_null() != has_statistics)
        );
        assert_eq!(sandbox.notice("no_statistics").is_none(), has_statistics);
    }
}

mod wall_clock {
    use super::*;

    /// The shortest time after the first frame. Other work on the machine can only add to a time.
    fn fastest(times_ns: &[u64]) -> u64 {
        times_ns[1..].iter().copied().min().unwrap()
    }

    #[test]
    fn llvmpipe_bills_no_pause_to_the_gpu() {
        let sandbox = need!(Sandbox::opengl());
        for (timing, variables) in
            [("pass", ""), ("pass", "BUSY=1 LP_NUM_THREADS=0"), ("erg", ""), ("isolated", "")]
        {
            let times_ns = record_gpu_times(&sandbox, timing, &format!("{EVERYWHERE} {variables}"), "16 8 1");
            assert!(
                (1..PAUSE_NS * 3 / 4).contains(&fastest(&times_ns)),
                "{timing} {variables}: {times_ns:?}"
            );
        }
        let times_ns = record_gpu_times(&sandbox, "pass", AT_EVERY_DRAW, "16 8 1");
        assert!(fastest(&times_ns) < PAUSE_NS * 3 / 4, "{times_ns:?}");
    }

    #[test]
    fn llvmpipes_work_within_a_barrier_is_gpu_time() {
        let sandbox = need!(Sandbox::opengl());
        for threads in [0, 1] {
            let variables = format!("PAUSE_AT=between_draws LP_NUM_THREADS={threads}");
            let plain_ns = fastest(&record_gpu_times(&sandbox, "pass", &variables, "64 8 150"));
            let with_barriers_ns =
                fastest(&record_gpu_times(&sandbox, "pass", &format!("{variables} BARRIER=1"), "64 8 150"));
            // Without that work, less than a tenth would be left.
            assert!(
                with_barriers_ns > plain_ns / 3,
                "{threads} threads: {with_barriers_ns} ns against {plain_ns} ns"
            );
        }
    }

    #[test]
    fn a_gpu_has_the_time_of_its_work_whenever_its_driver_starts() {
        let sandbox = need!(Sandbox::opengl());
        // The driver starts at once, at every other command, when its buffer is full, or only at a flush.
        for (held_commands, timings, pauses, work_ns) in [
            (1, &TIMINGS[..], EVERYWHERE, HEAVY_DRAWS_NS),
            (2, &TIMINGS, EVERYWHERE, HEAVY_DRAWS_NS),
            (4096, &["pass"], EVERYWHERE, HEAVY_DRAWS_NS),
            (150, &["erg", "pass"], AT_EVERY_DRAW, HEAVY_DRAWS_NS + SMALL_DRAWS_NS),
            (150, &["erg", "pass"], "PAUSE_AT=between_passes SMALL_DRAWS=1", HEAVY_DRAWS_NS + SMALL_DRAWS_NS),
        ] {
            for timing in timings {
                let variables = format!("PRETEND_GPU=Pretended PRETEND_HOLDS={held_commands} {pauses}");
                let mut times_ns = record_gpu_times(&sandbox, timing, &variables, "16 6");
                let context = format!("{timing} {variables}: {times_ns:?}");
                assert!(times_ns.iter().all(|&ns| ns < work_ns + PAUSE_NS / 10), "{context}");
                // The first frame shows when the driver starts, and may lack some time.
                times_ns[1..].sort_unstable();
                assert!(times_ns[3].abs_diff(work_ns) < work_ns / 20, "{context}");
            }
        }
    }

    #[test]
    fn work_that_an_unforeseen_pause_may_have_held_back_is_counted_in_a_notice() {
        let sandbox = need!(Sandbox::opengl());
        let variables = "PRETEND_GPU=Pretended PRETEND_HOLDS=2 PAUSE_AT=between_draws PAUSE_IN=5";
        let times_ns = record_gpu_times(&sandbox, "pass", variables, "16 7");
        let is_whole = times_ns[5].abs_diff(HEAVY_DRAWS_NS) < HEAVY_DRAWS_NS / 20;
        let is_counted = times_ns[5] < HEAVY_DRAWS_NS && sandbox.notice("waited_for_cpu").is_some();
        assert!(is_whole || is_counted, "{times_ns:?}");
    }
}
