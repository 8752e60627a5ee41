//! A program with one fault gets that fault first, with its line, and the mended program gets no finding.

use ergscope_api::Selection;
use ergscope_api::findings::Finding;
use ergscope_api::idle::Bound;
use ergscope_query::Analysis;

use crate::program::{MS, Program, Recorded, US};

const MODEL: &str = "train.py:10:step > aten::relu";

fn findings(capture: &Analysis) -> Vec<Finding> {
    capture.findings(&Selection::default()).unwrap().rows
}

/// Each finding's kind and line.
fn verdicts(capture: &Analysis) -> Vec<String> {
    let verdict = |finding: Finding| match finding.caller.and_then(|caller| caller.line) {
        Some(line) => format!("{} {line}", finding.kind),
        None => finding.kind.to_string(),
    };
    findings(capture).into_iter().map(verdict).collect()
}

fn with_product(device: &'static str, kernel: &str, duration_ns: u64, shapes: &str) -> Recorded {
    Program::of_steps(|program, _| {
        program.device = device;
        program.launch("relu", MS, MODEL);
        program.launch(kernel, duration_ns, &format!("train.py:11:step > @lm_head > aten::mm > {shapes}"));
    })
}

#[test]
fn a_misaligned_product_names_its_dimension_and_the_padding() {
    let slow_kernel = "cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1";
    let odd = "bfloat16[4096, 768], bfloat16[768, 50257]";
    let capture = with_product("NVIDIA H200", slow_kernel, 3 * MS, odd);
    assert_eq!(verdicts(&capture), ["misaligned_matrix 11"]);
    let finding = &findings(&capture)[0];
    assert!(finding.advice.starts_with("Pad the dimension 50,257 to 50,304."), "{}", finding.advice);
    // Eight of the ten steps are after the warm-up.
    assert_eq!(finding.time_ns, 8 * 3 * MS);
    assert_eq!(capture.totals(&finding.selection).unwrap().ergs, 10);
    let text = capture.first_screen().unwrap().text;
    let expected =
        "Misaligned matrix products: 75.0% of GPU time, aten::mm in lm_head, at train.py:11 (step).";
    // The CPU launches a step in 10 µs, and never waits for it.
    assert_eq!(text, format!("Step 4.000 ms, bound by the GPU. {expected}"));

    // A low rate is evidence too. An odd dimension alone is none, and nor is a slow kernel on even dimensions.
    assert_eq!(verdicts(&with_product("NVIDIA H200", "nvjet_tst", 3 * MS, odd)), ["misaligned_matrix 11"]);
    assert!(verdicts(&with_product("NVIDIA H200", "nvjet_tst", 500 * US, odd)).is_empty());
    assert!(verdicts(&with_product("Some GPU", "nvjet_tst", 3 * MS, odd)).is_empty());
    let padded = "bfloat16[4096, 768], bfloat16[768, 50304]";
    assert!(verdicts(&with_product("NVIDIA H200", slow_kernel, 3 * MS, padded)).is_empty());
}

#[test]
fn float32_without_tensor_cores_is_named_where_the_gpu_has_them() {
    let plain = "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize128x128x8_stage3_ffma_aligna4_alignc4";
    let tf32 = "sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x128x32";
    let shapes = "float32[4096, 4096], float32[4096, 4096]";
    assert_eq!(verdicts(&with_product("NVIDIA H200", plain, 3 * MS, shapes)), ["no_tensor_cores 11"]);
    assert!(verdicts(&with_product("NVIDIA H200", tf32, 400 * US, shapes)).is_empty());
    assert!(verdicts(&with_product("Tesla T4", plain, 30 * MS, shapes)).is_empty());
}

#[test]
fn a_wait_comes_before_the_precision_while_the_cpu_is_the_bound() {
    let capture = Program::of_steps(|program, _| {
        for _ in 0..20 {
            program.launch("ampere_sgemm_128x64_nn", 60 * US, MODEL);
            program.synchronise("train.py:8:step > aten::item");
            program.work(35 * US, MODEL);
        }
    });
    assert_eq!(verdicts(&capture), ["idle_synchronisation 8", "no_tensor_cores 10"]);
}

/// A step whose kernels take 1.8 ms, and which the CPU launches in 1.5 ms.
fn healthy_step(program: &mut Program) {
    for _ in 0..60 {
        program.work(20 * US, MODEL);
        program.launch("relu", 30 * US, MODEL);
    }
}

#[test]
fn a_healthy_program_has_no_finding() {
    let capture = Program::of_steps(|program, step| {
        program.work(
            if step == 0 { 900 * MS } else { 0 },
            "train.py:2:main > torch/_dynamo/convert_frame.py:9:f",
        );
        program.copy("HtoD", "pinned", 100 * US, MODEL);
        healthy_step(program);
    });
    assert!(verdicts(&capture).is_empty());
    assert_eq!(capture.summary(&Selection::default()).unwrap().bound, Some(Bound::Gpu));
}

#[test]
fn a_loader_that_stalls_now_and_then_is_no_outlier() {
    let mut program = Program::new();
    for step in 0..200 {
        let stall_ns = if step % 32 == 0 { 100 * MS } else { 0 };
        program.work(stall_ns, "train.py:3:main > torch/utils/data/dataloader.py:7:f");
        healthy_step(&mut program);
        program.end_step();
    }
    assert_eq!(verdicts(&program.finish()), ["idle_input 3"]);
}

#[test]
fn a_program_that_the_cpu_bounds_gets_its_largest_cause_however_small() {
    let capture = Program::of_steps(|program, _| {
        program.launch("relu", 0, MODEL);
        program.work(2200 * US, "train.py:4:log");
        program.launch("relu", 0, MODEL);
        program.work(2000 * US, "train.py:3:main > torch/utils/data/dataloader.py:7:f");
        program.launch("long", 20 * MS, MODEL);
        program.rank.cpu_ns = program.rank.gpu_ns;
    });
    assert_eq!(capture.summary(&Selection::default()).unwrap().bound, Some(Bound::Cpu));
    assert_eq!(verdicts(&capture), ["idle_host 4"]);
}

#[test]
fn a_native_program_gets_no_advice_on_pytorch() {
    let capture = Program::of_steps(|program, _| {
        for _ in 0..100 {
            program.work(20 * US, "solver.cu:9:main");
            program.launch("sweep", US, "solver.cu:9:main");
        }
    });
    assert_eq!(verdicts(&capture), ["idle_launches 9"]);
    assert!(!findings(&capture)[0].advice.contains("torch"));
}

#[test]
fn each_cause_of_idle_time_is_named_with_its_line() {
    type Fault = fn(&mut Program, u32);
    let cases: [(&str, Fault); 6] = [
        ("idle_input 3", |program, _| {
            program.work(10 * MS, "train.py:3:main > torch/utils/data/dataloader.py:7:f")
        }),
        ("idle_host 4", |program, _| program.work(10 * MS, "train.py:4:log")),
        ("idle_upload 5", |program, _| program.copy("HtoD", "pageable", 4 * MS, "train.py:5:main")),
        ("idle_allocation 6", |program, _| {
            program.call("cudaMalloc", program.rank.cpu_ns + 4 * MS, 0..0, "train.py:6:main")
        }),
        ("idle_compile 7", |program, step| {
            program.work(
                if step == 6 { 900 * MS } else { 0 },
                "train.py:7:main > torch/_dynamo/convert_frame.py:9:f",
            );
        }),
        ("idle_synchronisation 8", |program, _| {
            for _ in 0..20 {
                program.launch("sum", 150 * US, MODEL);
                program.copy("DtoH", "pageable", US, "train.py:8:step > aten::item");
                program.work(100 * US, MODEL);
            }
        }),
    ];
    for (verdict, fault) in cases {
        let capture = Program::of_steps(|program, step| {
            fault(program, step);
            healthy_step(program);
        });
        assert_eq!(verdicts(&capture), [verdict]);
    }
}

#[test]
fn tiny_kernels_are_bound_by_launches_although_each_step_synchronises() {
    let capture = Program::of_steps(|program, _| {
        for _ in 0..300 {
            program.work(10 * US, MODEL);
            program.launch("relu", 2 * US, MODEL);
        }
        program.synchronise("train.py:8:step");
    });
    assert_eq!(verdicts(&capture), ["idle_launches 10"]);
    assert!(findings(&capture)[0].advice.contains("CUDA graph"));
    assert_eq!(capture.summary(&Selection::default()).unwrap().bound, Some(Bound::Cpu));
}

/// Two ranks that compute for so long, and then are in one collective until a millisecond after the later is done.
fn two_ranks(compute_ns: [u64; 2]) -> Recorded {
    Program::of_steps(|program, _| {
        for rank in [1, 0] {
            program.switch_to(rank);
            let own_ns = compute_ns[rank as usize];
            program.launch("relu", own_ns, MODEL);
            program.launch("ncclDevKernel_AllReduce", compute_ns[0].max(compute_ns[1]) - own_ns + MS, MODEL);
        }
    })
}

#[test]
fn the_straggler_is_the_rank_that_the_others_wait_for() {
    let capture = two_ranks([4 * MS, 7 * MS]);
    assert_eq!(verdicts(&capture), ["straggler"]);
    assert_eq!(
        (findings(&capture)[0].subject.as_str(), findings(&capture)[0].time_ns),
        ("Rank 1", 8 * 3 * MS)
    );
    let rows = capture.processes(&Selection::default()).unwrap().into_iter();
    let rows: Vec<_> =
        rows.map(|row| (row.compute_ns, row.communication_ns, row.overlap_ns, row.is_straggler)).collect();
    assert_eq!(
        rows,
        [(Some(40 * MS), Some(40 * MS), Some(0), false), (Some(70 * MS), Some(10 * MS), Some(0), true)]
    );
    assert!(verdicts(&two_ranks([7 * MS, 7 * MS + 100 * US])).is_empty());
}
