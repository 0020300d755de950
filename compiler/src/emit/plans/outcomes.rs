//! Works out a container's tests for every case beforehand, where they are many and read few bits.

use argwall_core::image::layout::Ref;
use argwall_core::image::plan::{Container, ContainerTest};
use foldhash::HashSet;

use super::Plans;

const MOST_BITS: u32 = 12;
/// Fewer tests are as quick as the table.
const FEWEST_TESTS: usize = 3;

impl Plans<'_, '_> {
    /// Gives `plan` its [`Container::outcomes`], if it can have them.
    pub(super) fn add_outcomes(&mut self, plan: &mut Container) -> Option<()> {
        let bytes = self.writer.bytes();
        let test = |at: Ref| -> &ContainerTest {
            bytemuck::from_bytes(&bytes[at.get() as usize..][..size_of::<ContainerTest>()])
        };
        let (mut work, mut seen, mut read) = (vec![plan.tests], HashSet::default(), [0; 2]);
        while let Some(at) = work.pop() {
            if at.is_some() && seen.insert(at) {
                let test = test(at);
                read = [read[0] | test.members_mask.get(), read[1] | test.faults_mask.get() >> 2];
                work.extend([test.yes, test.no]);
            }
        }
        let [members, faults] = read.map(|bits| u64::BITS - bits.leading_zeros());
        let is_worthwhile = seen.len() >= FEWEST_TESTS && members + faults <= MOST_BITS;
        (is_worthwhile && plan.tests_size | plan.is_counted == 0).then_some(())?;
        self.table_bytes = self.table_bytes.checked_sub(1 << (members + faults))?;
        let outcome = |case: u64| {
            let (mut at, mut all) = (plan.tests, 0);
            while at.is_some() {
                all |= test(at).adds.get();
                at = test(at).next(case, case >> members << 2, 0);
            }
            u8::try_from(all).ok()
        };
        let outcomes = (0..1 << (members + faults)).map(outcome).collect::<Option<Vec<u8>>>()?;
        plan.outcomes = self.writer.records(&outcomes);
        (plan.tested_members, plan.tested_faults) = (members as u8, faults as u8);
        Some(())
    }
}
