//! Follows the kernels of child graphs into the graph that runs. XLA makes a child graph of each call to a library.
//!
//! Instantiating a graph clones each child just before the node that holds it. Driver 580 then appends the children's
//! nodes to the outer graph, under new ids and without a callback. They keep the order of the children.

use ergscope_protocol::callers::CallerId;

/// A node that was cloned while a graph was instantiated.
#[derive(Clone, Copy)]
pub struct ClonedNode {
    pub id: u64,
    pub caller: Option<CallerId>,
}

impl ClonedNode {
    /// The upper half of a node's id is its graph, and the lower half counts that graph's nodes.
    fn graph(&self) -> u64 {
        self.id >> u32::BITS
    }
}

/// Returns the ids that the children's nodes run under, with their callers. Where the order is not known, as within a
/// child that has several callers or children of its own, it returns none.
pub fn appended_nodes(clones: &[ClonedNode]) -> Vec<(u64, CallerId)> {
    let Some(outer) = clones.last().map(ClonedNode::graph) else { return Vec::new() };
    let last_outer_id = clones.iter().filter(|node| node.graph() == outer).map(|node| node.id).max();
    let children: Vec<_> =
        clones.split(|node| node.graph() == outer).filter(|child| !child.is_empty()).collect();
    if children.iter().any(|child| child.iter().any(|node| node.graph() != child[0].graph())) {
        return Vec::new();
    }
    let callers = children.into_iter().flat_map(|child| {
        let shared = child[0].caller.filter(|_| child.iter().all(|node| node.caller == child[0].caller));
        std::iter::repeat_n(shared, child.len())
    });
    let ids = last_outer_id.unwrap_or_default() + 1..;
    ids.zip(callers).filter_map(|(id, caller)| Some((id, caller?))).collect()
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;

    fn appended(clones: &[(u64, u32)]) -> Vec<(u64, u32)> {
        let clone =
            |&(id, caller): &(u64, u32)| ClonedNode { id, caller: NonZeroU32::new(caller).map(CallerId) };
        let clones: Vec<_> = clones.iter().map(clone).collect();
        appended_nodes(&clones).into_iter().map(|(id, caller)| (id, caller.0.get())).collect()
    }

    /// The order of the clones and the new ids follow what driver 580 did with a step of JAX.
    #[test]
    fn the_nodes_of_children_follow_those_of_the_outer_graph() {
        let clones =
            [(0x13 << 32, 1), (0x12 << 32, 1), (0x12_0000_0001, 2), (0x14 << 32, 3), (0x12_0000_0002, 3)];
        assert_eq!(appended(&clones), [(0x12_0000_0003, 1), (0x12_0000_0004, 3)]);
    }

    #[test]
    fn an_unknown_order_gives_no_caller() {
        let mixed =
            [(0x13 << 32, 1), (0x13_0000_0001, 2), (0x12 << 32, 9), (0x14 << 32, 3), (0x12_0000_0001, 3)];
        assert_eq!(appended(&mixed), [(0x12_0000_0004, 3)]);
        assert_eq!(appended(&[(0x14 << 32, 1), (0x13 << 32, 1), (0x12 << 32, 1)]), []);
    }
}
