//! The call tree stores each node once.

#![cfg(test)]

use ergscope_capture::CaptureBuilder;
use ergscope_capture::builder::NewCaller;
use ergscope_model::callers::CallerKind;

fn function(line: u32) -> NewCaller<'static> {
    NewCaller { file: Some("train.py"), line: Some(line), ..NewCaller::named(CallerKind::Python, "step") }
}

#[test]
fn a_node_is_shared_only_by_equal_levels_below_one_parent() {
    let mut builder = CaptureBuilder::new();
    let root = builder.add_caller(None, function(3));
    let nodes = [
        builder.add_caller(None, function(3)),
        builder.add_caller(None, function(4)),
        builder.add_caller(root, function(3)),
        builder.add_caller(root, NewCaller::named(CallerKind::Range, "step")),
        builder.add_caller(root, NewCaller::named(CallerKind::Module, "step")),
        builder.add_caller(root, function(3)),
    ];
    assert_eq!(nodes.map(|node| node.unwrap().id()), [0, 1, 2, 3, 4, 2]);
    assert_eq!(builder.parent_of_caller(nodes[2].unwrap()), root);
    assert_eq!(NewCaller::from(builder.caller(nodes[1].unwrap())), function(4));
    assert_eq!([builder.caller_with_id(4), builder.caller_with_id(5)], [nodes[4], None]);
}

#[test]
fn an_operator_keeps_its_first_shapes_and_one_node_for_all_others() {
    let mut builder = CaptureBuilder::new();
    let operator = builder.add_caller(None, NewCaller::named(CallerKind::Operator, "aten::cat"));
    let mut add_shapes = |length: usize| {
        let shapes = format!("float32[{length}]");
        let node = builder.add_caller(operator, NewCaller::named(CallerKind::Shapes, &shapes)).unwrap();
        (node.id(), builder.caller(node).name.clone())
    };
    let nodes: Vec<_> = (0..100).map(&mut add_shapes).collect();
    assert_eq!(nodes[63], (64, "float32[63]".into()));
    assert!(nodes[64..].iter().all(|node| *node == (65, "other shapes".into())));
    assert_eq!(add_shapes(7), nodes[7]);
}
