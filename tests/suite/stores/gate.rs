//! `admit` and `finish` end to end on the stores that outlive a process.

use argwall::{Call, Ending, Gate, Guard, Kind, Policy, local_caller};

use super::processes::{child_spec, hear, spawn_self, wait_for_parent};
use super::*;

const POLICY: &str = "rate = '100000/h'\n[tools.pay]\nrate = '20/h'\nidempotency = { key = 'key' }";
const TOOLS: &str = r#"[{"name": "pay", "inputSchema": {"type": "object"}}]"#;
pub const PAID: Ending = Ending::Result(br#"{"content": []}"#);

fn gate_on(place: &Place) -> Gate {
    let builder = Guard::builder().policy(Policy::from_toml(POLICY, None, None).unwrap());
    let gate = Gate::builder(builder).store(place.open()).build().unwrap();
    gate.set_tools(TOOLS).unwrap();
    gate
}

pub fn gate_from(file: impl AsRef<Path>) -> Gate {
    let gate = Gate::new(Policy::from_file(file).unwrap()).unwrap();
    gate.set_tools(TOOLS).unwrap();
    gate
}

pub fn pay(gate: &Gate, key: impl std::fmt::Display) -> argwall::Admission<'static> {
    let (arguments, caller) = (format!(r#"{{"key": "{key}"}}"#), local_caller());
    let admission = gate.admit(Call::new("pay", &arguments).by(&caller));
    admission.map(argwall::Permit::into_owned).map_err(argwall::Reply::into_owned)
}

#[test]
fn racing_threads_run_each_key_once_and_fill_the_rate_exactly() {
    for place in [Place::memory(), Place::sqlite(), Place::redis()] {
        let gate = gate_on(&place);
        assert_eq!(gate.may_block("pay"), place.spec != "memory");
        let race = || {
            let won = |key: &u32| pay(&gate, key).is_ok_and(|permit| permit.finish(PAID).is_none());
            (0..24).filter(won).collect::<Vec<_>>()
        };
        let mut won: Vec<_> = thread::scope(|scope| {
            [(); 64]
                .map(|()| scope.spawn(race))
                .into_iter()
                .flat_map(|won| won.join().unwrap())
                .collect()
        });
        won.sort_unstable();
        assert!(won.len() == 20 && won.is_sorted_by(|a, b| a < b), "{won:?}");
    }
}

#[test]
fn a_policy_file_keeps_its_records_beside_it_through_a_kill() {
    if let Some(file) = child_spec() {
        let gate = gate_from(file);
        assert_eq!(pay(&gate, "done").unwrap().finish(PAID), None);
        let _running = pay(&gate, "cut off").unwrap();
        return wait_for_parent();
    }
    let folder = Folder::new();
    let file = folder.0.join("argwall.toml");
    fs::write(&file, POLICY).unwrap();
    let guard = Guard::builder().policy(Policy::from_file(&file).unwrap()).build(TOOLS).unwrap();
    assert!(guard.check("pay", r#"{"key": "k"}"#).is_ok());
    assert!(!folder.0.join("argwall.db").exists());

    let mut child = spawn_self(file.to_str().unwrap());
    assert_eq!(hear(&mut child).next().unwrap(), "ready");
    assert!(pay(&gate_from(&file), "cut off").unwrap_err().message().contains("still running"));
    child.kill().unwrap();
    child.wait().unwrap();

    let gate = gate_from(&file);
    assert!(pay(&gate, "done").unwrap_err().is_replay());
    assert!(pay(&gate, "cut off").unwrap_err().message().contains("outcome is unknown"));
    assert!(folder.0.join("argwall.db").exists());
}

#[test]
fn the_environment_overrides_the_policys_store() {
    const SPEC: &str = "sqlite:no-such-folder/state.db";
    if env::var("ARGWALL_STORE").is_ok_and(|spec| spec == SPEC) {
        let gate = Gate::new(Policy::from_toml("store = 'memory'", None, None).unwrap()).unwrap();
        gate.set_tools(TOOLS).unwrap();
        return assert!(gate.may_block("pay"));
    }
    let mut command = process::Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact"]).env("ARGWALL_STORE", SPEC);
    assert!(String::from_utf8_lossy(&command.output().unwrap().stdout).contains("1 passed"));
}

#[test]
fn nothing_is_admitted_while_redis_is_down() {
    let mut place = Place::redis();
    let gate = gate_on(&place);
    let under_way = pay(&gate, "a").unwrap();
    place.server.as_mut().unwrap().kill();
    assert_eq!(under_way.finish(PAID), None);
    assert_eq!(pay(&gate, "b").unwrap_err().kind(), Some(Kind::Unavailable));
    place.server.as_mut().unwrap().restart();
    eventually(|| pay(&gate, "b").is_ok());
}

#[test]
fn a_store_that_cannot_be_opened_is_reported_and_costs_only_the_tools_that_need_it() {
    let tools = r#"[{"name": "pay", "inputSchema": {}}, {"name": "read", "inputSchema": {}}]"#;
    let place = Place::sqlite();
    let folder = &place.folder.as_ref().unwrap().0;
    fs::remove_dir(folder).unwrap();
    let start = |more: &str| {
        let text = format!("store = '{}'\n{more}\ntools.pay.idempotency.key = 'key'", place.spec);
        let (sender, faults) = std::sync::mpsc::channel();
        let gate =
            Gate::builder(Guard::builder().policy(Policy::from_toml(&text, None, None).unwrap()))
                .on_event(argwall::Level::Error, move |event| drop(sender.send(event.to_string())));
        let gate = gate.build().unwrap();
        assert!(faults.try_recv().unwrap().contains("the store cannot be used: sqlite:"));
        gate.set_tools(tools).unwrap();
        gate
    };
    let caller = local_caller();
    let read = |gate: &Gate| gate.admit(Call::new("read", "{}").by(&caller)).err()?.kind();
    let gate = start("");
    assert_eq!(pay(&gate, "a").unwrap_err().kind(), Some(Kind::Unavailable));
    assert_eq!((0..700).filter(|_| read(&gate).is_none()).count(), 599);
    assert_eq!(read(&gate), Some(Kind::RateLimited));

    let gate = start("rate = '999/min'");
    assert_eq!(read(&gate), Some(Kind::Unavailable));
    fs::create_dir(folder).unwrap();
    eventually(|| pay(&gate, "a").is_ok());
}

#[test]
fn a_policy_files_budgets_and_marks_outlive_its_server() {
    let folder = Folder::new();
    let file = folder.0.join("argwall.toml");
    let spends = "budgets.b = { limit = 1, per = '1d' }\ntools.pay.spends.b = '1'";
    let marks = "tools.pay = { marks.m = '1d', rules = [{ check = \"!('m' in marks)\" }] }";
    for (policy, kind) in [(spends, Kind::RateLimited), (marks, Kind::Invalid)] {
        fs::write(&file, policy).unwrap();
        assert_eq!(pay(&gate_from(&file), "a").unwrap().finish(PAID), None);
        assert_eq!(pay(&gate_from(&file), "a").unwrap_err().kind(), Some(kind));
    }
}
