//! A stable sort with one copy of the algorithm.
//!
//! The standard sorts are compiled anew for each type and key, at some 6 KB each. Every package
//! carries the compiler, and few of its sorts are on a path where their speed shows.

use std::cmp::Ordering;

pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    for (a, b) in swaps(items.len(), &|a, b| compare(&items[a], &items[b])).into_iter().enumerate()
    {
        items.swap(a, b);
    }
}

/// For each position in turn, the one to swap it with; nothing if they are in order.
#[inline(never)]
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..count).all(|at| compare(at - 1, at).is_le()) {
        return Vec::new();
    }
    let mut sources: Vec<_> = (0..count).collect();
    // Where each item is after the swaps so far, and which item is in each position.
    let (mut position_of, mut item_in) = (sources.clone(), sources.clone());
    sources.sort_by(|&a, &b| compare(a, b));
    for (position, source) in sources.iter_mut().enumerate() {
        let displaced = item_in[position];
        *source = position_of[*source];
        (position_of[displaced], item_in[*source]) = (*source, displaced);
    }
    sources
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..200 {
            let mut items: Vec<_> = (0..count).map(|at| (random.u8(..20), at)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::by_key(&mut items, |item| item.0);
            assert_eq!(items, expected);
        }
    }
}
