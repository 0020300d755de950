//! Field guards, on strings alone: nothing here opens a file or a connection.

use std::net::IpAddr;

use argwall::is_public_address;
use argwall_compiler::guard::{FieldGuard, SafeAs};
use argwall_core::guard::Reason::{self, *};
use argwall_core::guard::{self, Judgement};
use argwall_core::{Budget, Limit};

use crate::formats::jumble;

fn strings(entries: &[&str]) -> Vec<String> {
    entries.iter().map(|&entry| entry.into()).collect()
}

fn path(roots: &[&str], rewrite: bool) -> FieldGuard {
    FieldGuard::Path { roots: strings(roots), rewrite }
}

fn url(hosts: &[&str], schemes: &[&str]) -> FieldGuard {
    FieldGuard::Url { hosts: strings(hosts), schemes: strings(schemes) }
}

fn email(domains: &[&str]) -> FieldGuard {
    FieldGuard::Email { domains: strings(domains) }
}

/// What the handler gets, given exactly the room and steps that the compiler promises are enough.
fn forward(guard: &FieldGuard, text: &str) -> Result<String, Reason> {
    let mut room = vec![0; text.len() + guard.growth()];
    let mut budget = Budget::new(guard.cost().at(text.len()));
    match guard::check(&guard.program(), text.as_bytes(), &mut room, &mut budget).unwrap() {
        Judgement::Pass => Ok(text.into()),
        Judgement::Rewritten(length) => Ok(str::from_utf8(&room[..length]).unwrap().into()),
        Judgement::Refuse(reason) => Err(reason),
    }
}

#[track_caller]
fn accepts(guard: &FieldGuard, texts: &[&str]) {
    for &text in texts {
        assert_eq!(forward(guard, text), Ok(text.into()), "{text:?}");
    }
}

#[track_caller]
fn rewrites(guard: &FieldGuard, texts: &[&str], forwarded: &str) {
    for text in texts {
        assert_eq!(forward(guard, text), Ok(forwarded.into()), "{text:?}");
    }
}

#[track_caller]
fn refuses(guard: &FieldGuard, reason: Reason, texts: &[&str]) {
    for text in texts {
        assert_eq!(forward(guard, text), Err(reason), "{text:?}");
    }
}

#[test]
fn a_path_is_forwarded_absolute_and_normalised() {
    let guard = &path(&["/srv/x/../files/", "/tmp"], true);
    rewrites(guard, &["a", "./a/", "b/../a", "../files/a", "//srv/./files//a"], "/srv/files/a");
    rewrites(guard, &[".", "/srv/files/", "/../../srv/files"], "/srv/files");
    rewrites(guard, &["./~"], "/srv/files/~");
    accepts(guard, &["/tmp/a..b", "/tmp/...", "/tmp/é 100%.txt", "/tmp/a:b", "/tmp/-x"]);
    refuses(guard, Outside, &["..", "../files-private/x", "/srv/file", "/", "/SRV/files/a"]);
    refuses(guard, Control, &["a\0.png", "..\n"]);
    refuses(guard, Padded, &[".. ", " /etc", "..\u{3000}", ".. /a/.."]);
    refuses(guard, Home, &["~", "~/a", "~ana/a"]);
    refuses(guard, Backslash, &[r"..\a", r"C:\a"]);
    refuses(guard, NotPath, &["C:/a", "file:///srv/files/a", "https://example.com/a"]);
    refuses(guard, Empty, &[""]);
    refuses(guard, TooLong, &[&"a".repeat(guard::MAX_PATH + 1)]);
    rewrites(&path(&["/"], true), &["..", "/", "a/.."], "/");
}

#[test]
fn a_path_that_is_not_rewritten_may_not_climb() {
    let guard = &path(&["/srv/files"], false);
    accepts(guard, &["a", "./a//b/", "/srv/files", "/srv/files/a..b", "12:30.txt"]);
    refuses(guard, Parent, &["a/../b", "/srv/files/..", ".."]);
    refuses(guard, Outside, &["/srv/files2", "/srv", "/"]);
    refuses(guard, NotPath, &["file:a"]);
}

#[test]
fn windows_roots_bring_windows_rules() {
    let guard = &path(&[r"\\?\C:\Data/files", r"\\?\UNC\nas\team\"], true);
    rewrites(
        guard,
        &["a/b", r"a\.\b\", r"c:/data/FILES/a/b", r"..\files\a\b"],
        r"C:\Data\files\a\b",
    );
    rewrites(guard, &["//NAS/team/x/../a"], r"\\nas\team\a");
    accepts(guard, &[r"C:\Data\files\console.txt", r"C:\Data\files\com10"]);
    refuses(
        guard,
        Outside,
        &[r"..\x", r"D:\Data\files", r"\\nas\team2", r"\\.\pipe\x", r"\\nas\team\.."],
    );
    refuses(guard, NotPath, &[r"\Data\files\a", "/Data/files/a"]);
    refuses(
        guard,
        ReservedName,
        &["C:a", "a:stream", r".. \a", "...", "a.", "*.txt", r"\\?\C:\Data\files"],
    );
    refuses(guard, ReservedName, &["NUL", "a/con.txt", "Com1 .log", "lpt²", "CONOUT$"]);
    rewrites(&path(&["C:/"], true), &["..", r"c:\"], r"C:\");
    refuses(&path(&[r"\\nas\team"], false), Outside, &[r"\\.\nas\team\a", r"\\\nas\team\a"]);
}

#[test]
fn a_rewritten_path_is_stable_and_under_its_root() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces = ["/", "/", "\\", "..", "../", ".", "a", "b", "/a/b", "C:", r"C:\a\b", " ", "é"];
    for (root, separator) in [("/a/b", '/'), (r"C:\a\b", '\\'), (r"\\a\b", '\\')] {
        let guard = &path(&[root], true);
        let texts = (0..10_000).map(|_| jumble(&mut rng, &pieces, 8));
        let forwarded: Vec<_> = texts.filter_map(|text| forward(guard, &text).ok()).collect();
        assert!(forwarded.len() > 500);
        for path in forwarded {
            let mut names = path.strip_prefix(root).unwrap().split(separator);
            assert_eq!(names.next(), Some(""), "{path}");
            assert!(names.all(|name| !matches!(name, "" | "." | "..")), "{path}");
            accepts(guard, &[&path]);
        }
    }
}

#[test]
fn a_url_needs_a_plainly_spelt_public_host() {
    let guard = &url(&[], &[]);
    accepts(
        guard,
        &["https://example.com", "HTTP://Example.org:65535/@a?b=c@d#é", "http://a_b.example.com?q"],
    );
    accepts(guard, &["http://8.8.8.8/", "http://[2606:4700::1111]:80/", "http://xn--bcher-kva.de"]);
    refuses(guard, Scheme, &["ftp://example.com", "file:///a", "://example.com"]);
    refuses(
        guard,
        NotUrl,
        &["", "example.com", "//example.com", "http:example.com", "http:///a.com", " http://a.com"],
    );
    refuses(
        guard,
        Control,
        &["http://exa\tmple.com", "http://example.com/\r\n", "http://a.com/\u{85}"],
    );
    refuses(guard, Backslash, &[r"http://example.com\@a.com", r"http://example.com/\"]);
    refuses(guard, Space, &["http://example.com/a b", "http://example.com\u{A0}"]);
    refuses(
        guard,
        UserInfo,
        &["http://a@example.com", "http://a.com#@b.com", "http://a.com:80?@b.com"],
    );
    refuses(
        guard,
        Port,
        &[
            "http://a.com:",
            "http://a.com:0",
            "http://a.com:65536",
            "http://a.com:80:81",
            "http://a.com:+80",
        ],
    );
    let on_hosts = |reason, hosts: &str| {
        hosts.split(' ').for_each(|host| refuses(guard, reason, &[&format!("http://{host}/")]));
    };
    on_hosts(HostSpelling, "127.1 0x7f000001 2130706433 0177.0.0.1 8.8.8.010 8.8.8.0x a.1 0");
    on_hosts(
        HostSpelling,
        "localhost. example.com. .com a..com %6cocalhost ｌocalhost a。com ①.0.0.1",
    );
    on_hosts(
        HostSpelling,
        "[::1 [::1]a [fe80::1%25a] [v1.a] a.com;b.com a.com,b.com xn--localhost-",
    );
    on_hosts(
        NotPublic,
        "localhost LOCALHOST:80 a.localhost printer.local db.internal intranet a.home.arpa",
    );
    on_hosts(
        NotPublic,
        "127.0.0.1 0.0.0.0 10.0.0.5 [::] [::1] [::ffff:192.168.0.1] [64:ff9b::a00:1]",
    );
}

#[test]
fn listed_hosts_are_the_only_hosts() {
    let guard = &url(&["Example.com", "*.cdn.example", "localhost", "10.0.0.5", "::1"], &["HTTPS"]);
    accepts(guard, &["https://EXAMPLE.com", "https://a.b.cdn.example/", "https://localhost:8443"]);
    accepts(guard, &["https://10.0.0.5/", "https://[::1]:1/"]);
    refuses(guard, Scheme, &["http://example.com"]);
    refuses(guard, Host, &["https://a.example.com", "https://cdn.example", "https://xcdn.example"]);
    refuses(
        guard,
        Host,
        &["https://example.com.a.org", "https://a.localhost", "https://10.0.0.50"],
    );
    refuses(guard, HostSpelling, &["https://.cdn.example", "https://*.cdn.example"]);
}

#[test]
fn an_accepted_url_has_the_same_host_under_whatwg_rules() {
    let mut rng = fastrand::Rng::with_seed(2);
    let starts = ["http://", "https://", "HTTP://", "http:/", "http:", "http:///"];
    let hosts = [
        "example.com",
        "a.example.com",
        "8.8.8.8",
        "10.0.0.1",
        "[2606:4700::1]",
        "[::ffff:8.8.8.8]",
        "localhost",
        "",
    ];
    let pieces = [
        ".",
        "/",
        "\\",
        "@",
        ":",
        ":80",
        "?",
        "#",
        "%2e",
        "%40",
        "\t",
        " ",
        "0",
        "0x",
        "1",
        "a",
        "A",
        "-",
        "_",
        "[",
        "]",
        "。",
        "ß",
        "example.com",
        ".localhost",
        ";",
    ];
    let (public, listed) = (url(&[], &[]), url(&["*.example.com"], &[]));
    let mut accepted = [0; 2];
    for _ in 0..60_000 {
        let text = [
            rng.choice(starts).unwrap(),
            &jumble(&mut rng, &pieces, 2),
            rng.choice(hosts).unwrap(),
            &jumble(&mut rng, &pieces, 4),
        ]
        .concat();
        if forward(&public, &text).is_ok() {
            accepted[0] += 1;
            let parsed = ::url::Url::parse(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!((parsed.username(), parsed.password()), ("", None), "{text}");
            let written = text.split_once("://").unwrap().1.to_ascii_lowercase();
            match parsed.host().unwrap() {
                ::url::Host::Ipv6(address) => {
                    assert_eq!(written.split(['[', ']']).nth(1).unwrap().parse(), Ok(address));
                    assert!(is_public_address(address.into()), "{text}");
                }
                host => {
                    let host = host.to_string();
                    assert_eq!(written.split([':', '/', '?', '#']).next(), Some(&*host));
                    assert!(host.parse().map_or(!host.ends_with(".localhost"), is_public_address));
                }
            }
        }
        if forward(&listed, &text).is_ok() {
            accepted[1] += 1;
            assert!(::url::Url::parse(&text).unwrap().domain().unwrap().ends_with(".example.com"));
        }
    }
    assert!(accepted.iter().all(|&count| count > 300), "{accepted:?}");
}

#[test]
fn special_address_blocks_end_where_they_should() {
    let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 128.0.0.0 169.255.0.0 \
        172.15.255.255 172.32.0.0 192.0.1.0 192.169.0.0 198.20.0.0 223.255.255.255 2001:200:: \
        2001:4860::8888 2003:: ::ffff:8.8.8.8 64:ff9b::8.8.8.8";
    let special = "0.255.255.255 10.255.255.255 100.64.0.0 100.127.255.255 127.255.255.255 169.254.0.0 \
        172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 192.168.255.255 198.19.255.255 203.0.113.1 \
        224.0.0.1 255.255.255.255 :: ::1 ::8.8.8.8 ::ffff:10.0.0.1 ::ffff:0:8.8.8.8 64:ff9b::10.0.0.1 \
        64:ff9b:1::1 100:: 2001::1 2001:db8::1 2002:a00:1:: 2600::5efe:10.0.0.1 3fff::1 fc00::1 \
        fe80::1 fec0::1 ff02::1";
    for (addresses, expected) in [(public, true), (special, false)] {
        for address in addresses.split(' ') {
            assert_eq!(
                is_public_address(address.parse::<IpAddr>().unwrap()),
                expected,
                "{address}"
            );
        }
    }
}

#[test]
fn mail_goes_only_to_the_domain_shown() {
    let guard = &email(&["Example.com", "*.partner.example"]);
    accepts(guard, &["Ana.Li+q@EXAMPLE.COM", "o'neil@example.com", "a=b@eu.partner.example"]);
    refuses(
        guard,
        Domain,
        &["a@partner.example", "a@notexample.com", "a@example.com.b.org", "a@b.example.com"],
    );
    refuses(
        guard,
        NotAddress,
        &["", "a@example.com@b.org", "a@b.org,c@example.com", "Ana <a@example.com>"],
    );
    refuses(
        guard,
        NotAddress,
        &["a@example.com\n", "a@example.com.", "a(b)@example.com", "é@example.com", "a@[10.0.0.1]"],
    );
    refuses(
        guard,
        Routing,
        &["a%b.org@example.com", "b.org!a@example.com", r#""a@b.org"@example.com"#],
    );
    refuses(guard, Routing, &["=?x?q?a=40b.org?=@example.com", "-a@example.com", "|a@example.com"]);
}

#[test]
fn operands_words_and_identifiers() {
    let operand = &FieldGuard::SafeAs(SafeAs::Operand);
    accepts(operand, &["holiday clip (final).mov", "./-a", "é; b", ""]);
    refuses(operand, Reason::Option, &["-", "--help", " -a", "\u{A0}-a", "–a"]);
    refuses(operand, Control, &["a\nb", "a\0", "\ta", "a\u{7F}", "a\u{9B}", "a\u{2028}"]);

    let word = &FieldGuard::SafeAs(SafeAs::ShellWord);
    for character in ' '..='ÿ' {
        let inert = character.is_ascii_alphanumeric() || "_./:@%+=,-".contains(character);
        assert_eq!(forward(word, &format!("a{character}")).is_ok(), inert, "{character:?}");
    }
    refuses(word, Reason::Option, &["-a"]);
    refuses(word, Empty, &[""]);

    let identifier = &FieldGuard::SafeAs(SafeAs::SqlIdentifier);
    accepts(identifier, &["created_at", "_1", &"a".repeat(63)]);
    refuses(identifier, Character, &["1st", "a.b", "a b", "a\n", "é", "a$"]);
    refuses(identifier, TooLong, &[&"a".repeat(64)]);
    refuses(identifier, Empty, &[""]);
}

#[test]
fn a_mistaken_setting_is_named_and_lets_nothing_pass() {
    for (guard, index, says) in [
        (path(&[], true), None, "`roots` needs at least one entry"),
        (path(&["/a", "b"], true), Some(1), "`b` in `roots` is not an absolute path"),
        (path(&["/a", "C:/b"], true), Some(1), "mixes Windows and POSIX"),
        (path(&[r"\\.\pipe"], true), Some(0), "neither a drive nor a network share"),
        (url(&["https://a.com"], &[]), Some(0), "a name alone"),
        (url(&["a.com", "a.com:80"], &[]), Some(1), "has a port"),
        (url(&["*"], &[]), Some(0), "only as in"),
        (url(&["*.localhost"], &[]), Some(0), "loopback"),
        (url(&["*.0.0.1"], &[]), Some(0), "is not a name"),
        (url(&["*.10.0.0.1"], &[]), Some(0), "before an address"),
        (url(&["bücher.de"], &[]), Some(0), "xn--"),
        (url(&[], &["https://"]), Some(0), "is not a scheme"),
        (url(&[], &["file"]), Some(0), "`path` guard"),
        (email(&[]), None, "`domains` needs"),
        (email(&["@a.com"]), Some(0), "a name alone"),
        (email(&["10.0.0.1"]), Some(0), "is not a mail domain"),
    ] {
        let error = guard.validate().unwrap_err();
        assert!(error.index == index && error.message.contains(says), "{error:?}");
        let judged = guard::check(&guard.program(), b"a", &mut [0; 9], &mut Budget::new(999));
        assert_eq!(judged, Err(Limit::Image));
    }
}

#[test]
fn descriptions_name_the_limits() {
    assert_eq!(
        path(&["/a/", "/b"], false).describe(),
        r#"a path inside "/a" or "/b" (absolute, or relative to the first), with no "..""#
    );
    assert_eq!(
        url(&[], &[]).describe(),
        "a URL on a public host that starts with http:// or https://"
    );
    assert_eq!(
        email(&["a.com", "b.com", "*.c.com"]).describe(),
        "one bare email address at a.com, b.com or *.c.com"
    );
    assert!(email(&["a.com"; 20]).describe().ends_with("a.com or one of 8 others"));
    let reasons: Vec<_> = (0..=u8::MAX).map_while(Reason::from_code).collect();
    assert!(reasons.into_iter().map(|reason| reason as u8).eq(0..=Character as u8));
}

#[test]
fn a_shortage_or_a_damaged_program_is_a_limit() {
    let check = |program: &[u8], text: &str, room: usize, steps| {
        guard::check(program, text.as_bytes(), &mut vec![0; room], &mut Budget::new(steps))
    };
    let program = path(&["/srv"], true).program();
    assert_eq!(check(&program, "a", 5, 999), Err(Limit::Workspace));
    assert_eq!(check(&program, "a", 6, 1), Err(Limit::Steps));
    let program = url(&["a.com"], &[]).program();
    assert_eq!(check(&program[..program.len() - 1], "http://b.com", 0, 999), Err(Limit::Image));

    let mut rng = fastrand::Rng::with_seed(3);
    for guard in [path(&["C:/a", "D:/"], true), url(&["*.a.com"], &[]), email(&["a.com"])] {
        for text in ["../a", "http://b.a.com", "b@a.com"].repeat(1000) {
            let mut program = guard.program();
            let place = rng.usize(..program.len());
            program[place] = rng.u8(..) >> rng.u8(..8);
            if let Ok(Judgement::Rewritten(length)) = check(&program, text, 8, 999) {
                assert!(length <= 8);
            }
        }
    }
}
