//! Large and exploding schemas, each read on a small stack.

use super::*;

fn read_on_small_stack(text: String) -> Result<Graph, SchemaError> {
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    thread.spawn(move || read_text(&text)).unwrap().join().unwrap()
}

fn refusal(text: String) -> String {
    read_on_small_stack(text).expect_err("a refusal").message
}

fn joined(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(",")
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), inner, &close.repeat(depth)].concat()
}

#[test]
fn size_depth_and_count_have_limits() {
    let long = format!(r#"{{"title":"{}"}}"#, "x".repeat(4 << 20));
    assert_eq!(refusal(long), "the schema cannot be read: over 4194304 bytes");
    let deep = |depth| nested(r#"{"not":"#, "true", "}", depth);
    assert_eq!(read_on_small_stack(deep(256)).unwrap().nodes.len(), 257);
    assert_eq!(refusal(deep(257)), "the schema cannot be read: nested over 256 deep");
    let wide = format!(r#"{{"anyOf":[{}]}}"#, joined(200_000, |_| "{}".into()));
    assert_eq!(refusal(wide), "the schema has over 200000 subschemas");
}

#[test]
fn dialects_are_capped() {
    let resources = resources([("https://x.test/meta", json!({}))]);
    let spelling = |n| json!({"$schema": format!("https://x.test/{n}/../meta")});
    let schema = |count| json!({"anyOf": (0..count).map(spelling).collect::<Vec<_>>()});
    assert!(read_with(schema(64), &resources).is_ok());
    let error = read_with(schema(65), &resources).unwrap_err();
    assert_eq!(error.to_string(), "#/anyOf/64/$schema: the schema names over 64 dialects");
}

#[test]
fn a_long_chain_of_references_is_read() {
    let chain = |last: &str| {
        let links = joined(50_000, |n| format!(r##""{n}":{{"$ref":"#/$defs/{}"}}"##, n + 1));
        format!(r##"{{"$ref":"#/$defs/0","$defs":{{{links},"50000":{last}}}}}"##)
    };
    assert_eq!(read_on_small_stack(chain("true")).unwrap().nodes.len(), 50_002);
    assert!(refusal(chain(r##"{"$ref":"#"}"##)).starts_with("leads back to # "));
}

#[test]
fn doubling_references_share_their_nodes() {
    let twice = |n| {
        format!(r##""{n}":{{"allOf":[{0},{0}]}}"##, json!({"$ref": format!("#/$defs/{}", n + 1)}))
    };
    let text = format!(r##"{{"$ref":"#/$defs/0","$defs":{{{},"60":true}}}}"##, joined(60, twice));
    assert_eq!(read_on_small_stack(text).unwrap().nodes.len(), 182);
}

#[test]
fn places_stay_short_under_long_keys() {
    let open = format!(r#"{{"properties":{{"{}":"#, "€".repeat(5_000));
    let graph = read_on_small_stack(nested(&open, r#"{"not":{}}"#, "}}", 100)).unwrap();
    assert!(graph.nodes.iter().all(|node| node.place.len() < 400));
    let deepest = &graph.nodes.last().unwrap().place;
    assert!(deepest.starts_with("#/…/") && deepest.ends_with("€…/not"), "{deepest}");
}

#[test]
fn text_that_multiplies_is_refused() {
    let filler = "x".repeat(1 << 20);
    let identified = joined(1_000, |n| format!(r#"{{"$id":"{n}"}}"#));
    let long_base = format!(r#"{{"$id":"https://x.test/{filler}/","anyOf":[{identified}]}}"#);
    assert!(refusal(long_base).starts_with("the schema grows too large"));

    let levels = joined(200, |n| format!(r##"{{"$ref":"#/x{}"}}"##, "/default".repeat(n)));
    let defaults = nested(r#"{"default":"#, &format!("\"{filler}\""), "}", 200);
    let overlapping = format!(r#"{{"anyOf":[{levels}],"x":{defaults}}}"#);
    assert!(refusal(overlapping).starts_with("the schema grows too large"));
}

/// Each level binds its own anchor in one of two ways, and the last refers to them all.
fn forking_scopes(levels: usize) -> String {
    let level = |n: usize| {
        let side = |side| {
            json!({"$id": format!("{side}{n}"), "$ref": format!("level{}", n + 1),
                "$defs": {"bearer": {"$dynamicAnchor": format!("a{n}")}}})
        };
        json!({"$id": format!("level{n}"), "anyOf": [side("left"), side("right")]})
    };
    let references = (0..levels).map(|n| json!({"$dynamicRef": format!("left{n}#a{n}")}));
    let last = json!({"$id": format!("level{levels}"), "allOf": references.collect::<Vec<_>>()});
    let definitions: serde_json::Map<_, _> =
        (0..levels).map(level).chain([last]).enumerate().map(|(n, s)| (n.to_string(), s)).collect();
    json!({"$ref": "level0", "$defs": definitions}).to_string()
}

#[test]
fn dynamic_scopes_are_capped() {
    let graph = read_on_small_stack(forking_scopes(5)).unwrap();
    assert_eq!(graph.nodes.iter().filter(|node| node.place == "#/$defs/5").count(), 32);
    assert!(refusal(forking_scopes(40)).ends_with("give dynamic references different targets"));
    assert_eq!(refusal(forking_scopes(129)), "over 128 dynamic anchors are overridden");
}
