use std::collections::HashMap;

use super::*;

type Slot = RecordSlot<heapless::Vec<u8, 4>>;

#[test]
fn agrees_with_a_map_while_it_fills_expires_and_grows() {
    let mut random = fastrand::Rng::with_seed(3);
    let keys: Vec<Key> = (0..44).map(|_| random.u128(..)).collect();
    let mut table =
        Records::new(vec![Slot::EMPTY; 5], Quota { caller_records: 6, ..Quota::DEFAULT });
    let mut model: HashMap<usize, (Record<&[u8]>, u64, u64)> = HashMap::new();
    let mut refusals = [0; 2];
    for step in 0..20_000 {
        let now = step * FULL_SWEEP_INTERVAL_MS;
        if step % 1000 == 999 {
            table.grow(|slots| slots.push(Slot::EMPTY));
        }
        model.retain(|_, (_, _, expires)| *expires > now);
        let index = random.usize(..40);
        let (key, owner) = (keys[index], keys[40 + index % 4]);
        let known = model.get(&index).copied();
        assert_eq!(table.peek(key, &[0; 32], now), known.map(|(record, ..)| record));
        if let Some((Record::Running, token, _)) = known {
            let endings = [
                (Outcome::Finished(&b"fits"[..]), Record::Finished(&b"fits"[..]), 30_000),
                (Outcome::Finished(b"too long"), Record::TooLarge, 30_000),
                (Outcome::Unknown, Record::Unknown, 9000),
                (Outcome::Awaiting, Record::Awaiting, 50_000),
                (Outcome::Released, Record::Unknown, 0),
            ];
            let (outcome, record, ttl) = endings[random.usize(..5)];
            assert!(!table.settle(key, token + 1, outcome, ttl, now));
            assert!(table.settle(key, token, outcome, ttl, now));
            assert!(!table.settle(key, token, outcome, ttl, now));
            model.insert(index, (record, token, now + ttl));
            continue;
        }
        let held = |owner| model.keys().filter(|other| *other % 4 == owner).count();
        let tallies = (0..4).filter(|&owner| owner == index % 4 || held(owner) > 0).count();
        let expected = match known {
            Some((Record::Awaiting, ..)) => Ok(()),
            Some((record, ..)) => Err(ClaimError::Answered(record)),
            None if held(index % 4) == 6 => Err(ClaimError::Quota),
            None if model.len() + tallies >= table.capacity() => Err(ClaimError::Full),
            None => Ok(()),
        };
        let entry =
            NewRecord { owner, key, fingerprint: &[0; 32], token: step, continuation: false };
        let mut charged = false;
        let charge = |_| {
            charged = true;
            Ok::<(), ()>(())
        };
        assert_eq!(table.claim(&entry, now, charge), expected);
        assert_eq!(charged, expected.is_ok());
        match expected {
            Ok(()) => drop(model.insert(index, (Record::Running, step, u64::MAX))),
            Err(ClaimError::Quota) => refusals[0] += 1,
            Err(ClaimError::Full) => refusals[1] += 1,
            Err(_) => {}
        }
    }
    assert!(refusals.iter().all(|&count| count > 100), "{refusals:?}");
}
