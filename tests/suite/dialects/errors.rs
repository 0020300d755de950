//! What the author of a faulty schema reads.

use super::*;

fn refusal(schema: Value) -> String {
    read_text(&schema.to_string()).unwrap_err().to_string()
}

#[test]
fn idioms_of_older_drafts_come_with_their_mend() {
    assert_eq!(
        refusal(json!({"items": [{}]})),
        "#/items: must be a schema (an object or a boolean), not an array; for a tuple use \
         \"prefixItems\", or declare draft-07 in \"$schema\""
    );
    assert_eq!(
        refusal(json!({"minimum": 0, "exclusiveMinimum": true})),
        "#/exclusiveMinimum: must be a number, not true; put the bound itself here, or declare \
         draft-04 in \"$schema\""
    );
    assert_eq!(
        refusal(json!({"properties": {"a/b": {"required": true}}})),
        "#/properties/a~1b/required: must be an array of property names, not true; name required \
         properties in the \"required\" of the object that holds them"
    );
    assert_eq!(
        refusal(json!({"$id": "#a"})),
        "#/$id: must be a URI with no fragment, not \"#a\"; name a subschema with \"$anchor\", or \
         declare draft-07 in \"$schema\""
    );
}

#[test]
fn invalid_keywords_are_named_even_if_unused() {
    for (schema, text) in [
        (json!([]), "#: must be a schema (an object or a boolean), not []"),
        (json!({"$defs": {"a": {"anyOf": []}}}), "#/$defs/a/anyOf: must not be empty"),
        (json!({"maxLength": "5"}), "#/maxLength: must be an integer, 0 or more, not \"5\""),
        (json!({"multipleOf": 0}), "#/multipleOf: must be a number above 0, not 0"),
        (json!({"required": ["a", "a"]}), "#/required/1: \"a\" is listed twice"),
        (json!({"$defs": {"a\nb": {"enum": 1}}}), "#/$defs/a\\nb/enum: must be an array, not 1"),
        (json!({"$ref": "#/x", "x": {"title": 1}}), "#/x/title: must be a string, not 1"),
        (
            json!({"$schema": DRAFT_4, "exclusiveMaximum": true}),
            "#/exclusiveMaximum: needs \"maximum\" beside it in draft-04",
        ),
        (
            json!({"$schema": DRAFT_4, "enum": [{"a": [1]}, {"a": [1.0]}]}),
            "#/enum/1: an object is listed twice",
        ),
    ] {
        assert_eq!(refusal(schema), text);
    }
    let duplicate = read_text(r#"{"type": "string", "type": "null"}"#).unwrap_err();
    assert_eq!(duplicate.to_string(), "#: the schema cannot be read: duplicate key at \"/type\"");
}

#[test]
fn near_misses_get_a_suggestion() {
    for (schema, meant) in [
        (json!({"type": "strnig"}), "string"),
        (json!({"type": "int"}), "integer"),
        (json!({"type": "float"}), "number"),
        (json!({"type": ["string", null]}), "null"),
        (json!({"$ref": "#/definitions/a", "$defs": {"a": {}}}), "$defs"),
        (json!({"$ref": "#adress", "$defs": {"a": {"$anchor": "address"}}}), "address"),
        (json!({"$ref": "adress.json", "$defs": {"a": {"$id": "address.json"}}}), "address.json"),
    ] {
        let text = refusal(schema);
        assert!(text.ends_with(&format!("; did you mean \"{meant}\"?")), "{text}");
    }
}

#[test]
fn a_reference_must_name_one_schema() {
    for (reference, why) in [
        ("#/$defs/Adress", "#/$defs has no \"Adress\"; did you mean \"Address\"?"),
        ("#/allOf/00", "#/allOf has no \"00\""),
        ("#/allOf", "the value there is not a schema"),
        ("#$defs/Address", "a pointer starts with \"#/\""),
        ("#hidden", "there is no such anchor"),
        ("#twice", "both #/$defs/Address and #/allOf/0 have that name"),
        ("urn:a", "\"urn:a\" is not known, and nothing is fetched; supply it as a resource"),
    ] {
        let schema = json!({"$ref": reference, "$defs": {"Address": {"$anchor": "twice"}},
            "allOf": [{"$anchor": "twice", "const": {"$anchor": "hidden"}}]});
        assert_eq!(refusal(schema), format!("#/$ref: cannot resolve \"{reference}\": {why}"));
    }
}

#[test]
fn a_cycle_must_move_into_the_value() {
    let back = json!({"$ref": "#"});
    for (schema, place) in [
        (back.clone(), "#"),
        (json!({"anyOf": [true, back]}), "#/anyOf/1"),
        (json!({"if": true, "else": {"not": back}}), "#/else/not"),
        (json!({"dependentSchemas": {"a": back}}), "#/dependentSchemas/a"),
        (json!({"$dynamicAnchor": "a", "$dynamicRef": "#a"}), "#"),
    ] {
        let why = "without moving into a property or an item, so a check would never end";
        assert_eq!(refusal(schema), format!("{place}: leads back to # {why}"));
    }
    assert_eq!(graph(json!({"items": back, "propertyNames": back, "then": back})).nodes.len(), 3);
}

#[test]
fn dialects_and_documents_that_cannot_be_used() {
    assert_eq!(
        refusal(json!({"$schema": "http://json-schema.org/draft-03/schema#"})),
        "#/$schema: unsupported dialect \"http://json-schema.org/draft-03/schema#\"; use JSON \
         Schema 2020-12, 2019-09, draft-07, draft-06 or draft-04, or supply this metaschema as a \
         resource"
    );
    let mut resources = resources([
        ("urn:units", json!({"$vocabulary": {"urn:metres": true}})),
        ("urn:circle", json!({"$schema": "urn:circle"})),
        ("urn:broken", json!({"not": 1})),
    ]);
    for (schema, text) in [
        (
            json!({"$schema": "urn:units"}),
            "#/$schema: the metaschema \"urn:units\" requires the unknown vocabulary \"urn:metres\"",
        ),
        (
            json!({"$schema": "urn:circle"}),
            "#/$schema: the metaschema \"urn:circle\" does not lead to a supported dialect",
        ),
        (
            json!({"$ref": "urn:broken"}),
            "urn:broken#/not: must be a schema (an object or a boolean), not 1",
        ),
    ] {
        assert_eq!(read_with(schema, &resources).unwrap_err().to_string(), text);
    }
    assert_eq!(resources.insert("urn:cut", b"{").unwrap_err().place, "urn:cut#");
    assert!(resources.insert("urn:a#part", b"{}").unwrap_err().message.contains("no fragment"));
}
