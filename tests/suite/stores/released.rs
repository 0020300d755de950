//! What the first release stored must still answer. `tests/cases/stored` says what it holds.

use argwall::server::{Credentials, ResolvedCaller, VerifiedToken};
use argwall::{Call, Document, Gate, Guard, Policy, local_caller};
use argwall_tests::{document, project_root};

use super::*;

const ADA_CLAIMS: &str = r#"{"id": "ada", "tenant": "north", "org_id": "n1"}"#;
const SENT: &str = r#"{"subject": "Zürich", "to": ["a", {"b": []}], "weight": -15e-1, "cc": null,
    "headers": {"zzz": true, "x": 1, "yy": null}}"#;

fn fixture(name: &str) -> PathBuf {
    project_root().join("tests/cases/stored").join(name)
}

/// A copy of the SQLite fixture, with `before` at the top of its policy.
fn copied(before: &str) -> Folder {
    let (folder, policy) = (Folder::new(), fs::read_to_string(fixture("sqlite-1/argwall.toml")));
    fs::write(folder.0.join("argwall.db"), fs::read(fixture("sqlite-1/argwall.db")).unwrap())
        .unwrap();
    fs::write(folder.0.join("argwall.toml"), before.to_owned() + &policy.unwrap()).unwrap();
    folder
}

fn with_tools(gate: Gate) -> Gate {
    gate.set_tools(fs::read(fixture("tools.json")).unwrap()).unwrap();
    gate
}

fn gate_from(file: PathBuf) -> Gate {
    with_tools(Gate::new(Policy::from_file(file).unwrap()).unwrap())
}

#[track_caller]
fn assert_answers(gate: &Gate, caller: &Document, (name, arguments): (&str, &str), words: &str) {
    let reply = gate.admit(Call::new(name, arguments).by(caller)).unwrap_err();
    assert!(reply.json().contains(words), "{}", reply.json());
}

fn assert_answers_as_stored(gate: &Gate) {
    let (local, ada) = (local_caller(), document(ADA_CLAIMS));
    assert_answers(gate, &local, ("pay", r#"{"cents": 5, "key": "finished"}"#), "receipt 1");
    assert_answers(gate, &local, ("pay", r#"{"cents": 6, "key": "finished"}"#), "other arguments");
    assert_answers(
        gate,
        &local,
        ("pay", r#"{"cents": 13, "key": "crashed"}"#),
        "outcome is unknown",
    );
    assert_answers(gate, &local, ("quote", "{}"), "Rate limit reached");
    assert_answers(gate, &ada, ("pay", r#"{"cents": 7, "key": "finished"}"#), "receipt 3");
    assert!(gate.admit(Call::new("pay", r#"{"key": "crashed"}"#).by(&ada)).is_ok());
}

const IDENTITIES: [&str; 3] = ["", "identity.tenant = 'org_id'\n", "identity.id = 'org_id'\n"];

#[test]
fn a_sqlite_file_of_the_first_release_answers() {
    for identity in IDENTITIES {
        let folder = copied(identity);
        assert_answers_as_stored(&gate_from(folder.0.join("argwall.toml")));
    }
}

#[test]
fn a_redis_of_the_first_release_answers() {
    for identity in IDENTITIES {
        let server = Server::from_dump(&fixture("redis-1/dump.rdb"));
        let text =
            identity.to_owned() + &fs::read_to_string(fixture("redis-1/argwall.toml")).unwrap();
        let guard = Guard::builder().policy(Policy::from_toml(&text, None, None).unwrap());
        let store = store::open(&server.url(), Path::new(".")).unwrap();
        let gate = with_tools(Gate::builder(guard).store(store).build().unwrap());
        assert_answers_as_stored(&gate);
        assert_answers(&gate, &local_caller(), ("send", SENT), "Replayed");
    }
}

#[test]
fn a_policy_that_is_renamed_as_it_is_upgraded_runs_nothing_again() {
    let folder = copied("");
    fs::rename(folder.0.join("argwall.toml"), folder.0.join("live.toml")).unwrap();
    for _restart in 0..2 {
        let call = ("pay", r#"{"cents": 5, "key": "finished"}"#);
        assert_answers(
            &gate_from(folder.0.join("live.toml")),
            &local_caller(),
            call,
            "cannot be shown",
        );
    }
}

#[test]
fn a_caller_whose_token_now_gives_it_another_name_runs_nothing_again() {
    let folder = copied("");
    let gate = gate_from(folder.0.join("argwall.toml"));
    // `{"alg":"none"}` and `{"tenant":"south"}`: the first release knew only the verifier's subject.
    let text = "eyJhbGciOiJub25lIn0.eyJ0ZW5hbnQiOiJzb3V0aCJ9.";
    let token = VerifiedToken { text, subject: Some("local"), ..VerifiedToken::default() };
    let caller = ResolvedCaller::of(&Credentials { token: Some(token), ..Credentials::default() });
    let call = ("pay", r#"{"cents": 5, "key": "finished"}"#);
    assert_answers(&gate, caller.claims().unwrap(), call, "cannot be shown");
}
