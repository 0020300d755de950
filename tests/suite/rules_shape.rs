//! What a shape says through references, unions and conditionals.

use argwall_compiler::schema::{Graph, NodeId, SchemaNode, Shape, Types};

use crate::rules_support::graph;

#[test]
fn a_union_is_as_wide_as_its_branches() {
    let graph = graph(
        r#"{"anyOf": [
            {"type": "null"},
            {"type": "object", "required": ["kind", "a"],
             "properties": {"kind": {"const": "x", "default": "x"}, "a": {"type": "integer", "default": 1}}},
            {"type": "object", "required": ["kind"], "properties": {"kind": {"enum": [1], "default": 1}}}
        ]}"#,
    );
    let root = Shape::root(&graph);
    let (kind, a) = (root.member("kind").unwrap(), root.member("a").unwrap());
    assert_eq!(root.names(), ["kind", "a"]);
    assert_eq!((root.is_required("kind"), root.is_required("a")), (true, false));
    assert_eq!(kind.types(), Types::STRING | Types::INTEGER);
    assert_eq!((a.types(), a.declared_types()), (Types::ANY, Types::INTEGER));
    assert_eq!((kind.default(), a.default()), (None, Some("1")));
    assert!(root.member("b").is_none() && root.item().is_none());
}

#[test]
fn a_conditional_narrows_nothing_that_is_always_declared() {
    let graph = graph(
        r#"{"properties": {"a": {"type": ["number", "string"], "maxLength": 9}},
            "if": {"required": ["b"]}, "then": {"properties": {"a": {"const": 1, "maxLength": 2}}}}"#,
    );
    let a = Shape::root(&graph).member("a").unwrap();
    assert_eq!((a.declared_types(), a.max_length()), (Types::NUMBER | Types::STRING, Some(9)));
}

#[test]
fn maps_and_free_objects_have_any_member() {
    for (schema, types) in [
        (r#"{"type": "object"}"#, Some(Types::ANY)),
        (
            r#"{"properties": {"a": {}}, "additionalProperties": {"type": "string"}}"#,
            Some(Types::STRING),
        ),
        (
            r#"{"patternProperties": {"^z": {"type": "null"}}, "additionalProperties": false}"#,
            Some(Types::NULL),
        ),
        (r#"{"additionalProperties": false}"#, None),
        (r#"{"type": "string"}"#, None),
    ] {
        assert_eq!(Shape::root(&graph(schema)).member("z").map(|z| z.types()), types, "{schema}");
    }
}

#[test]
fn a_long_chain_of_diamonds_that_leads_back_is_followed_once() {
    const LENGTH: usize = 50_000;
    let link = |at| SchemaNode {
        all_of: vec![NodeId(at)],
        any_of: vec![NodeId(at); 2],
        ..SchemaNode::default()
    };
    let last = SchemaNode { types: Types::ARRAY, items: Some(NodeId(0)), ..SchemaNode::default() };
    let graph = Graph { nodes: (1..LENGTH).map(link).chain([last]).collect(), root: NodeId(0) };
    let inner = Shape::root(&graph).item().unwrap().item().unwrap();
    assert_eq!((inner.types(), inner.nodes().count()), (Types::ARRAY, LENGTH));
}
