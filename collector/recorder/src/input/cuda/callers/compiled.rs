//! Finds the operators that `torch.compile` has fused into a kernel. It lists them in a comment above each launch.

/// The folder into which PyTorch writes the Python code that launches its kernels.
const GENERATED_FOLDER: &str = "/torchinductor";
const OPERATOR_LIST: &str = "Original ATen: [";
/// A launch of a Triton kernel.
const LAUNCH: &str = ".run(";

/// The generated file that was read last. Its launches come one after the other.
#[derive(Default)]
pub struct CompiledCode {
    path: String,
    text: String,
}

impl CompiledCode {
    /// Returns a name such as `aten::add + aten::gelu`, if that line of a generated file launches a kernel.
    pub fn operators_at(&mut self, path: &str, line: u32) -> Option<String> {
        if !path.contains(GENERATED_FOLDER) {
            return None;
        }
        if self.path != path {
            path.clone_into(&mut self.path);
            self.text = std::fs::read_to_string(path).unwrap_or_default();
        }
        operators_above(&self.text, line)
    }
}

fn operators_above(text: &str, line: u32) -> Option<String> {
    let mut lines: Vec<&str> = text.lines().take(line as usize).collect();
    lines.pop().filter(|launch| launch.contains(LAUNCH))?;
    let mut since_last_launch =
        lines.iter().rev().take_while(|line| !line.contains(LAUNCH) && !line.contains("extern_kernels."));
    let (_, list) = since_last_launch.find_map(|line| line.split_once(OPERATOR_LIST))?;
    let names: Vec<String> =
        list.split_once(']')?.0.split_terminator(", ").map(|name| name.replacen('.', "::", 1)).collect();
    (!names.is_empty()).then(|| names.join(" + "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_gets_the_operators_of_its_own_comment_only() {
        let text = "# Topologically Sorted Source Nodes: [x, y], Original ATen: [aten.add, aten.gelu]
            stream0 = get_raw_stream(0)
            triton_poi_fused_add_gelu_0.run(buf0, arg1, 4096, stream=stream0)
            triton_poi_fused_1.run(buf1, 4096, stream=stream0)";
        let found = [2, 3, 4].map(|line| operators_above(text, line));
        assert_eq!(found, [None, Some("aten::add + aten::gelu".into()), None]);
    }
}
