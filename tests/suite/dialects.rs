//! Reading schemas: the graph that each dialect's keywords and references give.

mod bounds;
mod errors;
mod metaschemas;
mod published;

use argwall_compiler::schema::{
    Graph, NodeId, RangeEnd, ReadOptions, Resources, SchemaError, SchemaNode, Types, read,
};
use serde_json::{Value, json};

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_6: &str = "http://json-schema.org/draft-06/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2019: &str = "https://json-schema.org/draft/2019-09/schema";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

fn options(resources: &Resources) -> ReadOptions<'_> {
    ReadOptions { formats: false, nullable: true, ..ReadOptions::standard(resources) }
}

fn resources<const N: usize>(documents: [(&str, Value); N]) -> Resources {
    let mut resources = Resources::default();
    for (uri, document) in documents {
        resources.insert(uri, document.to_string().as_bytes()).unwrap();
    }
    resources
}

fn read_text(text: &str) -> Result<Graph, SchemaError> {
    read(text.as_bytes(), &options(&Resources::default()))
}

fn read_with(schema: Value, resources: &Resources) -> Result<Graph, SchemaError> {
    read(schema.to_string().as_bytes(), &options(resources))
}

fn graph(schema: Value) -> Graph {
    read_text(&schema.to_string()).unwrap()
}

fn root(schema: Value) -> SchemaNode {
    let graph = graph(schema);
    graph[graph.root].clone()
}

fn places<'a>(graph: &'a Graph, ids: &[NodeId]) -> Vec<&'a str> {
    ids.iter().map(|id| graph[*id].place.as_str()).collect()
}

/// The place that a chain of single references from `id` ends at.
fn end_of_references(graph: &Graph, mut id: NodeId) -> &str {
    while let [next] = graph[id].all_of[..] {
        id = next;
    }
    &graph[id].place
}

fn target(schema: Value) -> String {
    let graph = graph(schema);
    end_of_references(&graph, graph.root).to_owned()
}

#[test]
fn assertions_keep_their_spelling_and_order() {
    let graph = read_text(
        "\u{feff}{\r\n\"type\": [\"integer\", \"null\"], \"enum\": [1.0, {\"b\": 1e400}],
        \"multipleOf\": 0.010, \"minLength\": 2.0, \"maxLength\": 1e30, \"maxItems\": -0,
        \"minItems\": 1e400, \"pattern\": \"(\", \"required\": [\"z\", \"a\"], \"x-limit\": 3}",
    );
    let expected = SchemaNode {
        place: "#".into(),
        types: Types::INTEGER | Types::NULL,
        choices: Some(vec!["1.0".into(), r#"{"b":1e400}"#.into()]),
        multiple_of: Some("0.010".into()),
        min_length: 2,
        max_length: Some(u64::MAX),
        min_items: u64::MAX,
        max_items: Some(0),
        pattern: Some("(".into()),
        pattern_syntax: argwall_compiler::pattern::PatternSyntax::ECMA,
        required: vec!["z".into(), "a".into()],
        ..SchemaNode::default()
    };
    assert_eq!(graph.unwrap().nodes, [expected]);
    assert_eq!(root(json!(false)).types, Types::NONE);
}

#[test]
fn the_tighter_bound_is_kept() {
    let bound = |number: &str, exclusive| Some(RangeEnd { number: number.into(), exclusive });
    let range = |schema| {
        let node = root(schema);
        (node.minimum, node.maximum)
    };
    assert_eq!(
        range(json!({"minimum": 2, "exclusiveMinimum": 1, "maximum": 5, "exclusiveMaximum": 5})),
        (bound("2", false), bound("5", true))
    );
    assert_eq!(
        range(json!({"minimum": 1, "exclusiveMinimum": 1, "maximum": 4, "exclusiveMaximum": 5})),
        (bound("1", true), bound("4", false))
    );
    assert_eq!(
        range(json!({"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": true,
            "maximum": 5, "exclusiveMaximum": false})),
        (bound("1", true), bound("5", false))
    );
}

#[test]
fn tuples_read_alike_in_every_dialect() {
    for schema in [
        json!({"$schema": DRAFT_4, "items": [{}, {}], "additionalItems": false}),
        json!({"$schema": DRAFT_2019, "items": [{}, {}], "additionalItems": false}),
        json!({"prefixItems": [{}, {}], "items": false}),
    ] {
        let graph = graph(schema);
        assert_eq!(graph[graph.root].prefix_items.len(), 2);
        assert_eq!(graph[graph[graph.root].items.unwrap()].types, Types::NONE);
    }
    assert_eq!(root(json!({"$schema": DRAFT_7, "additionalItems": false})).items, None);
}

#[test]
fn a_dialect_ignores_the_keywords_of_others() {
    let blank = SchemaNode { place: "#".into(), ..SchemaNode::default() };
    for schema in [
        json!({"$schema": DRAFT_4, "const": 1, "contains": false, "$id": 1}),
        json!({"$schema": DRAFT_6, "if": true, "then": false}),
        json!({"$schema": DRAFT_7, "dependentRequired": {"a": ["b"]}, "unevaluatedItems": false}),
        json!({"$schema": DRAFT_2019, "prefixItems": [false], "$dynamicRef": "#x"}),
        json!({"id": 1, "$recursiveRef": "#", "additionalItems": 1}),
    ] {
        assert_eq!(root(schema), blank);
    }
}

#[test]
fn contains_and_dependencies_follow_the_dialect() {
    for (dialect, counts) in [
        (DRAFT_7, (1, None, false)),
        (DRAFT_2019, (0, Some(3), false)),
        (DRAFT_2020, (0, Some(3), true)),
    ] {
        let node = root(json!({"$schema": dialect, "contains": {}, "minContains": 0,
            "maxContains": 3, "dependencies": {"a": ["b"], "c": {}}}));
        assert_eq!(node.contains.map(|c| (c.min, c.max, c.evaluates)), Some(counts));
        assert_eq!(node.dependent_required, [("a".to_owned(), vec!["b".to_owned()])]);
        assert_eq!(node.dependent_schemas[0].0, "c");
    }
}

#[test]
fn only_annotations_survive_beside_an_old_reference() {
    for (dialect, max_length) in [
        (DRAFT_7, None),
        ("https://json-schema.org/draft-07/schema", None),
        ("http://json-schema.org/draft/2019-09/schema#", Some(3)),
        ("http://json-schema.org/schema#", Some(3)),
    ] {
        let node = root(json!({"$schema": dialect, "$ref": "#/definitions/a", "maxLength": 3,
            "description": "d", "default": [1], "examples": ["e", "f"], "format": "password",
            "definitions": {"a": {}}}));
        assert_eq!(node.max_length, max_length, "{dialect}");
        let annotations = [node.description, node.default, node.example].map(Option::unwrap);
        assert_eq!(annotations, ["d", "[1]", "\"e\""]);
        assert!(node.secret);
    }
}

#[test]
fn references_find_their_targets() {
    let many: Vec<Value> = (0..40).map(|n| json!({"const": n})).collect();
    for (schema, place) in [
        (json!({"$ref": "#/$defs/a~1b~01%25%20", "$defs": {"a/b~1% ": {}}}), "#/$defs/a~1b~01% "),
        (json!({"$ref": "#/$defs/Page[Item]", "$defs": {"Page[Item]": {}}}), "#/$defs/Page[Item]"),
        (json!({"$ref": "#/components/a", "components": {"a": {}}}), "#/components/a"),
        (json!({"$ref": "#/examples/31", "examples": many}), "#/examples/31"),
        (json!({"$ref": "#a", "$defs": {"b": {"$anchor": "a"}}}), "#/$defs/b"),
        (json!({"$id": "urn:x:y", "$ref": "urn:x:y#/$defs/a", "$defs": {"a": {}}}), "#/$defs/a"),
        (
            json!({"$schema": DRAFT_4, "$ref": "#a", "definitions": {"b": {"id": "#a"}}}),
            "#/definitions/b",
        ),
        (
            json!({"$ref": "x/a", "$defs": {"a": {"$id": "x/a", "$ref": "b"},
                "b": {"$id": "b"}, "xb": {"$id": "x/b"}}}),
            "#/$defs/xb",
        ),
        (
            json!({"$ref": "t", "$defs": {"a": {"$id": "t", "const": 1},
                "b": {"$id": "t", "const": 1.0}}}),
            "#/$defs/a",
        ),
    ] {
        assert_eq!(target(schema), place);
    }
}

#[test]
fn a_target_is_one_node_and_comes_before_all_of() {
    let text = r##"{"allOf": [{"$ref": "#a"}], "$ref": "#/$defs/a",
        "$defs": {"a": {"$anchor": "a"}, "unused": {}}}"##;
    let graph = read_text(text).unwrap();
    let all_of = &graph[graph.root].all_of;
    assert_eq!(places(&graph, all_of), ["#/$defs/a", "#/allOf/0"]);
    assert_eq!((graph[all_of[1]].all_of[0], graph.nodes.len()), (all_of[0], 3));
}

#[test]
fn documents_keep_their_own_dialects() {
    let resources = resources([
        ("https://x.test/old#", json!({"$schema": DRAFT_7, "items": [{}]})),
        ("https://x.test/bundle", json!({"$defs": {"a": {"$id": "inner"}}})),
        ("https://x.test/broken", json!({"type": 1})),
    ]);
    let schema = json!({"$id": "https://x.test/a/root",
        "anyOf": [{"$ref": "../old"}, {"$ref": "/inner"}]});
    let graph = read_with(schema, &resources).unwrap();
    let branches = &graph[graph.root].any_of;
    let old = &graph[graph[branches[0]].all_of[0]];
    assert_eq!(places(&graph, &old.prefix_items), ["https://x.test/old#/items/0"]);
    assert_eq!(end_of_references(&graph, branches[1]), "https://x.test/bundle#/$defs/a");
}

#[test]
fn official_metaschemas_are_bundled_and_loaded_once() {
    for uri in [DRAFT_4, DRAFT_6, DRAFT_7, DRAFT_2019, DRAFT_2020] {
        let rest = uri.split_once(':').unwrap().1;
        let [plain, secure] = ["http", "https"].map(|scheme| format!("{scheme}:{rest}"));
        let graph = graph(json!({"anyOf": [{"$ref": plain}, {"$ref": secure}]}));
        let targets: Vec<_> =
            graph[graph.root].any_of.iter().map(|id| &graph[*id].all_of).collect();
        assert_eq!(targets[0], targets[1]);
        assert!(graph[targets[0][0]].place.starts_with(uri));
    }
}

#[test]
fn a_metaschema_chooses_the_vocabularies() {
    let vocabulary = |name| format!("https://json-schema.org/draft/2020-12/vocab/{name}");
    let resources = resources([
        (
            "urn:formats",
            json!({"$schema": DRAFT_2020, "$vocabulary": {vocabulary("core"): true,
                vocabulary("format-assertion"): false, "urn:optional": false}}),
        ),
        ("urn:old", json!({"$schema": DRAFT_4})),
    ]);
    let node = |schema| read_with(schema, &resources).unwrap().nodes.swap_remove(0);
    let formats = node(json!({"$schema": "urn:formats", "format": "uuid", "minLength": 1}));
    assert_eq!((formats.format.as_deref(), formats.min_length), (Some("uuid"), 0));
    let old = node(json!({"$schema": "urn:old", "format": "uuid", "minLength": 1, "const": 1}));
    assert_eq!((old.format, old.min_length, old.constant), (None, 1, None));
}

#[test]
fn options_set_the_dialect_formats_and_nullable() {
    let resources = Resources::default();
    let options = ReadOptions { dialect: Some(DRAFT_7), ..ReadOptions::standard(&resources) };
    let text = br#"{"items": [{}], "format": "x", "type": "string", "nullable": true}"#;
    let graph = read(text, &options).unwrap();
    let node = &graph[graph.root];
    assert_eq!((node.format.as_deref(), node.types), (Some("x"), Types::STRING));
}

#[test]
fn dynamic_references_are_bound_for_each_path() {
    let list_of = |name: &str| json!({"$id": name, "$ref": "list", "$defs": {"item": {"$dynamicAnchor": "item"}}});
    let graph = graph(json!({
        "anyOf": [{"$ref": "a"}, {"$ref": "b"}, {"$ref": "list"}],
        "$defs": {"a": list_of("a"), "b": list_of("b"), "list": {"$id": "list",
            "items": {"$dynamicRef": "#item"}, "not": {"const": 1},
            "$defs": {"item": {"$dynamicAnchor": "item"}}}},
    }));
    let item = |branch: &NodeId| {
        let mut chain =
            std::iter::successors(Some(*branch), |id| graph[*id].all_of.first().copied());
        end_of_references(&graph, chain.find_map(|id| graph[id].items).unwrap())
    };
    assert_eq!(
        graph[graph.root].any_of.iter().map(item).collect::<Vec<_>>(),
        ["#/$defs/a/$defs/item", "#/$defs/b/$defs/item", "#/$defs/list/$defs/item"]
    );
    assert_eq!(graph.nodes.iter().filter(|node| node.constant.is_some()).count(), 1);
}

#[test]
fn a_recursive_reference_needs_both_anchors() {
    for (outer, inner, place) in
        [(true, true, "#"), (false, true, "#/$defs/tree"), (true, false, "#/$defs/tree")]
    {
        let graph = graph(json!({"$schema": DRAFT_2019, "$recursiveAnchor": outer, "$ref": "tree",
            "$defs": {"tree": {"$id": "tree", "$recursiveAnchor": inner,
                "items": {"$recursiveRef": "#"}}}}));
        let item = graph[graph[graph.root].all_of[0]].items.unwrap();
        assert_eq!(places(&graph, &graph[item].all_of), [place]);
    }
}

#[test]
fn nullable_widens_a_simple_schema() {
    for schema in [
        json!({"nullable": true, "type": "string", "enum": ["a"]}),
        json!({"nullable": true, "type": "string", "enum": ["a", null]}),
        json!({"nullable": true, "type": "string", "const": "a"}),
    ] {
        let node = root(schema);
        assert_eq!((node.types, node.constant), (Types::STRING | Types::NULL, None));
        assert_eq!(node.choices.unwrap(), ["\"a\"", "null"]);
    }
    assert_eq!(root(json!({"nullable": false, "type": "string"})).types, Types::STRING);
}

#[test]
fn nullable_wraps_any_other_schema() {
    for mut schema in [
        json!({"$schema": DRAFT_7, "$ref": "#/definitions/a", "definitions": {"a": false}}),
        json!({"oneOf": [{}, {}]}),
        json!({"not": {}}),
        json!({"const": 1, "enum": [2]}),
    ] {
        let rest = root(schema.clone());
        (schema["nullable"], schema["description"]) = (json!(true), json!("d"));
        let graph = graph(schema);
        let wrapper = &graph[graph.root];
        assert_eq!((wrapper.description.as_deref(), wrapper.types), (Some("d"), Types::ANY));
        assert_eq!(wrapper.in_place().count(), 2);
        assert_eq!(graph[wrapper.any_of[0]].types, Types::NULL);
        assert_eq!(graph[wrapper.any_of[1]], rest);
    }
}
