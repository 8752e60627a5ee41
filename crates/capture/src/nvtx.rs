//! How NVTX ranges are named as passes, and which of them are frames. Recordings and imports follow the same rules.

use std::borrow::Cow;

/// The names of a range that is a frame, unless the user gives another.
const USUAL_FRAME_NAMES: [&str; 4] = ["frame", "step", "iteration", "ProfilerStep"];
/// PyTorch's `emit_nvtx` puts a serial number after each of these.
const SERIAL_FIELDS: [&str; 3] = [", seq = ", ", stashed seq = ", ", op_id = "];
/// PyTorch lists further serial numbers from here to the end of the name.
const SERIAL_LIST: &str = ", input_op_ids = ";

/// Removes the numbers that PyTorch gives each range, which would make each a pass of its own.
pub fn without_serials(name: &str) -> Cow<'_, str> {
    let name = name.split_once(SERIAL_LIST).map_or(name, |(before, _)| before);
    if !name.contains(" = ") {
        return name.into();
    }

    let mut kept = String::with_capacity(name.len());
    let mut rest = name;
    while let Some(comma) = rest.find(',') {
        kept.push_str(&rest[..comma]);
        rest = &rest[comma..];
        let value = SERIAL_FIELDS.iter().find_map(|field| rest.strip_prefix(field));
        match value.filter(|value| value.starts_with(|c: char| c.is_ascii_digit())) {
            Some(number) => rest = number.trim_start_matches(|c: char| c.is_ascii_digit()),
            None => {
                kept.push(',');
                rest = &rest[1..];
            }
        }
    }
    kept.push_str(rest);
    kept.into()
}

/// Returns `step` for `step 12`, `step_12` or `step#12`.
fn without_frame_number(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches([' ', '#', '_', '-', ':', '='])
}

/// The name without its number, if it is one that frames usually have.
pub fn usual_frame_name(name: &str) -> Option<&str> {
    let stem = without_frame_number(name);
    USUAL_FRAME_NAMES.iter().any(|usual| usual.eq_ignore_ascii_case(stem)).then_some(stem)
}

/// Whether this is one of the threads on which PyTorch runs `backward()`. The main thread waits meanwhile, so launches
/// on such a thread also lie in the main thread's ranges.
pub fn is_autograd_thread(thread_name: &str) -> bool {
    thread_name.starts_with("pt_autograd")
}

/// What the program called a range.
#[derive(Debug, Clone)]
pub struct RangeName {
    /// Libraries keep their ranges apart from the program's in domains. `None` is the default domain.
    domain: Option<String>,
    name: String,
}

impl RangeName {
    pub fn new(domain: Option<String>, name: &str) -> Self {
        Self { domain, name: without_serials(name).into_owned() }
    }

    /// The name of the range's span, such as `NCCL:AllReduce` for the name `AllReduce` in the domain `NCCL`.
    pub fn full_name(&self) -> String {
        self.with_domain(&self.name)
    }

    fn with_domain(&self, name: &str) -> String {
        match &self.domain {
            Some(domain) => format!("{domain}:{name}"),
            None => name.to_owned(),
        }
    }
}

/// The name that frames have, and the process whose ranges end them.
struct ChosenRange<P> {
    process: P,
    /// The name with its domain and without its number.
    name: String,
    has_domain: bool,
}

/// What a range stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RangeRole {
    /// The name of its passes. That of a frame has no number, so that all frames share their passes.
    pub pass_name: String,
    /// Whether its end ends a frame, unless it lies within another such range.
    pub is_frame: bool,
}

/// Chooses the ranges that are frames: those with the first fitting name, in the first process `P` that uses it.
pub struct FrameChooser<P> {
    requested_name: Option<String>,
    chosen: Option<ChosenRange<P>>,
    /// Whether a range in the default domain can be a frame. Those in other domains then cannot.
    has_frames_in_default_domain: bool,
}

impl<P: PartialEq> FrameChooser<P> {
    /// `requested_name` replaces the usual names. It may be given with or without its domain.
    pub fn new(requested_name: Option<String>) -> Self {
        Self { requested_name, chosen: None, has_frames_in_default_domain: false }
    }

    pub fn requested_name(&self) -> Option<&str> {
        self.requested_name.as_deref()
    }

    /// The name that the range would have as a frame, if it can be one.
    fn frame_name(&self, range: &RangeName) -> Option<String> {
        let stem = match &self.requested_name {
            Some(requested) => [&range.name, without_frame_number(&range.name)]
                .into_iter()
                .find(|stem| stem == requested || range.with_domain(stem) == *requested)?,
            None => usual_frame_name(&range.name)?,
        };
        Some(range.with_domain(stem))
    }

    /// Hears of a range before its turn, so that a library's range does not win over one of the program's own.
    pub fn preview(&mut self, range: &RangeName) {
        if !self.has_frames_in_default_domain && range.domain.is_none() && self.frame_name(range).is_some() {
            self.has_frames_in_default_domain = true;
            self.chosen.take_if(|chosen| chosen.has_domain);
        }
    }

    /// Call this for each range, in order of their starts.
    pub fn classify(&mut self, process: P, range: &RangeName) -> RangeRole
    where
        P: Copy,
    {
        let has_domain = range.domain.is_some();
        let can_be_frame = !(has_domain && self.has_frames_in_default_domain);
        if let Some(name) = self.frame_name(range).filter(|_| can_be_frame) {
            let chosen =
                self.chosen.get_or_insert_with(|| ChosenRange { process, name: name.clone(), has_domain });
            if chosen.name == name {
                return RangeRole { pass_name: name, is_frame: chosen.process == process };
            }
        }
        RangeRole { pass_name: range.full_name(), is_frame: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_numbers_go_and_all_else_stays() {
        for (name, expected) in [
            ("aten::mm, seq = 12, op_id = 345", "aten::mm"),
            (
                "MmBackward0, stashed seq = 1, op_id = 2, sizes = [[2, 3]], input_op_ids = [(1,0)]",
                "MmBackward0, sizes = [[2, 3]]",
            ),
            ("a, op_id = none, n = 3", "a, op_id = none, n = 3"),
        ] {
            assert_eq!(without_serials(name), expected);
        }
    }

    #[test]
    fn the_first_fitting_name_in_the_first_process_ends_frames() {
        let mut chooser = FrameChooser::new(None);
        let library = RangeName::new(Some("NCCL".into()), "step");
        chooser.preview(&RangeName::new(None, "Step#1"));
        let mut role = |process: u32, range: RangeName| {
            let role = chooser.classify(process, &range);
            (role.pass_name, role.is_frame)
        };
        assert_eq!(role(0, library), ("NCCL:step".into(), false));
        assert_eq!(role(0, RangeName::new(None, "Step#1")), ("Step".into(), true));
        assert_eq!(role(0, RangeName::new(None, "frame 7")), ("frame 7".into(), false));
        assert_eq!(role(1, RangeName::new(None, "Step#2")), ("Step".into(), false));
    }
}
