//! The store in a file.

use argwall::store::{Outcome, StoreErrorKind};
use rusqlite::Connection;

use super::*;

fn file(place: &Place, suffix: &str) -> PathBuf {
    place.folder.as_ref().unwrap().0.join(format!("state.db{suffix}"))
}

#[test]
fn a_clock_that_steps_back_grants_nothing() {
    contract::a_clock_that_steps_back_grants_nothing(&Place::sqlite());
}

#[test]
fn a_full_store_refuses_and_recovers() {
    contract::a_full_store_refuses_and_recovers(&Place::sqlite());
}

#[cfg(unix)]
#[test]
fn files_appear_on_first_use_and_only_their_owner_reads_them() {
    use std::os::unix::fs::PermissionsExt;
    for made_by_the_user in [false, true] {
        let place = Place::sqlite();
        let store = store::open("sqlite:state.db", &place.folder.as_ref().unwrap().0).unwrap();
        assert!(matches!(store.claim(&ADA, &Request::default()), Ok(Claimed::Admitted(None))));
        assert!(!file(&place, "").exists());
        if made_by_the_user {
            fs::File::create(file(&place, ""))
                .unwrap()
                .set_permissions(PermissionsExt::from_mode(0o644))
                .unwrap();
        }
        let _claim = claimed(store.claim(&ADA, &request(key("k"))));
        for suffix in ["", "-wal", "-shm", "-live"] {
            assert_eq!(fs::metadata(file(&place, suffix)).unwrap().permissions().mode() & 0o077, 0);
        }
    }
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_alone() {
    for (sql, says) in [
        (Some("PRAGMA application_id = 0x61726777; PRAGMA user_version = 2"), "has format 2"),
        (Some("CREATE TABLE invoices (id)"), "another program's"),
        (None, "not a database"),
    ] {
        let place = Place::sqlite();
        let path = file(&place, "");
        match sql {
            Some(sql) => Connection::open(&path).unwrap().execute_batch(sql).unwrap(),
            None => fs::write(&path, [b'x'; 4096]).unwrap(),
        }
        let (store, before) = (place.open(), fs::read(&path).unwrap());
        let error = store.charge(&ADA, hourly(9)).unwrap_err();
        assert!(
            error.kind() == StoreErrorKind::Damaged && error.to_string().contains(says),
            "{error}"
        );
        assert!(fs::read(&path).unwrap() == before);
        fs::remove_file(&path).unwrap();
        eventually(|| store.charge(&ADA, hourly(9)).is_ok());
    }
}

#[test]
fn an_outcome_that_meets_a_locked_file_is_stored_later() {
    let place = Place::sqlite();
    let store = place.open();
    let claim = claimed(store.claim(&ADA, &request(key("k"))));
    let other = Connection::open(file(&place, "")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(claim.settle(Outcome::Finished(b"paid")).unwrap_err().kind(), StoreErrorKind::Down);
    drop(other);
    becomes(&store, "k", Some(Record::Finished(b"paid".into())));
}

#[test]
fn a_late_outcome_cannot_replace_a_newer_claim() {
    let place = Place::sqlite();
    let store = place.open();
    let old = claimed(store.claim(&ADA, &request(key("k"))));
    for suffix in ["", "-wal", "-shm"] {
        fs::remove_file(file(&place, suffix)).unwrap();
    }
    assert!(store.charge(&ADA, hourly(9)).unwrap_err().to_string().contains("was removed"));
    eventually(|| store.charge(&ADA, hourly(9)).is_ok());
    let _new = claimed(place.open().claim(&ADA, &request(key("k"))));
    assert!(!old.settle(Outcome::Released).unwrap());
    assert_eq!(answer(&store, "k"), Record::Running);
}

#[test]
fn expired_rows_go_in_batches_but_a_stalled_handler_keeps_its_key() {
    let place = Place::sqlite();
    let (set, options) = manual_clock(0);
    let store = place.open_with(options);
    let run = |name: &str| {
        let call = Request { rates: &[hourly(1)], ..request(key("k")) };
        claimed(store.claim(&named(name), &call)).settle(Outcome::Finished(b"result")).unwrap()
    };
    let _stalled = claimed(store.claim(&ADA, &request(key("stalled"))));
    assert!((0..40).all(|number| run(&number.to_string())));
    let reader = Connection::open(file(&place, "")).unwrap();
    let sql =
        "SELECT (SELECT count(*) FROM windows), (SELECT count(*) FROM records), records, bytes
               FROM usage WHERE owner = x''";
    let counts = || reader.query_row(sql, [], |row| <(u32, u32, u32, u32)>::try_from(row)).unwrap();
    set(9 * HOUR);
    run("a");
    assert_eq!(counts().0, 25);
    run("b");
    run("c");
    assert_eq!(counts(), (3, 4, 4, 18));
    assert!(matches!(store.claim(&ADA, &request(key("stalled"))), Ok(Claimed::Answered(_))));
}

#[test]
fn one_record_can_be_released() {
    contract::one_record_can_be_released(&Place::sqlite());
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_has_one_connection_for_as_long_as_any_store_names_it() {
    let place = Place::sqlite();
    let descriptors = || {
        let open = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let targets = open.filter_map(|entry| fs::read_link(entry.path()).ok());
        targets.filter(|target| target.starts_with(&place.folder.as_ref().unwrap().0)).count()
    };
    let used = |store: &Store| assert_eq!(store.charge(&ADA, hourly(999)).unwrap(), None);
    let mut stores = vec![place.open()];
    used(&stores[0]);
    let of_one = descriptors();
    std::os::unix::fs::symlink(file(&place, ""), file(&place, ".link")).unwrap();
    let linked = store::open(&format!("{}.link", place.spec), Path::new(".")).unwrap();
    stores.extend((0..50).map(|_| place.open()).chain([linked]).inspect(used));
    assert!(of_one > 0 && descriptors() == of_one);
    drop(stores);
    assert_eq!(descriptors(), 0);
}
