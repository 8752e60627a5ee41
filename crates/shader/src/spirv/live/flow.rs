//! An entry point with every call inlined: a node for each instruction, and where each value is written and read.

use rspirv::dr::Instruction;
use rspirv::spirv::{Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::class;
use crate::spirv::id;
use crate::spirv::shape::{Shape, ids, literal, targets};

const MOST_NODES: usize = 500_000;

pub type Node = usize;

/// A variable, or the result of an instruction, in one call of its function.
#[derive(Default)]
pub struct Value {
    pub id: Word,
    pub reads: Vec<Node>,
    pub writes: Vec<Node>,
    /// Where nothing of its old content is left.
    pub replaced: FxHashSet<Node>,
}

/// What an id stands for. The numbers are positions in `Flow::values`.
#[derive(Clone, Copy)]
enum Meaning {
    Result(usize),
    Variable(usize),
    /// A pointer to a part of one.
    Part(usize),
}

type Meanings = FxHashMap<Word, Meaning>;

#[derive(Default)]
pub struct Flow {
    pub before: Vec<Vec<Node>>,
    pub after: Vec<Vec<Node>>,
    pub values: Vec<Value>,
    /// With the position of the instruction.
    pub calls: Vec<(Node, usize)>,
}

/// Whether it loads what can be loaded again after a trace call.
fn loads_input(shape: &Shape, instruction: &Instruction) -> bool {
    use StorageClass::*;
    let from = id(instruction, 0).and_then(|pointer| shape.type_definition(pointer)).and_then(class);
    instruction.class.opcode == Op::Load
        && matches!(from, Some(Input | Uniform | UniformConstant | PushConstant | ShaderRecordBufferKHR))
}

impl Flow {
    /// `None` if it is too large.
    pub fn of(shape: &Shape) -> Option<Self> {
        let mut flow = Self::default();
        let mut globals = Meanings::default();
        let start = flow.node(None)?;
        for variable in shape
            .code
            .iter()
            .filter(|it| it.class.opcode == Op::Variable && class(it) == Some(StorageClass::Private))
        {
            flow.declare(variable, start, &mut globals);
        }
        flow.inline(shape, shape.entry, (&[], None), &globals, start)?;
        Some(flow)
    }

    fn node(&mut self, before: Option<Node>) -> Option<Node> {
        let node = Some(self.before.len()).filter(|&count| count < MOST_NODES)?;
        self.before.push(Vec::new());
        self.after.push(Vec::new());
        before.into_iter().for_each(|before| self.join(before, node));
        Some(node)
    }

    fn join(&mut self, from: Node, to: Node) {
        self.before[to].push(from);
        self.after[from].push(to);
    }

    fn value(&mut self, id: Word) -> usize {
        self.values.push(Value { id, ..Value::default() });
        self.values.len() - 1
    }

    fn declare(&mut self, variable: &Instruction, node: Node, known: &mut Meanings) -> Option<()> {
        let value = self.value(variable.result_id?);
        self.values[value].replaced.insert(node);
        self.values[value].writes.extend(id(variable, 1).map(|_| node));
        known.insert(variable.result_id?, Meaning::Variable(value));
        Some(())
    }

    fn read(&mut self, meaning: Option<&Meaning>, node: Node) {
        if let Some(&(Meaning::Result(value) | Meaning::Variable(value) | Meaning::Part(value))) = meaning {
            self.values[value].reads.push(node);
        }
    }

    fn write(&mut self, meaning: Option<&Meaning>, node: Node) {
        if let Some(own @ &(Meaning::Result(value) | Meaning::Variable(value) | Meaning::Part(value))) =
            meaning
        {
            self.values[value].writes.push(node);
            self.values[value].replaced.extend((!matches!(own, Meaning::Part(_))).then_some(node));
        }
    }

    /// Any instruction but a call, a return, a phi and a variable.
    fn plain(&mut self, shape: &Shape, instruction: &Instruction, node: Node, known: &mut Meanings) {
        use Op::*;
        let first = id(instruction, 0).and_then(|it| known.get(&it)).copied();
        match (instruction.class.opcode, first) {
            (Store | CopyMemory, first) => {
                ids(instruction).skip(1).for_each(|it| self.read(known.get(&it), node));
                // A result as the target is an address in a buffer.
                if matches!(first, Some(Meaning::Result(_))) {
                    self.read(first.as_ref(), node)
                } else {
                    self.write(first.as_ref(), node)
                }
            }
            (
                AccessChain | InBoundsAccessChain | CopyObject,
                Some(Meaning::Variable(value) | Meaning::Part(value)),
            ) => {
                ids(instruction).skip(1).for_each(|it| self.read(known.get(&it), node));
                known.extend(instruction.result_id.map(|it| (it, Meaning::Part(value))));
            }
            (ExtInst, _)
                if id(instruction, 0)
                    .and_then(|it| shape.sets.get(&it))
                    .is_some_and(|set| set.starts_with("NonSemantic")) => {}
            (opcode, _) => {
                // GLSL's modf and frexp write through their last operand.
                let is_out = opcode == ExtInst && matches!(literal(instruction, 1), Some(35 | 51));
                let out = ids(instruction).last().filter(|_| is_out);
                ids(instruction).filter(|&it| Some(it) != out).for_each(|it| self.read(known.get(&it), node));
                self.write(out.and_then(|it| known.get(&it)), node);
                if !loads_input(shape, instruction) {
                    self.result(instruction, node, known);
                }
            }
        }
    }

    fn result(&mut self, instruction: &Instruction, node: Node, known: &mut Meanings) -> Option<()> {
        let meaning = Meaning::Result(self.value(instruction.result_type.and(instruction.result_id)?));
        self.write(Some(&meaning), node);
        known.insert(instruction.result_id?, meaning);
        Some(())
    }

    /// Returns the node at which the caller goes on.
    fn inline(
        &mut self,
        shape: &Shape,
        function: Word,
        (arguments, result): (&[Option<Meaning>], Option<Meaning>),
        globals: &Meanings,
        from: Node,
    ) -> Option<Node> {
        let function = shape.functions.get(&function)?;
        let mut known = globals.clone();
        let parameters = shape.code[function.instructions.clone()]
            .iter()
            .filter(|it| it.class.opcode == Op::FunctionParameter);
        known.extend(parameters.zip(arguments).filter_map(|(parameter, it)| parameter.result_id.zip(*it)));
        let starts = function.blocks.iter().map(|_| self.node(None)).collect::<Option<Vec<_>>>()?;
        let exit = self.node(None)?;
        let mut ends = FxHashMap::default();
        let mut phis = Vec::new();
        self.join(from, *starts.first()?);
        for (block, mut node) in function.blocks.iter().zip(starts.iter().copied()) {
            for position in block.instructions.clone() {
                let instruction = &shape.code[position];
                node = self.node(Some(node))?;
                self.calls.extend(super::kind(instruction).map(|_| (node, position)));
                match instruction.class.opcode {
                    Op::Variable => drop(self.declare(instruction, node, &mut known)),
                    Op::Phi => phis.extend(self.result(instruction, node, &mut known).map(|()| instruction)),
                    Op::FunctionCall => {
                        let arguments: Vec<_> =
                            ids(instruction).skip(1).map(|it| known.get(&it).copied()).collect();
                        let result = Meaning::Result(self.value(instruction.result_id?));
                        known.insert(instruction.result_id?, result);
                        node = self.inline(
                            shape,
                            id(instruction, 0)?,
                            (&arguments, Some(result)),
                            globals,
                            node,
                        )?;
                    }
                    Op::Return | Op::ReturnValue => {
                        self.read(id(instruction, 0).and_then(|it| known.get(&it)), node);
                        self.write(result.as_ref(), node);
                        self.join(node, exit);
                    }
                    _ => self.plain(shape, instruction, node, &mut known),
                }
            }
            ends.insert(block.label, node);
            for target in targets(&shape.code[block.instructions.end - 1]) {
                self.join(node, starts[*function.places.get(&target)?]);
            }
        }
        // A phi reads each value at the end of the block that it comes from.
        for pair in phis.into_iter().flat_map(|phi| phi.operands.as_chunks::<2>().0) {
            let [value, block] = pair.each_ref().map(|it| it.id_ref_any().unwrap_or(0));
            ends.get(&block).into_iter().for_each(|&end| self.read(known.get(&value), end));
        }
        Some(exit)
    }
}
