//! Rewords the findings that graphics and CUDA share, so that a program with kernels reads of kernels and steps.

use ergscope_api::findings::{Finding, FindingKind};

fn in_steps(text: &str) -> String {
    text.replace("Frame", "Step").replace("frame", "step")
}

pub fn for_kernels(finding: &mut Finding) {
    let (title, advice) = match finding.kind {
        FindingKind::CompileInFrame => (
            "Kernels load inside a step",
            "Run each shape and each branch once before the steps that matter, or set CUDA_MODULE_LOADING=EAGER.",
        ),
        FindingKind::GpuHitch => (
            finding.kind.title(),
            "The GPU took far longer than in a usual step. Look for work that only this step has. If its work is the usual, another program may have held the GPU.",
        ),
        FindingKind::WaitsForCpu => (
            finding.kind.title(),
            "The GPU had no kernel queued. Record the program again, so that the capture holds the lines behind the gaps.",
        ),
        _ => return,
    };
    title.clone_into(&mut finding.title);
    advice.clone_into(&mut finding.advice);
    finding.subject = in_steps(&finding.subject);
    for evidence in &mut finding.evidence {
        evidence.name = in_steps(&evidence.name);
    }
}
