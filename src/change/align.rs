//! Finds where two sequences of lines differ, in time that is close to linear whatever they hold.
//!
//! Myers' algorithm gives the best result but can take minutes on long, repetitive texts, so it is
//! only ever given a short stretch. The result is always true, and at worst longer than need be.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Token};

/// The most lines of each side that Myers' algorithm sees at once.
const STRETCH: usize = 2000;
/// How much work it may do in all, where a stretch costs the square of its differing lines.
const EFFORT: usize = 1 << 28;

/// The lines removed from the old text, and those of the new text that take their place.
pub(super) type Difference = (Range<usize>, Range<usize>);

/// The differences, in order.
pub(super) fn differences<'a>(
    old: impl Iterator<Item = &'a [u8]>,
    new: impl Iterator<Item = &'a [u8]>,
) -> Vec<Difference> {
    let input = intern(old, new);
    let ends = (input.before.len(), input.after.len());
    if ends.0.max(ends.1) <= STRETCH {
        return myers(&input);
    }
    let mut aligner = Aligner { input: &input, found: Vec::new(), effort: EFFORT };
    let mut next = (0, 0);
    for (old, new) in landmarks(&input).into_iter().chain([ends]) {
        aligner.align(next.0..old, next.1..new);
        next = (old + 1, new + 1);
    }
    aligner.found
}

fn intern<'a>(
    old: impl Iterator<Item = &'a [u8]>,
    new: impl Iterator<Item = &'a [u8]>,
) -> InternedInput<&'a [u8]> {
    let mut input = InternedInput::default();
    input.update_before(old);
    input.update_after(new);
    input
}

fn myers(input: &InternedInput<&[u8]>) -> Vec<Difference> {
    let mut diff = Diff::compute(Algorithm::Myers, input);
    diff.postprocess_lines(input);
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| (widen(hunk.before), widen(hunk.after))).collect()
}

/// The longest series of lines that each side has exactly once, and both have in the same order.
fn landmarks(input: &InternedInput<&[u8]>) -> Vec<(usize, usize)> {
    // For each distinct line, how often each side has it, and where the new side does.
    let mut seen = vec![(0_u8, 0_u8, 0_u32); input.interner.num_tokens() as usize];
    for token in &input.before {
        let (count, ..) = &mut seen[token.0 as usize];
        *count = count.saturating_add(1);
    }
    for (place, token) in (0..).zip(&input.after) {
        let (_, count, last) = &mut seen[token.0 as usize];
        (*count, *last) = (count.saturating_add(1), place);
    }
    // Each candidate with the one before it, and the last candidate of the best series of each length.
    let (mut links, mut tails) = (Vec::<(usize, usize, Option<usize>)>::new(), Vec::<usize>::new());
    for (old, token) in input.before.iter().enumerate() {
        let (1, 1, new) = seen[token.0 as usize] else {
            continue;
        };
        let length = tails.partition_point(|&tail| links[tail].1 < new as usize);
        links.push((old, new as usize, tails[..length].last().copied()));
        match tails.get_mut(length) {
            Some(tail) => *tail = links.len() - 1,
            None => tails.push(links.len() - 1),
        }
    }
    let series = std::iter::successors(tails.last().copied(), |&link| links[link].2);
    let mut series: Vec<_> = series.map(|link| (links[link].0, links[link].1)).collect();
    series.reverse();
    series
}

struct Aligner<'a> {
    input: &'a InternedInput<&'a [u8]>,
    found: Vec<Difference>,
    effort: usize,
}

impl Aligner<'_> {
    /// Works through what lies between two landmarks, a stretch at a time.
    fn align(&mut self, mut old: Range<usize>, mut new: Range<usize>) {
        let InternedInput { before, after, interner } = self.input;
        while !old.is_empty() && !new.is_empty() && before[old.end - 1] == after[new.end - 1] {
            (old.end, new.end) = (old.end - 1, new.end - 1);
        }
        while !old.is_empty() && !new.is_empty() && self.effort > 0 {
            if before[old.start] == after[new.start] {
                (old.start, new.start) = (old.start + 1, new.start + 1);
                continue;
            }
            let mut done = (old.len().min(STRETCH), new.len().min(STRETCH));
            let line = |&token: &Token| interner[token];
            let stretch = intern(
                before[old.start..][..done.0].iter().map(line),
                after[new.start..][..done.1].iter().map(line),
            );
            let mut found = myers(&stretch);
            let differing: usize =
                found.iter().map(|(removed, added)| removed.len() + added.len()).sum();
            self.effort = self.effort.saturating_sub(differing * differing);
            // What differs at the very end may only do so because the stretch ends there.
            let at_cut = |(removed, added): &mut Difference| {
                (removed.end, added.end) == done
                    && done != (old.len(), new.len())
                    && removed.start > STRETCH / 4
            };
            if let Some((removed, added)) = found.pop_if(at_cut) {
                done = (removed.start, added.start);
            }
            let shift = |range: Range<usize>, by| range.start + by..range.end + by;
            found.into_iter().for_each(|(removed, added)| {
                self.push(shift(removed, old.start), shift(added, new.start))
            });
            (old.start, new.start) = (old.start + done.0, new.start + done.1);
        }
        if before[old.clone()] != after[new.clone()] {
            self.push(old, new);
        }
    }

    fn push(&mut self, removed: Range<usize>, added: Range<usize>) {
        match self.found.last_mut() {
            Some(last) if last.0.end == removed.start => {
                (last.0.end, last.1.end) = (removed.end, added.end)
            }
            _ => self.found.push((removed, added)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that the differences turn `old` into `new`, and returns how many lines they hold.
    fn differing(old: &[String], new: &[String]) -> usize {
        let found = differences(old.iter().map(String::as_bytes), new.iter().map(String::as_bytes));
        let mut rebuilt = old.to_vec();
        for (removed, added) in found.iter().rev().cloned() {
            rebuilt.splice(removed, new[added].iter().cloned());
        }
        assert!(rebuilt == new);
        found.iter().map(|(removed, added)| removed.len() + added.len()).sum()
    }

    fn random(mut seed: u64, kinds: u64) -> Vec<String> {
        let line = |_| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            ((seed >> 33) % kinds).to_string()
        };
        (0..7000).map(line).collect()
    }

    #[test]
    fn long_texts_get_a_true_diff_and_small_edits_a_small_one() {
        for kinds in [2, 50, 7000, 1 << 30] {
            let old = random(1, kinds);
            assert!(differing(&old, &random(2, kinds)) > 1000);
            let mut new = old.clone();
            new[6900] = "changed".into();
            new.drain(3000..3010);
            new.insert(5, "added".into());
            assert_eq!(differing(&old, &new), 13, "with {kinds} kinds of line");
        }
    }
}
