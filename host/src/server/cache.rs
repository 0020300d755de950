//! A map that forgets its least recently used entries once their sizes add up to too much.

use std::borrow::Borrow;
use std::hash::Hash;

use hashlink::LinkedHashMap;

/// What an entry takes besides the bytes that it is said to hold.
const ENTRY_BYTES: usize = 512;

pub(super) struct Cache<K, V> {
    entries: LinkedHashMap<K, (V, usize)>,
    bytes: usize,
    most_bytes: usize,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self { entries: LinkedHashMap::new(), bytes: 0, most_bytes }
    }

    pub(super) fn get<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.entries.to_back(key).map(|(value, _)| value)
    }

    /// The newest entry stays, however large.
    pub(super) fn insert(&mut self, key: K, value: V, bytes: usize) {
        let replaced = self.entries.insert(key, (value, bytes + ENTRY_BYTES));
        self.bytes = self.bytes + bytes + ENTRY_BYTES - replaced.map_or(0, |(_, bytes)| bytes);
        while self.bytes > self.most_bytes && self.entries.len() > 1 {
            self.bytes -= self.entries.pop_front().map_or(0, |(_, (_, bytes))| bytes);
        }
    }
}

#[test]
fn forgets_what_was_used_longest_ago() {
    let mut cache = Cache::new(3 * ENTRY_BYTES);
    (0..3).for_each(|key| cache.insert(key, (), 0));
    cache.get(&0);
    cache.insert(3, (), 0);
    assert_eq!([0, 1, 2, 3].map(|key| cache.get(&key).is_some()), [true, false, true, true]);
    cache.insert(4, (), usize::MAX / 2);
    assert_eq!([0, 4].map(|key| cache.get(&key).is_some()), [false, true]);
}
