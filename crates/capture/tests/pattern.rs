//! Steps are found in generated launches that have the structure of real programs.

#![cfg(test)]

use ergscope_capture::pattern::{Event, Pattern, StepEnd};

/// Reads words as events: `.` is a wait, `!` an optimizer's step, `>name` a copy, and `module/name` a kernel.
fn events(text: &str) -> Vec<Event> {
    let event = |word: &str| match (word, word.split_once('/')) {
        (".", _) => Event::wait(),
        ("!", _) => Event::range_end("Optimizer.step#SGD.step").unwrap(),
        _ if word.starts_with('>') => Event::transfer(word),
        (_, Some((module, name))) => Event::kernel(name, Some(module), 1000),
        (_, None) => Event::kernel(word, None::<&str>, 1000),
    };
    text.split_whitespace().map(event).collect()
}

/// Returns how many events each step has.
fn step_lengths(text: &str) -> Vec<usize> {
    let events = events(text);
    let Some(mut pattern) = Pattern::find(&events) else { return Vec::new() };
    let mut ends = vec![0];
    for (position, event) in events.iter().enumerate() {
        ends.extend(pattern.follow(event).map(|end| position + usize::from(end == StepEnd::After)));
    }
    ends.extend(pattern.is_in_tail().then_some(events.len()));
    ends.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn layers(count: usize, kernels: &str) -> String {
    format!("{kernels} ").repeat(count)
}

fn layers_with_modules(count: usize) -> String {
    (0..count).map(|layer| format!("{layer}/norm {layer}/gemm {layer}/gelu ")).collect()
}

#[test]
fn a_step_is_the_loop_around_the_layers_and_holds_what_leads_up_to_it() {
    let step = format!(">in fill embed {} head loss fill ", layers(12, "norm gemm attend gemm gelu"));
    let run = format!("{} {} >out", layers(20, ">weights"), step.repeat(5));
    assert_eq!(step_lengths(&run), [86, 66, 66, 66, 66]);
}

#[test]
fn accumulated_batches_are_one_step_of_the_optimizer() {
    let step = format!("{} adam ! ", format!(">in {} loss . ", layers_with_modules(4)).repeat(8));
    assert_eq!(step_lengths(&step.repeat(4)), [122; 4]);
}

#[test]
fn steps_that_a_loss_scaler_skips_count_too() {
    let skipped = format!("{} unscale . ", layers_with_modules(6));
    let run = format!("{}{}", skipped.repeat(2), format!("{skipped} adam ! ").repeat(10));
    assert_eq!(step_lengths(&run).len(), 12);
}

#[test]
fn each_decoded_token_is_a_step_and_a_prompt_is_not() {
    let token = format!("embed {} head argmax >out . ", layers(8, "norm gemv attend"));
    let prompt = format!("mask range sum embed {} head argmax >out . ", layers(8, "norm gemm attend"));
    assert_eq!(step_lengths(&format!("{prompt}{}", token.repeat(19)).repeat(4)).len(), 80);
}

#[test]
fn logging_now_and_then_makes_no_longer_step() {
    let run = format!("{} reduce >out . ", "advect project ".repeat(10)).repeat(6);
    assert_eq!(step_lengths(&run).len(), 60);
}

#[test]
fn the_sweeps_of_a_solver_lie_within_its_time_step() {
    assert_eq!(step_lengths(&format!("init {} reduce . ", layers(20, "jacobi")).repeat(15)), [23; 15]);
    assert_eq!(step_lengths(&format!("init {} reduce . ", layers(20, "red black")).repeat(15)), [43; 15]);
}

#[test]
fn what_does_not_repeat_has_no_steps() {
    let different: String = (0..300).map(|kernel| format!("k{kernel} fill k{} ", kernel + 1000)).collect();
    let one_pass = format!("{} {}", layers(12, "norm gemm gelu"), layers(12, "dgelu dgemm wgrad dnorm"));
    let two_passes = format!("fill {}", "conv relu pool gemm loss fill ".repeat(2));
    let between_copies: String = (0..5).map(|kernel| format!(">a >b >c k{kernel} >d >e . ")).collect();
    for run in ["", "a b a b", &two_passes, &between_copies, &different, &one_pass, &layers_with_modules(24)]
    {
        assert_eq!(step_lengths(run), [0; 0], "{run}");
    }
}

#[test]
fn replays_of_a_captured_step_count_although_the_optimizer_marks_none() {
    let step = format!("{} loss adam ", layers_with_modules(4));
    let run = format!("{} ! {}", format!("{step} ! ").repeat(3), step.repeat(30));
    assert_eq!(step_lengths(&run).len(), 33);
}
