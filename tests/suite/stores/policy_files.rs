//! A policy's state follows its file.

use argwall::Kind;

use super::gate::{PAID, gate_from, pay};
use super::*;

const POLICY: &str = "tools.pay.idempotency.key = 'key'\n";

/// Starts a server on `file`, and says what comes of a call with `key`.
fn run(file: &Path, key: &str) -> &'static str {
    match pay(&gate_from(file), key) {
        Ok(permit) => permit.finish(PAID).map_or("ran", |_| "replaced"),
        Err(reply) => reply.kind().map_or("replayed", Kind::name),
    }
}

fn written(folder: &Folder, name: &str, text: &str) -> PathBuf {
    let file = folder.0.join(name);
    fs::write(&file, text).unwrap();
    file
}

#[test]
fn two_policies_in_one_folder_keep_their_state_apart() {
    let folder = Folder::new();
    let files =
        ["staging.toml", "argwall.toml", "live.toml"].map(|name| written(&folder, name, POLICY));
    for outcome in ["ran", "replayed"] {
        assert_eq!(files.each_ref().map(|file| run(file, "a")), [outcome; 3]);
    }
}

#[test]
fn a_renamed_policy_keeps_its_records_and_its_old_name_does_not() {
    for names in [["argwall.toml", "b.toml", "c.toml"], ["a.toml", "argwall.toml", "c.toml"]] {
        let folder = Folder::new();
        let [first, second, third] = names.map(|name| folder.0.join(name));
        assert_eq!(run(&written(&folder, names[0], POLICY), "a"), "ran");
        fs::rename(&first, &second).unwrap();
        assert_eq!(["a", "b"].map(|key| run(&second, key)), ["replayed", "ran"]);
        fs::rename(&second, &third).unwrap();
        assert_eq!(["a", "b"].map(|key| run(&third, key)), ["replayed"; 2]);
        assert_eq!(run(&written(&folder, names[0], POLICY), "a"), "ran");
        assert_eq!([&first, &third].map(|file| run(file, "b")), ["ran", "replayed"]);
    }
}

#[test]
fn a_policy_that_may_have_been_renamed_neither_runs_nor_shows_a_key() {
    let folder = Folder::new();
    let old = written(&folder, "old.toml", POLICY);
    assert_eq!(run(&old, "a"), "ran");
    let new = written(&folder, "new.toml", POLICY);
    fs::remove_file(old).unwrap();
    assert_eq!(
        ["a", "b", "a", "b"].map(|key| run(&new, key)),
        ["conflict", "ran", "conflict", "replayed"]
    );
}

#[test]
fn a_policy_keeps_its_records_when_it_is_saved_anew_or_its_folder_moves() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    let file = written(&folder, "live.toml", POLICY);
    assert_eq!(run(&file, "a"), "ran");
    fs::rename(written(&folder, "saved", POLICY), &file).unwrap();
    assert_eq!(run(&file, "a"), "replayed");
    // The store's own thread holds the file for a moment.
    eventually(|| !folder.0.join("argwall.db-wal").exists());
    fs::rename(&folder.0, elsewhere.0.join("moved")).unwrap();
    assert_eq!(run(&elsewhere.0.join("moved/live.toml"), "a"), "replayed");
}

#[cfg(unix)]
#[test]
fn a_policy_has_one_state_through_any_link() {
    for store in ["", "store = 'sqlite:state.db'\n"] {
        for (is_beside, is_link_first) in
            [(true, true), (true, false), (false, true), (false, false)]
        {
            let (folder, other) = (Folder::new(), Folder::new());
            let file = written(&folder, "live.toml", &format!("{store}{POLICY}"));
            let link = if is_beside { &folder } else { &other }.0.join("argwall.toml");
            std::os::unix::fs::symlink(&file, &link).unwrap();
            let [first, second] = if is_link_first { [&link, &file] } else { [&file, &link] };
            assert_eq!([run(first, "a"), run(second, "a")], ["ran", "replayed"]);
            assert_eq!([run(second, "b"), run(first, "b")], ["ran", "replayed"]);
            fs::hard_link(&file, folder.0.join("hard.toml")).unwrap();
            assert_eq!(run(&folder.0.join("hard.toml"), "b"), "replayed");

            // As when a deployment points the link at the next release.
            let release = Folder::new();
            fs::remove_file(&link).unwrap();
            let next = written(&release, "live.toml", &format!("{store}{POLICY}"));
            std::os::unix::fs::symlink(next, &link).unwrap();
            assert_eq!(run(&link, "a"), "replayed");
        }
    }
}
