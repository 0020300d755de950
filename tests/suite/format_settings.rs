//! The repair `urls`, and the key `formats`.

use argwall::Guard;
use argwall_tests::{guard, invariants};
use serde_json::{Value, json};

fn forwarded(guard: &Guard, call: Value) -> Option<Value> {
    let call = call.to_string();
    invariants::check(guard, call.as_bytes())
        .arguments()
        .map(|text| serde_json::from_slice(&text).unwrap())
}

fn with_url(schema: Value, policy: &str, url: &str) -> Option<String> {
    let guard = guard(json!({"properties": {"u": schema}}), policy);
    Some(forwarded(&guard, json!({"u": url}))?["u"].as_str()?.to_owned())
}

#[test]
fn what_browsers_take_after_the_host_is_encoded() {
    let uri = json!({"type": "string", "format": "uri"});
    for (sent, expected) in [
        ("https://a.example/Zürich.txt", Some("https://a.example/Z%C3%BCrich.txt")),
        (
            "https://a.example?ids[]=1|2#{^}😀",
            Some("https://a.example?ids%5B%5D=1%7C2#%7B%5E%7D%F0%9F%98%80"),
        ),
        ("http://u:p@[::1]:80/a%20é", Some("http://u:p@[::1]:80/a%20%C3%A9")),
        ("file:///tmp/é", Some("file:///tmp/%C3%A9")),
        ("https://zürich.example/é", None),
        ("https://é@a.example/", None),
        ("https://a.example\\@b.example/é", None),
        ("https://a.example/é b", None),
        ("https://a.example/é%", None),
        ("mailto:é@a.example", None),
        ("/é", None),
    ] {
        for schema in [uri.clone(), json!({"anyOf": [uri, {"const": ""}, {"type": "null"}]})] {
            assert_eq!(with_url(schema, "", sent).as_deref(), expected, "{sent}");
        }
    }
    assert_eq!(with_url(json!({"format": "uri-reference"}), "", "/é").as_deref(), Some("/%C3%A9"));
    let long = format!("https://a.example/{}", "é".repeat(20_000));
    assert_eq!(with_url(uri, "", &long).map(|url| url.len()), Some(18 + 120_000));
}

#[test]
fn only_a_url_that_fails_is_repaired_and_then_checked_in_full() {
    let (uri, url) = (json!({"format": "uri"}), "https://a.example/é");
    assert_eq!(with_url(json!({"format": "iri"}), "", url).as_deref(), Some(url));
    let beside_a_fault = guard(
        json!({"properties": {"u": {"anyOf": [uri, {"type": "string"}]}, "v": {"type": "array", "items": uri}}}),
        "",
    );
    assert_eq!(
        forwarded(&beside_a_fault, json!({"u": url, "v": json!([url]).to_string()})),
        Some(json!({"u": url, "v": ["https://a.example/%C3%A9"]}))
    );
    assert_eq!(with_url(json!({"format": "uri", "maxLength": 20}), "", url), None);
    for (policy, passes) in [
        ("standard = true", false),
        ("repair = ['containers']", false),
        ("tools.t.fields.u.repair = []", false),
        ("repair = []\ntools.t.fields.u.repair = ['urls']", true),
        ("tools.t.fields.u.url.hosts = ['a.example']", true),
        ("tools.t.fields.u.url.hosts = ['b.example']", false),
    ] {
        assert_eq!(with_url(uri.clone(), policy, url).is_some(), passes, "{policy}");
    }
}

#[test]
fn formats_can_be_turned_off_at_each_level() {
    let (day, span) = (json!({"$ref": "#/$defs/day"}), json!({"$ref": "#/$defs/span"}));
    let schema = json!({
        "properties": {"a": span, "b": span, "days": {"items": day}, "map": {"additionalProperties": day}},
        "$defs": {"day": {"type": "string", "format": "date"},
            "span": {"properties": {"from": day, "to": {"anyOf": [day, {"type": "null"}]}, "more": span}}},
    });
    let calls = [
        json!({"a": {"from": "x"}}),
        json!({"a": {"more": {"to": "x"}}}),
        json!({"b": {"from": "x"}}),
        json!({"days": ["x"]}),
        json!({"days": ["2027-01-01", "x"]}),
        json!({"map": {"k": "x"}}),
        json!({"map": {"other": "x"}}),
    ];
    for (policy, expected) in [
        ("", "0000000"),
        ("formats = false", "1111111"),
        ("formats = false\ntools.t.formats = true", "0000000"),
        ("tools.t.fields.a.formats = false", "1100000"),
        ("tools.t.fields = { a.formats = false, 'a/from'.formats = true }", "0100000"),
        ("tools.t.formats = false\ntools.t.fields.'days/*'.formats = true", "1110011"),
        ("tools.t.fields = { 'days/1'.formats = false, 'map/k'.formats = false }", "0000110"),
        ("formats = false\ntools.t.fields.'b/from'.schema.format = 'date'", "1101111"),
    ] {
        let guard = guard(&schema, policy);
        let verdict =
            |call: &Value| if forwarded(&guard, call.clone()).is_some() { '1' } else { '0' };
        assert_eq!(calls.iter().map(verdict).collect::<String>(), expected, "{policy}");
        assert_eq!(forwarded(&guard, json!({"a": {"from": 1}})), None);
    }
}
