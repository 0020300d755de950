//! Several processes on one store. A test starts copies of itself, which see `STORE_VARIABLE`.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use argwall::store::Outcome;

use super::*;

const STORE_VARIABLE: &str = "ARGWALL_TEST_CHILD_STORE";
const MARK: &str = "child says:";

pub fn child_spec() -> Option<String> {
    env::var(STORE_VARIABLE).ok()
}

fn child_store() -> Option<Store> {
    child_spec().map(|spec| store::open(&spec, Path::new(".")).unwrap())
}

pub fn spawn_self(spec: &str) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env(STORE_VARIABLE, spec).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

pub fn hear(child: &mut Child) -> impl Iterator<Item = String> {
    let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    lines.filter_map(|line| Some(line.unwrap().split_once(MARK)?.1.to_owned()))
}

/// Tells the parent that this child is ready, and waits until it closes the pipe.
pub fn wait_for_parent() {
    println!("{MARK}ready");
    io::stdin().read_line(&mut String::new()).unwrap();
}

#[test]
fn four_processes_share_keys_and_rates() {
    if let Some(store) = child_store() {
        wait_for_parent();
        return contract::race(&store, 4).iter().for_each(|won| println!("{MARK}{won}"));
    }
    for place in [Place::sqlite(), Place::redis()] {
        let mut children = [(); 4].map(|()| spawn_self(&place.spec));
        children.iter_mut().for_each(|child| assert_eq!(hear(child).next().unwrap(), "ready"));
        children.iter_mut().for_each(|child| drop(child.stdin.take()));
        contract::assert_fair(children.iter_mut().flat_map(hear).collect());
        assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
    }
}

#[test]
fn a_killed_process_leaves_its_call_unknown() {
    if let Some(store) = child_store() {
        claimed(store.claim(&ADA, &request(key("done"))))
            .settle(Outcome::Finished(b"paid"))
            .unwrap();
        let _running = claimed(store.claim(&ADA, &request(key("cut off"))));
        let _brief =
            claimed(store.claim(&ADA, &request(IdempotencyKey { ttl_ms: 1, ..key("brief") })));
        return wait_for_parent();
    }
    for place in [Place::sqlite(), Place::redis()] {
        let mut child = spawn_self(&place.spec);
        assert_eq!(hear(&mut child).next().unwrap(), "ready");
        assert_eq!(answer(&place.open(), "cut off"), Record::Running);
        child.kill().unwrap();
        child.wait().unwrap();

        let store = place.open();
        if place.server.is_some() {
            becomes(&store, "cut off", Some(Record::Unknown));
            becomes(&store, "brief", None);
        }
        assert_eq!(answer(&store, "cut off"), Record::Unknown);
        assert_eq!(answer(&store, "done"), Record::Finished(b"paid".into()));
    }
}

#[cfg(unix)]
#[test]
#[expect(unsafe_code, reason = "the standard library cannot fork")]
fn a_forked_child_works_on_after_its_parent_has_closed_the_store() {
    if let Some(store) = child_store() {
        let inherited = claimed(store.claim(&ADA, &request(key("parent"))));
        // Lets the store's new thread start and park.
        thread::sleep(Duration::from_millis(150));
        // SAFETY: the other threads, the harness's and the store's, are parked and hold no lock.
        if unsafe { libc::fork() } != 0 {
            assert!(inherited.settle(Outcome::Finished(b"parent's")).unwrap());
            becomes(&store, "first", Some(Record::Running));
            drop(store);
            // Long enough for the store's thread to end, which closes the connection.
            return thread::sleep(Duration::from_millis(700));
        }
        drop(inherited);
        let first = claimed(store.claim(&ADA, &request(key("first"))));
        wait_for_parent();
        // The test checks the outcome, and may stop the server before this hears its reply.
        let _ = first.settle(Outcome::Finished(b"child's"));
        process::exit(0);
    }
    for place in [Place::sqlite(), Place::redis()] {
        let mut parent = spawn_self(&place.spec);
        let pipe = parent.stdin.take();
        assert!(parent.wait().unwrap().success());
        let store = place.open();
        assert_eq!(answer(&store, "parent"), Record::Finished(b"parent's".into()));
        assert_eq!(answer(&store, "first"), Record::Running);
        drop(pipe);
        becomes(&store, "first", Some(Record::Finished(b"child's".into())));
    }
}

#[test]
fn four_processes_never_overspend_though_two_are_killed() {
    if let Some(store) = child_store() {
        wait_for_parent();
        return contract::spend_all(&store, 4, || {
            println!("{MARK}spent");
            thread::sleep(Duration::from_millis(5));
        });
    }
    for place in [Place::sqlite(), Place::redis()] {
        let mut children = [(); 4].map(|()| spawn_self(&place.patient_spec()));
        children.iter_mut().for_each(|child| assert_eq!(hear(child).next().unwrap(), "ready"));
        let mut spent = 0;
        let (killed, others) = children.split_at_mut(2);
        for child in killed {
            drop(child.stdin.take());
            let lines = BufReader::new(child.stdout.take().unwrap()).lines();
            let mut said = lines.map_while(Result::ok).filter(|line| line.contains(MARK));
            spent += said.by_ref().take(5).count();
            others
                .iter_mut()
                .take(usize::from(spent > 5))
                .for_each(|child| drop(child.stdin.take()));
            child.kill().unwrap();
            spent += said.count();
        }
        others.iter_mut().for_each(|child| drop(child.stdin.take()));
        spent += others.iter_mut().flat_map(hear).count();
        children.iter_mut().for_each(|child| drop(child.wait()));
        // Each of the eight killed threads may have been charged once more than it said.
        assert!((1000 / 7 - 8..=1000 / 7).contains(&spent), "{spent}");
    }
}
