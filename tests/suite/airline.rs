//! `examples/airline`, against the writes that a real model made under the airline's written policy.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use argwall::{Call, Guard, Kind, Policy};
use argwall_core::format::time::parse_date_time;
use argwall_tests::outside_data;
use serde_json::Value;

use crate::rules_support::document;

#[test]
fn the_policy_refuses_what_the_written_one_forbids() {
    let Some(folder) = outside_data("airline") else { return };
    let policy = include_str!("../../examples/airline/argwall.toml");
    let policy = Policy::from_toml(policy, None, None).unwrap();
    let builder = Guard::builder().lookups(policy.lookup_names()).policy(policy);
    let guard = builder.build(fs::read(folder.join("tools.json")).unwrap());
    let guard = guard.unwrap_or_else(|error| panic!("{error}"));
    let (mut refused, mut right_ones) = (BTreeMap::<String, usize>::new(), Vec::new());
    for line in fs::read_to_string(folder.join("calls.jsonl")).unwrap().lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = |key: &str| case[key].as_str().unwrap();
        let (seconds, _) = parse_date_time(text("now").as_bytes()).unwrap();
        let (now, arguments) = (Duration::from_secs(seconds as u64), case["arguments"].to_string());
        let call = Call { now: Some(UNIX_EPOCH + now), ..Call::new(text("name"), &arguments) };
        let verdict = guard.check_with(call, |name, key| {
            let record = match name {
                "user" | "reservation" => &case["records"][name],
                _ => &case["records"]["flights"][key.as_str().unwrap()],
            };
            Ok::<_, Infallible>(Some(Cow::Owned(document(&record.to_string()))))
        });
        let Some(kind) = verdict.kind() else { continue };
        let said = format!("{} {}: {}", text("label"), text("id"), verdict.message());
        println!("{said}");
        assert!(matches!(kind, Kind::Invalid | Kind::NotFound), "{said}");
        assert!(!said.contains("could not be checked"), "{said}");
        *refused.entry(text("label").into()).or_default() += 1;
        if text("label") == "right" {
            let rules: Vec<_> = verdict.problems().filter_map(|one| one.rule_name()).collect();
            right_ones.push(format!("{} {}", text("id"), rules.join("+")));
        }
    }
    assert!(refused["wrong"] >= 38 && refused["server_error"] >= 48, "{refused:?}");
    // The benchmark expects these calls, but each breaks its written policy.
    let expected = "22:20 basic_economy, 26:12 not_flown, 27:14 not_flown, 34:28 refundable, \
        55:22 paid_bags, 69:22 paid_bags, 76:20 not_flown, 77:12 not_flown, 84:20 refundable, \
        126:14 not_flown, 127:12 not_flown, 169:28 paid_bags, 176:14 not_flown, 177:14 not_flown, \
        184:16 refundable";
    assert_eq!(right_ones.join(", "), expected, "{refused:?}");
}
