//! Permits that wait without a copy of their call.

use argwall::server::{Audience, Catalog, ServerTools, Snapshot};
use argwall::{Entry, Permit};

use super::*;

fn snapshot_of(server: &Server) -> Snapshot {
    let tools = ServerTools::new(Catalog::new(server.gate.clone()));
    let mut pager = tools.pager();
    assert_eq!(pager.feed(format!(r#"{{"tools": {TOOLS}}}"#).as_bytes()), None);
    tools.learn(Audience::EVERYONE, pager, &[])
}

fn permit<'a>(snapshot: &'a Snapshot, call: Call<'a>) -> Permit<'a> {
    let Entry::Done(Ok(permit)) = snapshot.start(call) else { panic!("it was not admitted") };
    permit
}

#[test]
fn a_resumed_permit_checks_its_result_and_is_logged_once() {
    let server = server("");
    let (snapshot, call) = (snapshot_of(&server), Call::new("sum", "{}").by(&ADA));
    let accepted = snapshot.guard().unwrap().accept_text(call.name, call.caller, b"{}").unwrap();
    let suspended = snapshot.gate().admit_accepted(accepted, call).unwrap().suspend().unwrap();
    assert_eq!(server.events(), [] as [Value; 0]);
    assert!(snapshot.resume(suspended, call).unwrap().finish(PAID).is_some());
    let events = server.events();
    assert_eq!(events.len(), 1);
    assert_eq!((&events[0]["kind"], &events[0]["caller"]), (&json!("bad_output"), &json!("ada")));
}

#[test]
fn a_permit_with_a_key_or_a_waived_refusal_is_given_back() {
    for (policy, arguments) in [(KEYED, PAY), ("mode = 'audit'", r#"{"cents": 0}"#)] {
        let snapshot = snapshot_of(&server(policy));
        let given_back = permit(&snapshot, Call::new("pay", arguments).by(&ADA)).suspend();
        assert_eq!(given_back.unwrap_err().finish(PAID), None);
    }
}
