//! Tools that are learnt late or change, and the choice of a store.

use super::*;

#[test]
fn calls_are_unavailable_until_a_list_fits_the_policy() {
    let server = Server::without_tools("tools.pay.rate = '1/h'", Options::default());
    assert_eq!(server.run_pay(&ADA, "{}"), "unavailable");
    let refuses = |broken: &str| {
        let errors = [(); 2].map(|()| server.gate.set_tools(broken).unwrap_err().to_string());
        assert_eq!(errors[0], errors[1]);
        assert_eq!(server.run(Call::new("sum", "{}")), "unavailable");
        assert!(server.gate.list(None).is_err());
    };
    let without_pay = TOOLS.replace("pay", "play");
    refuses(&without_pay);
    server.gate.set_tools(TOOLS).unwrap();
    let under_way = server.pay(&ADA, "{}").unwrap();
    refuses("{");
    // Once the policy has fitted, a table without its tool only means that the tool was removed.
    server.gate.set_tools(&without_pay).unwrap();
    assert_eq!(under_way.finish(PAID), None);

    server.gate.set_tools(TOOLS.replace("cents", "pence")).unwrap();
    assert_eq!(server.run_pay(&ADA, r#"{"cents": 1}"#), "invalid");
    assert_eq!(server.run_pay(&ADA, r#"{"pence": 1}"#), "rate_limited");
}

#[test]
fn the_same_tools_are_not_compiled_again() {
    let server = server("");
    let before = server.gate.guard().unwrap();
    server.gate.set_tools(format!(r#"{{"id": 9, "result": {{"tools": {TOOLS}}}}}"#)).unwrap();
    assert!(std::ptr::eq(before.image_bytes(), server.gate.guard().unwrap().image_bytes()));
}

#[test]
fn a_broken_tool_is_refused_alone() {
    let server = Server::without_tools("", Options::default());
    let good = r#"[{"name": "good", "inputSchema": {}}]"#;
    let broken = r#"{"tools": [
        {"name": "dangling", "inputSchema": {"$ref": "other.json"}},
        {"name": "not_json", "inputSchema": {"maximum": NaN}},
        {"name": "cut", "description": "\ud83d", "inputSchema": {}}]}"#;
    server.gate.set_tool_pages(&[good, broken, good]).unwrap();
    assert_eq!(server.events().iter().filter(|event| event["kind"] == "fault").count(), 3);
    let kinds =
        ["good", "dangling", "not_json", "cut"].map(|name| server.run(Call::new(name, "{}")));
    assert_eq!(kinds, ["ok", "unavailable", "unavailable", "unknown_tool"]);
    assert_eq!(names(&parse(&server.gate.list(None).unwrap())), ["good", "dangling"]);
    assert_eq!(names(&parse(&server.gate.list_page(broken, None).unwrap())["tools"]), ["dangling"]);
}

fn names(tools: &Value) -> Vec<&str> {
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn a_page_is_filtered_and_described_for_its_caller() {
    let server = server(&format!("{KEYED}scopes = ['pay']"));
    let page = format!(r#"{{"tools": {TOOLS}, "nextCursor": "2", "cacheScope": "public"}}"#);
    let list = |caller| parse(&server.gate.list_page(&page, Some(caller)).unwrap());
    let payer = document(r#"{"scopes": ["pay"]}"#);
    let (full, short) = (list(&payer), list(&ADA));
    assert_eq!((names(&full["tools"]), names(&short["tools"])), (vec!["pay", "sum"], vec!["sum"]));
    assert_eq!(full["tools"][0]["inputSchema"]["required"], json!(["key"]));
    assert_eq!([&short["nextCursor"], &short["cacheScope"]], ["2", "private"]);
    assert!(server.gate.list_page(TOOLS, None).is_err());
}

#[test]
fn a_policy_given_as_data_must_name_the_store_for_its_records() {
    assert!(Gate::new(policy(KEYED)).unwrap_err().to_string().contains("must name its `store`"));
    assert!(Gate::new(policy(&format!("store = 'memory'\n{KEYED}"))).is_ok());

    let guard = Guard::builder().policy(policy(KEYED)).build(TOOLS).unwrap();
    assert!(guard.check("pay", PAY).is_ok());
    assert!(Gate::new(Policy::default()).unwrap().set_guard(guard).is_err());
}

#[test]
fn a_path_guard_may_block_even_in_memory() {
    let server = server("tools.pay.fields.to.path.roots = ['files']");
    assert_eq!(
        ["pay", "sum", "other"].map(|name| server.gate.may_block(name)),
        [true, false, false]
    );
}

#[test]
fn a_binding_refuses_what_it_cannot_convert_after_the_first_two_stages() {
    let server = server("rate = '3/h'\ntools.sum.allow = false");
    let refuse = |name| {
        server
            .gate
            .refuse(Call::new(name, "").by(&ADA), Kind::Malformed, &"é".repeat(2000))
            .unwrap_err()
    };
    assert!(refuse("pay").message().starts_with("éé"));
    let kinds = ["sum", "other", "pay"].map(|name| refuse(name).kind().unwrap());
    assert_eq!(kinds, [Kind::Denied, Kind::UnknownTool, Kind::RateLimited]);
}
