//! The half of the `path` guard that needs a filesystem: where symbolic links lead.
//!
//! The system resolves the part of a path that exists. This module adds what it will not: names
//! that do not exist yet, and dangling links, through which a write would create the target.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use argwall_core::guard;

/// The most names in one path that do not exist, counting those in the targets of dangling links.
const MAX_MISSING: usize = 256;
/// The most dangling links in a row. It is Linux's limit for links of any kind.
const MAX_DANGLING: usize = 40;

/// Whether a path that the core's check accepted still lies under a root once links are followed.
///
/// Any doubt is a no: a loop, a folder that cannot be searched, a root of another platform.
pub(crate) fn stays_inside(program: &[u8], forwarded_path: &str) -> bool {
    let roots: Vec<&Path> =
        guard::roots(program).filter_map(|root| str::from_utf8(root).ok()).map(Path::new).collect();
    let Some(first_root) = roots.first() else { return false };
    let path = first_root.join(forwarded_path);
    // Roots are resolved for each call, since a link such as `current` moves while a server runs.
    let real_roots: Vec<PathBuf> = roots.iter().filter_map(|root| resolve(root)).collect();
    let leads_inside = |path: &Path| {
        resolve(path).is_some_and(|real| real_roots.iter().any(|root| real.starts_with(root)))
    };
    // Opening follows a final link, but deleting and renaming act on the folder that holds it.
    leads_inside(&path) && (roots.contains(&&*path) || path.parent().is_some_and(leads_inside))
}

/// Where `path` leads, or would lead once its missing names were created.
fn resolve(path: &Path) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    let mut path = path.to_owned();
    // Innermost first.
    let mut missing: Vec<OsString> = Vec::new();
    for _ in 0..=MAX_DANGLING {
        // After a trailing `/` or `/.` the system would look through a link instead of at it.
        path = path.components().collect();
        while found(fs::symlink_metadata(&path))?.is_none() {
            // `..` has no file name, and where it leads from a missing folder cannot be known.
            missing.push(path.file_name().filter(|_| missing.len() < MAX_MISSING)?.to_owned());
            path.pop();
        }
        if let Some(mut real) = found(fs::canonicalize(&path))? {
            real.extend(missing.iter().rev());
            return Some(real);
        }
        path = fs::canonicalize(path.parent()?).ok()?.join(fs::read_link(&path).ok()?);
    }
    None
}

/// `Some(None)` where nothing is there, and `None` for any other error.
fn found<T>(result: io::Result<T>) -> Option<Option<T>> {
    match result {
        Ok(value) => Some(Some(value)),
        Err(error) => {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory).then_some(None)
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use argwall_compiler::guard::FieldGuard;
    use argwall_core::Budget;
    use argwall_core::guard::Judgement;

    use super::*;

    /// A temporary folder that holds `root/sub/file` and `out/file`.
    struct Tree {
        top: PathBuf,
        _folder: tempfile::TempDir,
    }

    impl Tree {
        fn new(links: &[(&str, &str)]) -> Self {
            let folder = tempfile::tempdir().unwrap();
            // So deep that no chain of the links below climbs out of the temporary folder.
            let top = folder.path().canonicalize().unwrap().join("t/".repeat(16));
            for name in ["root/sub", "out"] {
                fs::create_dir_all(top.join(name)).unwrap();
                fs::write(top.join(name).join("file"), "").unwrap();
            }
            for (link, target) in links {
                symlink(target.replace("TOP/", top.to_str().unwrap()), top.join(link)).unwrap();
            }
            Self { top, _folder: folder }
        }

        /// The path that a handler would use, if both halves of the guard accept `text`.
        fn admit(&self, roots: &[&str], rewrite: bool, text: &str) -> Option<PathBuf> {
            let absolute = roots.iter().map(|root| self.top.join(root).display().to_string());
            let program = FieldGuard::Path { roots: absolute.collect(), rewrite }.program();
            let (mut room, mut budget) = ([0; 4096], Budget::new(u64::MAX));
            let path =
                match guard::check(&program, text.as_bytes(), &mut room, &mut budget).unwrap() {
                    Judgement::Pass => text,
                    Judgement::Rewritten(length) => str::from_utf8(&room[..length]).unwrap(),
                    Judgement::Refuse(_) => return None,
                };
            stays_inside(&program, path).then(|| self.top.join(roots[0]).join(path))
        }

        #[track_caller]
        fn assert_sorts(&self, roots: &[&str], inside: &[&str], outside: &[&str]) {
            for (texts, expected) in [(inside, true), (outside, false)] {
                for (text, rewrite) in texts.iter().flat_map(|text| [(text, true), (text, false)]) {
                    assert_eq!(self.admit(roots, rewrite, text).is_some(), expected, "{text}");
                }
            }
        }
    }

    #[test]
    fn links_are_followed_to_files_that_exist_or_not() {
        let tree = Tree::new(&[
            ("root/in", "sub"),
            ("root/round", "../out/../root/sub"),
            ("root/away", "TOP/out"),
            ("root/sibling", "../root2"),
            ("root/via", "away/../out/file"),
        ]);
        let inside = [".", "in/file", "in/new/newer", "round/file", "sub/file/new"];
        tree.assert_sorts(
            &["root"],
            &inside,
            &["away", "away/", "away/file", "away/a/b", "sibling", "via"],
        );
        tree.assert_sorts(&["root", "out"], &["away/file", "via"], &["sibling"]);
        assert_eq!(tree.admit(&["root"], true, "in/file"), Some(tree.top.join("root/in/file")));
    }

    #[test]
    fn a_dangling_link_counts_as_its_target() {
        let tree = Tree::new(&[
            ("root/in", "sub/new"),
            ("root/away", "../out/new"),
            ("root/chain", "away/"),
            ("root/unknowable", "new/../away"),
        ]);
        tree.assert_sorts(
            &["root"],
            &["in", "in/a"],
            &["away", "away/.", "away/a", "chain", "unknowable"],
        );
    }

    #[test]
    fn a_link_that_lies_outside_cannot_be_deleted_for_pointing_inside() {
        let tree = Tree::new(&[("root/away", "../out"), ("out/back", "../root/sub")]);
        tree.assert_sorts(&["root"], &["away/back/file"], &["away/back"]);
    }

    #[test]
    fn a_root_may_be_a_link_or_missing() {
        let tree =
            Tree::new(&[("current", "root"), ("root/in", "TOP/root/sub"), ("root/up", "..")]);
        tree.assert_sorts(&["current"], &[".", "in/file", "new"], &["up", "up/out"]);
        tree.assert_sorts(&["later"], &[".", "new"], &[]);
    }

    #[test]
    fn what_cannot_be_resolved_is_refused() {
        let tree = Tree::new(&[("root/a", "b"), ("root/b", "a"), ("root/grows", "grows/x")]);
        let (long_name, deep) = ("n".repeat(300), "n/".repeat(MAX_MISSING + 1));
        tree.assert_sorts(&["root"], &[], &["a", "a/new", "grows", &long_name, &deep]);
    }

    #[test]
    fn what_is_accepted_lands_under_the_root() {
        let mut rng = fastrand::Rng::with_seed(1);
        let names = ["a", "b", "c", "sub", "root", "out", "file", "new", ".", "..", ".."];
        let mut random_path = |most| {
            let path: Vec<_> =
                (0..rng.usize(1..=most)).map(|_| rng.choice(names).unwrap()).collect();
            path.join("/")
        };
        let mut through_links = 0;
        for round in 0..150 {
            let links =
                ["root/a", "root/b", "root/sub/c", "out/a", "c"].map(|link| (link, random_path(3)));
            let tree = Tree::new(&links.each_ref().map(|(link, target)| (*link, target.as_str())));
            let root = tree.top.join("root");
            for _ in 0..40 {
                let Some(path) = tree.admit(&["root"], round % 2 == 0, &random_path(3)) else {
                    continue;
                };
                // The system is the judge: write as a handler would, and ask where that went.
                drop(fs::write(&path, ""));
                if let Ok(real) = path.canonicalize() {
                    assert!(real.starts_with(&root), "{path:?} with {links:?}");
                    through_links += usize::from(real != path);
                }
            }
        }
        assert!(through_links > 100, "{through_links}");
    }
}
