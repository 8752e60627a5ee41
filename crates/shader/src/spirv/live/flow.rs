//! An entry point with every call inlined: a node for each instruction, and where each value is written and read.

use rspirv::dr::Instruction;
use rspirv::spirv::{GlslStd450Op, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv::ir::ShaderIr;
use crate::spirv::operands::{branch_targets, id, ids, literal, storage_class};

pub const REORDER: &str = "reorder";
const MAX_NODES: usize = 500_000;

/// A position in the flow's lists of predecessors and successors.
pub type Node = usize;

/// A variable, or the result of an instruction, in one call of its function.
#[derive(Default)]
pub struct Value {
    pub id: Word,
    pub reads: Vec<Node>,
    pub writes: Vec<Node>,
    /// The nodes at which nothing of the value's old content is left.
    pub replaced: FxHashSet<Node>,
}

/// What an id stands for. The numbers are positions in `Flow::values`.
#[derive(Clone, Copy)]
enum Meaning {
    Result(usize),
    Variable(usize),
    /// A pointer to a part of a variable.
    Member(usize),
}

type Meanings = FxHashMap<Word, Meaning>;

#[derive(Default)]
pub struct Flow {
    pub predecessors: Vec<Vec<Node>>,
    pub successors: Vec<Vec<Node>>,
    pub values: Vec<Value>,
    pub calls: Vec<CallSite>,
}

/// A trace call, in one call of its function.
pub struct CallSite {
    pub node: Node,
    /// The position of the instruction in the module.
    pub position: usize,
}

/// The kind of call that an instruction makes. It goes by name, so that each vendor's and each extension's form counts.
pub fn call_kind(instruction: &Instruction) -> Option<&'static str> {
    let has = |parts: &[&str]| parts.iter().any(|part| instruction.class.opname.contains(part));
    if has(&["TraceRay", "TraceNV", "TraceMotion", "TraceReorder", "ExecuteShader"]) {
        Some("trace")
    } else if has(&["ExecuteCallable"]) {
        Some("callable")
    } else {
        has(&["ReorderThread"]).then_some(REORDER)
    }
}

/// Whether an instruction loads what can be loaded again after a trace call.
fn loads_input(ir: &ShaderIr, instruction: &Instruction) -> bool {
    use StorageClass::*;
    let from = id(instruction, 0).and_then(|pointer| ir.type_definition(pointer)).and_then(storage_class);
    instruction.class.opcode == Op::Load
        && matches!(from, Some(Input | Uniform | UniformConstant | PushConstant | ShaderRecordBufferKHR))
}

impl Flow {
    /// The result is `None` if the shader is too large.
    pub fn of(ir: &ShaderIr) -> Option<Self> {
        let mut flow = Self::default();
        let mut globals = Meanings::default();
        let start = flow.node(None)?;
        for variable in ir.code.iter().filter(|instruction| {
            instruction.class.opcode == Op::Variable
                && storage_class(instruction) == Some(StorageClass::Private)
        }) {
            flow.declare(variable, start, &mut globals);
        }
        flow.inline(ir, ir.entry, (&[], None), &globals, start)?;
        Some(flow)
    }

    fn node(&mut self, previous: Option<Node>) -> Option<Node> {
        let node = Some(self.predecessors.len()).filter(|&count| count < MAX_NODES)?;
        self.predecessors.push(Vec::new());
        self.successors.push(Vec::new());
        if let Some(previous) = previous {
            self.join(previous, node);
        }
        Some(node)
    }

    fn join(&mut self, from: Node, to: Node) {
        self.predecessors[to].push(from);
        self.successors[from].push(to);
    }

    fn value(&mut self, id: Word) -> usize {
        self.values.push(Value { id, ..Value::default() });
        self.values.len() - 1
    }

    fn declare(&mut self, variable: &Instruction, node: Node, meanings: &mut Meanings) -> Option<()> {
        let value = self.value(variable.result_id?);
        self.values[value].replaced.insert(node);
        self.values[value].writes.extend(id(variable, 1).map(|_| node));
        meanings.insert(variable.result_id?, Meaning::Variable(value));
        Some(())
    }

    fn read(&mut self, meaning: Option<&Meaning>, node: Node) {
        if let Some(&(Meaning::Result(value) | Meaning::Variable(value) | Meaning::Member(value))) = meaning {
            self.values[value].reads.push(node);
        }
    }

    fn read_all(&mut self, operands: impl Iterator<Item = Word>, meanings: &Meanings, node: Node) {
        for operand in operands {
            self.read(meanings.get(&operand), node);
        }
    }

    fn write(&mut self, meaning: Option<&Meaning>, node: Node) {
        if let Some(kind @ &(Meaning::Result(value) | Meaning::Variable(value) | Meaning::Member(value))) =
            meaning
        {
            self.values[value].writes.push(node);
            self.values[value].replaced.extend((!matches!(kind, Meaning::Member(_))).then_some(node));
        }
    }

    /// Adds the reads and the writes of any instruction but a call, a return, a phi and a variable.
    fn add_instruction(
        &mut self,
        ir: &ShaderIr,
        instruction: &Instruction,
        node: Node,
        meanings: &mut Meanings,
    ) {
        use Op::*;
        let first = id(instruction, 0).and_then(|operand| meanings.get(&operand)).copied();
        match (instruction.class.opcode, first) {
            (Store | CopyMemory, first) => {
                self.read_all(ids(instruction).skip(1), meanings, node);
                // A result as the target is an address in a buffer.
                if matches!(first, Some(Meaning::Result(_))) {
                    self.read(first.as_ref(), node)
                } else {
                    self.write(first.as_ref(), node)
                }
            }
            (
                AccessChain | InBoundsAccessChain | CopyObject,
                Some(Meaning::Variable(value) | Meaning::Member(value)),
            ) => {
                self.read_all(ids(instruction).skip(1), meanings, node);
                meanings.extend(instruction.result_id.map(|result| (result, Meaning::Member(value))));
            }
            (ExtInst, _)
                if id(instruction, 0)
                    .and_then(|set| ir.instruction_sets.get(&set))
                    .is_some_and(|set| set.starts_with("NonSemantic")) => {}
            (opcode, _) => {
                // GLSL's modf and frexp write through their last operand.
                let is_out = opcode == ExtInst
                    && matches!(
                        literal(instruction, 1).and_then(GlslStd450Op::from_u32),
                        Some(GlslStd450Op::Modf | GlslStd450Op::Frexp)
                    );
                let out = ids(instruction).last().filter(|_| is_out);
                self.read_all(ids(instruction).filter(|&operand| Some(operand) != out), meanings, node);
                self.write(out.and_then(|operand| meanings.get(&operand)), node);
                if !loads_input(ir, instruction) {
                    self.result(instruction, node, meanings);
                }
            }
        }
    }

    fn result(&mut self, instruction: &Instruction, node: Node, meanings: &mut Meanings) -> Option<()> {
        let meaning = Meaning::Result(self.value(instruction.result_type.and(instruction.result_id)?));
        self.write(Some(&meaning), node);
        meanings.insert(instruction.result_id?, meaning);
        Some(())
    }

    /// Adds one call of a function, which follows the node `from`. Returns the node at which the caller goes on.
    fn inline(
        &mut self,
        ir: &ShaderIr,
        function: Word,
        (arguments, result): (&[Option<Meaning>], Option<Meaning>),
        globals: &Meanings,
        from: Node,
    ) -> Option<Node> {
        let function = ir.functions.get(&function)?;
        let mut meanings = globals.clone();
        let parameters = ir.code[function.instructions.clone()]
            .iter()
            .filter(|instruction| instruction.class.opcode == Op::FunctionParameter);
        meanings.extend(
            parameters.zip(arguments).filter_map(|(parameter, argument)| parameter.result_id.zip(*argument)),
        );

        let starts = function.blocks.iter().map(|_| self.node(None)).collect::<Option<Vec<_>>>()?;
        let exit = self.node(None)?;
        let mut ends = FxHashMap::default();
        let mut phis = Vec::new();
        self.join(from, *starts.first()?);
        for (block, mut node) in function.blocks.iter().zip(starts.iter().copied()) {
            for position in block.instructions.clone() {
                let instruction = &ir.code[position];
                node = self.node(Some(node))?;
                self.calls.extend(call_kind(instruction).map(|_| CallSite { node, position }));
                match instruction.class.opcode {
                    Op::Variable => drop(self.declare(instruction, node, &mut meanings)),
                    Op::Phi => {
                        phis.extend(self.result(instruction, node, &mut meanings).map(|()| instruction))
                    }
                    Op::FunctionCall => {
                        let arguments: Vec<_> = ids(instruction)
                            .skip(1)
                            .map(|argument| meanings.get(&argument).copied())
                            .collect();
                        let result = Meaning::Result(self.value(instruction.result_id?));
                        meanings.insert(instruction.result_id?, result);
                        node =
                            self.inline(ir, id(instruction, 0)?, (&arguments, Some(result)), globals, node)?;
                    }
                    Op::Return | Op::ReturnValue => {
                        self.read(id(instruction, 0).and_then(|operand| meanings.get(&operand)), node);
                        self.write(result.as_ref(), node);
                        self.join(node, exit);
                    }
                    _ => self.add_instruction(ir, instruction, node, &mut meanings),
                }
            }
            ends.insert(block.label, node);
            for target in branch_targets(&ir.code[block.instructions.end - 1]) {
                self.join(node, starts[*function.block_positions.get(&target)?]);
            }
        }

        // A phi reads each value at the end of the block that it comes from.
        for pair in phis.into_iter().flat_map(|phi| phi.operands.as_chunks::<2>().0) {
            let [value, block] = pair.each_ref().map(|operand| operand.id_ref_any().unwrap_or(0));
            if let Some(&end) = ends.get(&block) {
                self.read(meanings.get(&value), end);
            }
        }
        Some(exit)
    }
}
