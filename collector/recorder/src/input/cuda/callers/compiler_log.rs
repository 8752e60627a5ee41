//! Reads the logs of `torch.compile`, which say from which line of the model each node of a graph comes.
//!
//! An entry is a line that ends in JSON, and then a text whose lines start with a tab. A compilation logs the graph that
//! it has traced. For each file that it generates, it logs the lowered graph and then the file's path.
//!
//! A file and its lowered graph may come from PyTorch's cache, and so from an older version of the model. Only the traced
//! graph is always new, so every line that is returned comes from there.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;

const TRACED_GRAPH: &str = "dynamo_output_graph";
const LOWERED_GRAPH: &str = "inductor_post_grad_graph";
const GENERATED_FILE: &str = "inductor_output_code";
/// A backward graph is given the gradients under this name.
const GRADIENT_INPUT: &str = " tangents_";

/// A line of the model.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    pub file: String,
    pub line: u32,
    pub function: String,
    code: String,
}

impl Origin {
    /// Reads a comment such as `# File: model.py:7 in forward, code: x = self.up(x)`.
    fn in_comment(comment: &str) -> Option<Self> {
        let (place, code) = comment.split_once("File: ")?.1.split_once(", code: ")?;
        let (file_and_line, function) = place.rsplit_once(" in ")?;
        let (file, line) = file_and_line.rsplit_once(':')?;
        Some(Self {
            file: file.into(),
            line: line.parse().ok()?,
            function: function.into(),
            code: code.into(),
        })
    }

    /// Whether this is the same statement, which an edit may have moved.
    fn is_same_code(&self, other: &Self) -> bool {
        self.function == other.function && self.code == other.code
    }
}

struct Node {
    name: String,
    /// The name of its ATen operator, in a lowered graph.
    operator: Option<String>,
    origin: Option<Arc<Origin>>,
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    is_backward: bool,
    /// The origin in the last comment.
    current: Option<Arc<Origin>>,
}

impl Graph {
    /// Reads a line such as `mm_3: "f32[8, 4]" = torch.ops.aten.mm.default(view, permute)`.
    fn add_line(&mut self, line: &str) {
        if line.starts_with('#') {
            self.current = Origin::in_comment(line).map(Arc::new);
        } else if line.starts_with("def ") {
            self.is_backward |= line.contains(GRADIENT_INPUT);
            self.current = None;
        } else if let Some((target, value)) = line.split_once(" = ") {
            let name = target.split(':').next().unwrap_or(target).to_owned();
            let operator = value.strip_prefix("torch.ops.aten.").and_then(|call| call.split('.').next());
            self.nodes.push(Node {
                name,
                operator: operator.map(str::to_owned),
                origin: self.current.clone(),
            });
        }
    }

    /// Graphs within a graph use the same names again.
    fn origins_named<'a>(&'a self, name: &str) -> impl Iterator<Item = Option<&'a Origin>> {
        self.nodes.iter().filter(move |node| node.name == name).map(|node| node.origin.as_deref())
    }
}

/// Returns the value if there is one, and all others are equal to it.
fn unanimous<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)?
}

/// The graphs from which one file was generated.
struct Compilation {
    traced: Arc<Graph>,
    lowered: Graph,
}

impl Compilation {
    /// Returns where a line of the lowered graph stands now.
    fn renew(&self, old: &Origin) -> Option<&Origin> {
        let all = self.traced.nodes.iter().filter_map(|node| node.origin.as_deref());
        let mut same_code = all.filter(|origin| origin.is_same_code(old));
        unanimous(same_code.clone().map(Some)).or_else(|| same_code.find(|origin| *origin == old))
    }

    /// A node of the forward pass is named as in the traced graph, and one of the backward pass as in the lowered one.
    fn origin_of(&self, name: &str, operator: Option<&str>) -> Option<&Origin> {
        let lowered = self.lowered.origins_named(name).filter(|_| self.lowered.is_backward);
        let origin = unanimous(self.traced.origins_named(name).chain(lowered.map(|old| self.renew(old?))))?;
        // Where the lowered graph has no such work for that line, the name has come to mean something else.
        let confirms = |node: &Node| {
            let is_of_operator =
                |operator: &str| node.operator.as_ref().is_some_and(|own| operator.ends_with(own));
            node.origin.as_ref().is_some_and(|old| old.is_same_code(origin))
                && operator.is_none_or(is_of_operator)
        };
        self.lowered.nodes.iter().any(confirms).then_some(origin)
    }
}

enum GraphKind {
    Traced,
    Lowered,
}

/// How far one process's log has been read. The keys are the ids of compilations.
#[derive(Default)]
struct Log {
    read_bytes: u64,
    /// The graph whose text is being read.
    open: Option<(GraphKind, String, Graph)>,
    traced: HashMap<String, Arc<Graph>>,
    lowered: HashMap<String, Graph>,
}

impl Log {
    /// Returns the path and the graphs of a generated file, if the line names one.
    fn add_line(&mut self, line: &str) -> Option<(String, Compilation)> {
        if line.starts_with('\t') {
            self.open.as_mut()?.2.add_line(line.trim());
            return None;
        }
        match self.open.take() {
            Some((GraphKind::Traced, id, graph)) => drop(self.traced.insert(id, Arc::new(graph))),
            Some((GraphKind::Lowered, id, graph)) => drop(self.lowered.insert(id, graph)),
            None => {}
        }
        let entry: Value = serde_json::from_str(line.split_once("] ")?.1).ok()?;
        let id =
            format!("{}/{}/{}", entry["compiled_autograd_id"], entry["frame_id"], entry["frame_compile_id"]);
        let is_named = |name: &str| entry.get(name).is_some() || entry["artifact"]["name"] == name;
        if is_named(TRACED_GRAPH) {
            self.open = Some((GraphKind::Traced, id, Graph::default()));
            return None;
        }
        if is_named(LOWERED_GRAPH) {
            self.open = Some((GraphKind::Lowered, id, Graph::default()));
            return None;
        }
        let path = entry[GENERATED_FILE]["filename"].as_str()?;
        let traced = Arc::clone(self.traced.get(&id)?);
        Some((path.to_owned(), Compilation { traced, lowered: self.lowered.remove(&id)? }))
    }

    fn read_on(&mut self, path: &Path, files: &mut HashMap<String, Vec<Compilation>>) -> io::Result<()> {
        let mut reader = BufReader::new(File::open(path)?);
        reader.seek(SeekFrom::Start(self.read_bytes))?;
        let mut line = Vec::new();
        // A line without its end is still being written.
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.read_bytes += line.len() as u64;
            if let Some((file, compilation)) = self.add_line(&String::from_utf8_lossy(&line)) {
                files.entry(file).or_default().push(compilation);
            }
            line.clear();
        }
        Ok(())
    }
}

pub struct CompilerLogs {
    pub folders: BTreeSet<PathBuf>,
    /// A folder that the user has chosen may hold the logs of earlier runs.
    since: SystemTime,
    logs: HashMap<PathBuf, Log>,
    /// The compilations of each generated file. Equal graphs share a file.
    files: HashMap<String, Vec<Compilation>>,
}

impl Default for CompilerLogs {
    fn default() -> Self {
        Self {
            folders: BTreeSet::new(),
            since: SystemTime::now(),
            logs: HashMap::new(),
            files: HashMap::new(),
        }
    }
}

impl CompilerLogs {
    /// A log that cannot be read costs only its lines.
    pub fn read_new_entries(&mut self) {
        let entries = self.folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        for entry in entries {
            let is_new =
                |file: std::fs::Metadata| file.is_file() && file.modified().is_ok_and(|at| at >= self.since);
            if entry.metadata().is_ok_and(is_new) {
                let _ = self.logs.entry(entry.path()).or_default().read_on(&entry.path(), &mut self.files);
            }
        }
    }

    /// Returns the line of a node that a generated file names, unless that is in doubt. `operator` is the one that a
    /// library runs for the node, if any does.
    pub fn origin_of(&self, file: &str, node: &str, operator: Option<&str>) -> Option<Origin> {
        unanimous(self.files.get(file)?.iter().map(|compilation| compilation.origin_of(node, operator)))
            .cloned()
    }
}
