//! The traces of JAX's profiler.

use ergscope_capture::schema;
use ergscope_model::callers::CallerKind;
use serde_json::json;

use crate::common::{Samples, import};
use crate::traces::{erg_stacks, frames, stack, table};

const TRACE: &str = r#"{"traceEvents":[
{"ph":"M","pid":1,"name":"process_name","args":{"name":"/device:GPU:0"}},
{"ph":"M","pid":1,"tid":14,"name":"thread_name","args":{"name":"Stream #14(Compute)"}},
{"ph":"M","pid":1,"tid":99,"name":"thread_name","args":{"name":"XLA Ops"}},
{"ph":"M","pid":701,"name":"process_name","args":{"name":"/host:CPU"}},
{"ph":"X","pid":701,"tid":5,"ts":0,"dur":50,"name":"$train.py:9 run"},
{"ph":"X","pid":701,"tid":5,"ts":1,"dur":20,"name":"train","args":{"step_num":"0"}},
{"ph":"X","pid":701,"tid":5,"ts":2,"dur":15,"name":"$pjit.py:80 cache_miss"},
{"ph":"X","pid":701,"tid":5,"ts":3,"dur":1,"name":"cuLaunchKernel","args":{"correlation_id":"1"}},
{"ph":"X","pid":701,"tid":5,"ts":5,"dur":1,"name":"cuLaunchKernel","args":{"correlation_id":"2"}},
{"ph":"X","pid":701,"tid":5,"ts":7,"dur":1,"name":"cuMemcpyHtoDAsync","args":{"correlation_id":"3"}},
{"ph":"X","pid":1,"tid":14,"ts":10,"dur":10,"name":"gemm","args":{"correlation_id":"1","hlo_op":"dot.2",
 "kernel_details":"regs:32 grid:64,1,1 occ_pct:12.5","name":"jit(f)/jvp(a/b)/dot_general","source":"/home/ada/net.py:4"}},
{"ph":"X","pid":1,"tid":14,"ts":20,"dur":5,"name":"fusion","args":{"correlation_id":"2","kernel_details":"",
 "hlo_module":"jit_f","hlo_op":"add.1","tf_op":"XlaModule:"}},
{"ph":"X","pid":1,"tid":14,"ts":25,"dur":5,"name":"MemcpyH2D","args":{"correlation_id":"3",
 "memcpy_details":"kind_src:pageable kind_dst:device size:64"}},
{"ph":"X","pid":1,"tid":99,"ts":10,"dur":10,"name":"dot.2"},{}]}"#;

#[test]
fn kernels_have_their_line_scopes_and_operation() {
    let imported = import(TRACE);
    assert_eq!(
        erg_stacks(&imported),
        [
            "gemm: run > cache_miss > <traced> > jit(f) > jit(f)/jvp(a/b) > dot_general",
            "fusion: run > cache_miss > jit_f > add.1",
            "MemcpyH2D: run > cache_miss",
        ]
    );
    let callers = table::<schema::Caller>(&imported);
    let files =
        callers.iter().filter_map(|level| Some((level.file.as_deref()?, level.line?, level.is_library)));
    assert_eq!(Vec::from_iter(files), [("train.py", 9, false), ("pjit.py", 80, true), ("net.py", 4, false)]);
    let args = Vec::from_iter(imported.ergs().into_iter().map(|erg| erg.args));
    let of_kernel = json!({ "registers": 32, "grid": [64, 1, 1], "estimated_occupancy_percent": 12.5 });
    assert_eq!(args, [Some(of_kernel), None, Some(json!({ "host_memory": "pageable", "bytes": 64 }))]);
    assert_eq!((frames(&imported), imported.summary().shaders), (vec!["1..30 3".into()], 2));
    assert_eq!(Vec::from_iter(table::<schema::Process>(&imported).iter().map(|process| process.pid)), [None]);
}

#[test]
fn the_sample_has_three_steps_with_or_without_its_marks() {
    let samples = ergscope_harness::need!(Samples::find());
    let file = std::fs::File::open(samples.path("xplane/jax-h200.trace.json.gz")).unwrap();
    let json = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
    for imported in [import(&json), import(json.replace("step_num", "unknown"))] {
        let summary = imported.summary();
        assert_eq!((summary.ergs, summary.shaders), (87, 7));
        assert!(summary.duration_sum_ns.unwrap().abs_diff(1_880_940) < 10, "{:?}", summary.duration_sum_ns);
        assert_eq!(
            Vec::from_iter(table::<schema::Frame>(&imported).iter().map(|frame| frame.erg_count)),
            [29; 3]
        );
        let callers = table::<schema::Caller>(&imported);
        for erg in table::<schema::Erg>(&imported) {
            let [function, module] = stack(&callers, erg.caller)[..] else { panic!("{erg:?}") };
            assert_eq!(
                (function.file.as_deref(), function.line, function.is_library),
                (Some("jx.py"), Some(9), false)
            );
            assert_eq!((module.kind, module.name.as_str()), (CallerKind::Module, "jit_train"));
        }
    }
}
