//! Joins a thread's Python frames and the framework's scopes that are open on it into one stack.
//!
//! Most operators launch nothing, so a scope only notes what cannot be read later. It gets its node in the tree when a
//! call within it needs one.

use std::cell::RefCell;
use std::ops::Range;

use ergscope_protocol::callers::{CallerId, Level};

use super::native::NativeStacks;
use super::python::{self, FrameAddress, Walker};
use super::pytorch::tensors;
use super::tree::{self, LevelKey};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScopeKind {
    Operator,
    Module,
}

/// An operator that is running, or a named scope of JAX.
struct Scope {
    /// Identifies the scope when it ends.
    id: usize,
    kind: ScopeKind,
    /// The innermost Python frame when the scope began. That frame lives at least as long as the scope.
    frame: FrameAddress,
    /// Where the name lies in [`Stack::names`], and the inputs in [`Stack::shapes`].
    name: Range<usize>,
    shapes: Range<usize>,
    /// The scope's node, once that has been worked out.
    node: Option<CallerId>,
}

#[derive(Default)]
pub struct Stack {
    scopes: Vec<Scope>,
    names: Vec<u8>,
    shapes: Vec<i64>,
    walker: Walker,
    native: NativeStacks,
}

thread_local! {
    static STACK: RefCell<Stack> = RefCell::default();
}

/// Runs `work` on the calling thread's stack, unless the thread is ending or is in the middle of other such work.
pub fn with<T>(work: impl FnOnce(&mut Stack) -> T) -> Option<T> {
    STACK.try_with(|stack| stack.try_borrow_mut().ok().map(|mut stack| work(&mut stack))).ok().flatten()
}

/// Returns the node of the calling thread's whole stack.
pub fn current(wants_shapes: bool) -> Option<CallerId> {
    let frame = python::innermost_frame();
    with(|stack| stack.node_at(frame, wants_shapes)).flatten()
}

impl Stack {
    /// Whether Python code has run since the innermost scope began, so that a new operator is called from Python.
    pub fn is_in_python(&self, frame: FrameAddress) -> bool {
        frame != self.innermost_frame()
    }

    fn innermost_frame(&self) -> FrameAddress {
        self.scopes.last().map_or(FrameAddress::NONE, |scope| scope.frame)
    }

    /// Opens a scope. `add_shapes` appends the shapes of its inputs, in the form that [`tensors::describe`] reads.
    pub fn push(
        &mut self,
        id: usize,
        kind: ScopeKind,
        name: &[u8],
        frame: FrameAddress,
        add_shapes: impl FnOnce(&mut Vec<i64>),
    ) {
        let name_start = self.names.len();
        let shapes_start = self.shapes.len();
        self.names.extend_from_slice(name);
        add_shapes(&mut self.shapes);
        let name = name_start..self.names.len();
        let shapes = shapes_start..self.shapes.len();
        self.scopes.push(Scope { id, kind, frame, name, shapes, node: None });
    }

    /// Closes the scopes with this id, and any that were left open within them.
    pub fn pop(&mut self, id: usize) {
        let Some(position) = self.scopes.iter().position(|scope| scope.id == id) else { return };
        self.names.truncate(self.scopes[position].name.start);
        self.shapes.truncate(self.scopes[position].shapes.start);
        self.scopes.truncate(position);
    }

    fn scope_below(&self, parent: Option<CallerId>, scope: &Scope) -> Option<CallerId> {
        let name = &self.names[scope.name.clone()];
        tree::child(parent, LevelKey::of((scope.kind, name)), || {
            let name = String::from_utf8_lossy(name).into_owned();
            Some(if scope.kind == ScopeKind::Operator { Level::Operator(name) } else { Level::Module(name) })
        })
    }

    /// Returns the node of the innermost scope.
    pub fn innermost_node(&mut self) -> Option<CallerId> {
        let known = self.scopes.iter().rposition(|scope| scope.node.is_some());
        let mut node = known.and_then(|position| self.scopes[position].node);
        let mut outer_frame = known.map_or(FrameAddress::NONE, |position| self.scopes[position].frame);
        for position in known.map_or(0, |position| position + 1)..self.scopes.len() {
            let frame = self.scopes[position].frame;
            node = self.walker.extend(node, frame, outer_frame);
            node = self.scope_below(node, &self.scopes[position]);
            self.scopes[position].node = node;
            outer_frame = frame;
        }
        node
    }

    /// Makes the innermost scope continue the stack `parent`, whatever has led to it on this thread. The scope around
    /// it stands for it from now on, if that one's name starts with `wrapper`.
    pub fn attach_innermost(&mut self, parent: CallerId, wrapper: &[u8]) {
        let Some(scope) = self.scopes.last() else { return };
        let node = self.scope_below(Some(parent), scope);
        let mut inside_out = self.scopes.iter_mut().rev();
        let innermost = inside_out.next();
        let around = inside_out.next().filter(|scope| self.names[scope.name.clone()].starts_with(wrapper));
        for scope in innermost.into_iter().chain(around) {
            scope.node = node;
        }
    }

    fn node_at(&mut self, frame: FrameAddress, wants_shapes: bool) -> Option<CallerId> {
        if self.scopes.is_empty() && frame == FrameAddress::NONE {
            return self.native.current();
        }
        let node = self.innermost_node();
        if self.is_in_python(frame) {
            return self.walker.extend(node, frame, self.innermost_frame());
        }
        let shapes = self.scopes.last().map_or(&[][..], |scope| &self.shapes[scope.shapes.clone()]);
        if !wants_shapes || shapes.is_empty() {
            return node;
        }
        tree::shapes(node, LevelKey::of(shapes), || tensors::describe(shapes).to_string())
    }
}
