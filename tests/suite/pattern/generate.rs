//! Seeded patterns and subjects, over so few letters that many pairs match.

use fastrand::Rng;

const LETTERS: &[&str] =
    &["a", "a", "a", "a", "b", "b", "b", "A", "1", " ", "\n", "é", "É", "\u{212a}", "😀"];
#[rustfmt::skip]
const SETS: &[&str] = &[
    "a", "a", "a", "b", "b", ".", ".", "[ab]", "[^a]", "[^]", "[]", "é", "😀", "k", r"\w", r"\W",
    r"\d", r"\s", r"\S", r"\n", r"[^\W1]", r"\p{L}", r"\P{Ll}", r"[a-\u{e9}]", r"\ud83d\ude00",
];
#[rustfmt::skip]
const COUNTS: &[&str] = &[
    "*", "*", "+", "+", "?", "?", "{0}", "{2}", "{1,2}", "{0,3}", "{2,}", "{4}", "{0,4}", "{2,5}",
    "{4,}", "{1,9}", "{9}",
];

pub fn pick<'a>(rng: &mut Rng, options: &[&'a str]) -> &'a str {
    options[rng.usize(..options.len())]
}

pub fn subject(rng: &mut Rng) -> String {
    let letters = &LETTERS[..[4, 7, 7, LETTERS.len()][rng.usize(..4)]];
    (0..rng.usize(..11)).map(|_| pick(rng, letters)).collect()
}

/// `text` with one piece dropped, doubled or replaced.
pub fn mutated(rng: &mut Rng, text: &str) -> String {
    let mut points: Vec<char> = text.chars().collect();
    let start = rng.usize(..=points.len());
    let piece = start..points.len().min(start + rng.usize(..4));
    let replacement = match rng.u8(..3) {
        0 => vec![],
        1 => points[piece.clone()].repeat(2),
        _ => vec![rng.choice("0129afzAZT.,:-_+=/@ \né😀".chars().collect::<Vec<_>>()).unwrap()],
    };
    points.splice(piece, replacement);
    points.into_iter().collect()
}

pub fn pattern(rng: &mut Rng) -> String {
    let references = rng.u8(..3) == 0;
    let looks = rng.u8(..4) == 0;
    let mut writer = Writer { rng, references, looks, groups: 0 };
    let body = writer.alternatives(2);
    let groups = writer.groups;
    let mut source = String::new();
    for (index, piece) in body.split('#').enumerate() {
        if index > 0 && groups > 0 {
            let group = rng.u32(1..=groups);
            source += &if rng.bool() { format!(r"\{group}") } else { format!(r"\k<g{group}>") };
        }
        source += if index > 0 && groups == 0 { "a" } else { "" };
        source += piece;
    }
    format!("{}{source}{}", pick(rng, &["", "^", "^"]), pick(rng, &["", "$", "$"]))
}

/// Writes `#` for a backreference, whose group is chosen once all are known.
struct Writer<'a> {
    rng: &'a mut Rng,
    references: bool,
    /// Lookarounds are common, so that they meet and nest.
    looks: bool,
    groups: u32,
}

impl Writer<'_> {
    fn alternatives(&mut self, depth: u32) -> String {
        let branches = [1, 1, 1, 2, 2, 3][self.rng.usize(..6)];
        let branch = |_| {
            let terms = [0, 1, 1, 1, 2, 2, 2, 3, 3, 4][self.rng.usize(..10)];
            (0..terms).map(|_| self.term(depth)).collect::<String>()
        };
        (0..branches).map(branch).collect::<Vec<_>>().join("|")
    }

    fn term(&mut self, depth: u32) -> String {
        let atom = match if self.looks && self.rng.u8(..3) == 0 { 1 } else { self.rng.u8(..16) } {
            0 => return pick(self.rng, &["^", "$", r"\b", r"\B"]).into(),
            1 | 2 if depth > 0 => {
                let open = pick(self.rng, &["(?=", "(?!", "(?<=", "(?<!"]);
                return format!("{open}{})", self.alternatives(depth - 1));
            }
            3..=6 if depth > 0 => {
                self.groups += 1;
                let group = self.groups;
                format!("(?<g{group}>{})", self.alternatives(depth - 1))
            }
            7 if depth > 0 => format!("(?:{})", self.alternatives(depth - 1)),
            8..=10 if self.references => "#".into(),
            _ => pick(self.rng, SETS).into(),
        };
        // Required rounds over nested repeats would keep Node backtracking for hours.
        let counts = match atom.matches(['*', '+', '{']).count() {
            0 if !atom.contains('|') && atom.matches('?').count() < 3 => COUNTS,
            0..=2 => &COUNTS[..10],
            _ => &["?"],
        };
        match self.rng.bool() {
            true => atom + pick(self.rng, counts) + pick(self.rng, &["", "", "?"]),
            false => atom,
        }
    }
}
