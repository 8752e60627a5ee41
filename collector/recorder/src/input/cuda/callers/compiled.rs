//! Finds what a launch in the code that `torch.compile` has generated stands for. A comment above each launch lists the
//! graph's nodes and the operators that went into it.

use super::compiler_log::{CompilerLogs, Origin};

/// The folder into which PyTorch writes the Python code that launches its kernels.
const GENERATED_FOLDER: &str = "/torchinductor";
const OPERATOR_LIST: &str = "Original ATen: [";
/// Before PyTorch 2.5 the nodes are sorted by name, and say nothing of which is the kernel's result.
const NODE_LIST: &str = "Topologically Sorted Source Nodes: [";
const TRITON_LAUNCH: &str = ".run(";
/// These come before the name of an operator that the compiler leaves to a library.
const LIBRARY_CALLS: [&str; 2] = ["extern_kernels.", "torch.ops.aten."];

#[derive(Debug, Default, PartialEq)]
pub struct CompiledLaunch {
    /// A name such as `aten::add + aten::gelu`. A call of a library has none, because PyTorch reports it as an operator.
    pub operators: Option<String>,
    /// The model's line of the kernel's last operation.
    pub origin: Option<Origin>,
}

#[derive(Default)]
pub struct CompiledCode {
    pub logs: CompilerLogs,
    /// The generated file that was read last. Its launches come one after the other.
    path: String,
    text: String,
}

impl CompiledCode {
    /// Returns `None` unless that line is a launch in a generated file.
    pub fn launch_at(&mut self, path: &str, line: u32) -> Option<CompiledLaunch> {
        if !path.contains(GENERATED_FOLDER) {
            return None;
        }
        if self.path != path {
            path.clone_into(&mut self.path);
            self.text = std::fs::read_to_string(path).unwrap_or_default();
        }
        let (launch, comment) = launch_with_comment(&self.text, line)?;
        self.logs.read_new_entries();
        let library_operator = library_operator(launch);
        let operators = list_after(comment, OPERATOR_LIST).map(|name| name.replacen('.', "::", 1));
        let operators = Some(Vec::from_iter(operators).join(" + "));
        let last_node = list_after(comment, NODE_LIST).last();
        Some(CompiledLaunch {
            operators: operators.filter(|names| !names.is_empty() && library_operator.is_none()),
            origin: last_node.and_then(|node| self.logs.origin_of(path, node, library_operator)),
        })
    }
}

fn library_operator(line: &str) -> Option<&str> {
    let statement = line.trim_start();
    let call = statement
        .strip_prefix("buf")
        .and_then(|rest| rest.split_once(" = "))
        .map_or(statement, |(_, call)| call);
    LIBRARY_CALLS.iter().find_map(|prefix| call.strip_prefix(prefix))?.split(['.', '(']).next()
}

fn is_launch(line: &str) -> bool {
    line.contains(TRITON_LAUNCH) || library_operator(line).is_some()
}

/// Returns the line of that number if it is a launch, and the comment that lies between it and the launch before.
fn launch_with_comment(text: &str, line: u32) -> Option<(&str, &str)> {
    let mut lines: Vec<&str> = text.lines().take(line as usize).collect();
    let launch = lines.pop().filter(|line| is_launch(line))?;
    let mut since_last_launch = lines.into_iter().rev().take_while(|line| !is_launch(line));
    Some((launch, since_last_launch.find(|line| line.contains(OPERATOR_LIST))?))
}

fn list_after<'a>(comment: &'a str, heading: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let list = comment.split_once(heading).and_then(|(_, rest)| rest.split_once(']'));
    list.map_or("", |(list, _)| list).split_terminator(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_gets_the_operators_of_its_own_comment_only() {
        let text = "# Topologically Sorted Source Nodes: [x, y], Original ATen: [aten.add, aten.gelu]
            stream0 = get_raw_stream(0)
            triton_poi_fused_add_gelu_0.run(buf0, arg1, 4096, stream=stream0)
            triton_poi_fused_1.run(buf1, 4096, stream=stream0)
            # Topologically Sorted Source Nodes: [z], Original ATen: [aten.mm]
            extern_kernels.mm(buf0, buf1, out=buf2)
            triton_poi_fused_2.run(buf2, 4096, stream=stream0)";
        let path = "/tmp/torchinductor/c1.py";
        let mut code = CompiledCode { path: path.into(), text: text.into(), ..CompiledCode::default() };
        let found =
            [2, 3, 4, 6, 7].map(|line| code.launch_at(path, line).and_then(|launch| launch.operators));
        assert_eq!(found, [None, Some("aten::add + aten::gelu".into()), None, None, None]);
    }
}
