//! Joins a thread's Python frames and the framework's scopes that are open on it into one stack.
//!
//! Most operators launch nothing, so a scope only notes what cannot be read later. It gets its node in the tree when a
//! call within it needs one.

use std::cell::RefCell;
use std::ops::Range;

use ergscope_protocol::callers::{CallerId, Level};

use super::native::NativeStacks;
use super::prediction::{Action, Found, ThreadPredictor};
use super::python::{self, FrameAddress, Walker};
use super::pytorch::{self, tensors};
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
    predictor: ThreadPredictor,
    /// The position of a backward operator whose forward one ran while nothing listened.
    orphan: Option<usize>,
}

thread_local! {
    static STACK: RefCell<Stack> = RefCell::default();
}

/// Runs `work` on the calling thread's stack, unless the thread is ending or is in the middle of other such work.
pub fn with<T>(work: impl FnOnce(&mut Stack) -> T) -> Option<T> {
    STACK.try_with(|stack| stack.try_borrow_mut().ok().map(|mut stack| work(&mut stack))).ok().flatten()
}

/// Returns the calling thread's stack, as far as the scopes that are open show it.
pub fn current() -> Found {
    let frame = python::innermost_frame();
    with(|stack| stack.found_at(frame)).unwrap_or_default()
}

/// Returns the calling thread's stack at a call that comes in every step, and so may be predicted.
pub fn current_at(action: Action) -> Found {
    if !pytorch::is_installed() {
        return current();
    }
    let frame = python::innermost_frame();
    let find = |stack: &mut Stack| {
        let mut predictor = std::mem::take(&mut stack.predictor);
        let found = predictor.find(frame, action, || (stack.found_at(frame), stack.orphan.is_none()));
        stack.predictor = predictor;
        found
    };
    with(find).unwrap_or_default()
}

/// Returns only the Python frames of the calling thread.
pub fn python_frames() -> Option<CallerId> {
    let frame = python::innermost_frame();
    with(|stack| stack.predictor.python_stack(frame)).flatten()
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
        self.orphan.take_if(|orphan| *orphan >= position);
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
    pub fn attach_innermost(&mut self, parent: Option<CallerId>, wrapper: &[u8]) {
        let Some(innermost) = self.scopes.len().checked_sub(1) else { return };
        let is_wrapper =
            |&position: &usize| self.names[self.scopes[position].name.clone()].starts_with(wrapper);
        let first = innermost.checked_sub(1).filter(is_wrapper).unwrap_or(innermost);
        if parent.is_none() {
            self.orphan.get_or_insert(first);
            return;
        }
        let node = self.scope_below(parent, &self.scopes[innermost]);
        for scope in &mut self.scopes[first..] {
            scope.node = node;
        }
    }

    fn found_at(&mut self, frame: FrameAddress) -> Found {
        let without_shapes = if self.scopes.is_empty() && frame == FrameAddress::NONE {
            self.native.current()
        } else {
            let node = self.innermost_node();
            self.walker.extend(node, frame, self.innermost_frame())
        };
        let scope = self.scopes.last().filter(|scope| scope.frame == frame && !scope.shapes.is_empty());
        let with_shapes = scope.map_or(without_shapes, |scope| {
            let shapes = &self.shapes[scope.shapes.clone()];
            tree::shapes(without_shapes, LevelKey::of(shapes), || tensors::describe(shapes).to_string())
        });
        Found { without_shapes, with_shapes }
    }
}
