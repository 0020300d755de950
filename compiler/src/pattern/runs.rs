//! Finds the runs of bytes that a searching table can pass at once.

use argwall_core::image::layout::U16;
use argwall_core::pattern::program::{FOUND, Run};

use super::alphabet::ClassPartition;
use super::table::Table;

/// States are numbered from the start outwards, and a search lingers in the early ones.
const SEARCHED_STATES: usize = 128;
const MOST_RUNS: usize = 16;
/// Runs of fewer kinds of byte are seldom long.
const FEWEST_BYTES: usize = 10;
/// The most states that are tried as the partner of one.
const MOST_PARTNERS: usize = 8;

/// The runs of `table`, and the effort that they took.
pub(super) fn find(table: &Table, alphabet: &ClassPartition) -> (Vec<Run>, usize) {
    let next = |state: u32, class: usize| table.cell(state, class) >> 1;
    let (mut runs, mut work) = (Vec::new(), 0);
    for state in FOUND as u32 + 1..table.states().min(SEARCHED_STATES) as u32 {
        let mut best: Option<Run> = None;
        let mut consider = |cycle: &[u32], is_alike: &dyn Fn(usize) -> bool| {
            work += 200 + 8 * alphabet.classes;
            let run = run_of(alphabet, cycle, &Vec::from_iter((0..alphabet.classes).map(is_alike)));
            if weight(&run) > best.as_ref().map_or(0, weight) {
                best = Some(run);
            }
        };
        // Reading one class again and again leads round a cycle: of four states for base64 in groups.
        for class in b"aA0 ".map(|byte| usize::from(alphabet.ascii[usize::from(byte)])) {
            let later = std::iter::successors(Some(state), |&it| Some(next(it, class)));
            let later = Vec::from_iter(later.take(Run::LONGEST_CYCLE + 1));
            if let Some(last) = later[1..].iter().position(|&it| it == state) {
                let cycle = &later[..=last];
                consider(cycle, &|other| {
                    cycle.iter().all(|&it| next(it, other) == next(it, class))
                });
            }
        }
        // Or the last byte alone chooses between two states, as it does before a `\b`.
        let mut partners = vec![state];
        for partner in (0..alphabet.classes).map(|class| next(state, class)) {
            if partners.len() > MOST_PARTNERS || partners.contains(&partner) {
                continue;
            }
            partners.push(partner);
            if (0..alphabet.classes).any(|class| next(partner, class) == state) {
                consider(&[state], &|class| {
                    let after = next(state, class);
                    after == next(partner, class) && [state, partner].contains(&after)
                });
            }
        }
        runs.extend(
            best.filter(|run| bytes(run).count() >= FEWEST_BYTES && runs.len() < MOST_RUNS),
        );
    }
    (runs, work)
}

/// The run round `cycle` of the classes that are `alike`.
fn run_of(alphabet: &ClassPartition, cycle: &[u32], alike: &[bool]) -> Run {
    let mut run = Run { period: cycle.len() as u8, ..Run::default() };
    run.cycle.iter_mut().zip(cycle).for_each(|(slot, &state)| *slot = U16::new(state as u16));
    for (byte, &class) in alphabet.ascii.iter().enumerate() {
        run.set[byte % 16] |= u8::from(alike[usize::from(class)]) << (byte / 16);
    }
    // A run counts bytes, so characters of several fit only a cycle of one state.
    run.takes_others = (cycle.len() == 1 && alphabet.other_classes().all(|it| alike[it])).into();
    run
}

fn bytes(run: &Run) -> impl Iterator<Item = u8> {
    (0..128).filter(|&byte| run.set[usize::from(byte % 16)] >> (byte / 16) & 1 != 0)
}

/// Grows with the share of ordinary text that the run takes.
fn weight(run: &Run) -> usize {
    bytes(run)
        .map(|byte| {
            if byte == b' ' {
                40
            } else if byte.is_ascii_lowercase() {
                8
            } else {
                1
            }
        })
        .sum()
}
