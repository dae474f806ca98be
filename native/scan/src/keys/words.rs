//! Keys of up to 64 bits: an array if they are close together, and otherwise a hash table.

use std::hint::select_unpredictable;
use std::sync::OnceLock;

use hashbrown::HashMap;

use super::{ABSENT, Bitmap, Counter};
use crate::node::simd::{indices, mask, vectorized};

/// The array is begun with at most this many slots for each key, and given up at twice that.
const SLOTS_PER_KEY: u64 = 16;

#[derive(Default)]
pub struct Words {
    /// The least and the greatest key.
    extent: Option<(i64, i64)>,
    /// Numbers by the key's distance from `base`, which wraps. Empty while `hashed` is in use.
    slots: Vec<u32>,
    base: i64,
    hashed: HashMap<i64, u32>,
    /// Which slots are filled, if they are few of many. It fits in a cache that the slots do not.
    filled: OnceLock<Option<Bitmap>>,
}

/// The least and the greatest.
#[inline]
pub fn extent(words: impl Iterator<Item = i64>) -> Option<(i64, i64)> {
    let (least, most) = words.fold((i64::MAX, i64::MIN), |(least, most), word| (least.min(word), most.max(word)));
    (least <= most).then_some((least, most))
}

impl Words {
    /// `words` come with their rows, which index `numbers`.
    pub fn intern(
        &mut self,
        words: impl Iterator<Item = (i64, usize)> + Clone,
        numbers: &mut [u32],
        counter: &mut Counter,
    ) {
        let Some(extent) = vectorized(
            #[inline(always)]
            || extent(words.clone().map(|(word, _)| word)),
        ) else {
            return;
        };
        self.filled.take();
        self.make_room(extent, u64::from(*counter.count) + numbers.len() as u64);
        if self.slots.is_empty() {
            return words
                .for_each(|(word, row)| numbers[row] = *self.hashed.entry(word).or_insert_with(|| counter.next(row)));
        }
        let (slots, base) = (self.slots.as_mut_slice(), self.base);
        // Without branches, since a mispredicted one would wait for its slot to come from memory.
        words.clone().for_each(|(word, row)| numbers[row] = slots[word.wrapping_sub(base) as usize]);
        let (mut missing, mut count) = (vec![(0, 0); numbers.len()], 0);
        for (word, row) in words {
            missing[count] = (word.wrapping_sub(base) as usize, row);
            count += usize::from(numbers[row] == ABSENT);
        }
        let (mut firsts, mut new) = (vec![0; count], 0);
        for (place, row) in &missing[..count] {
            let is_new = slots[*place] == ABSENT;
            numbers[*row] = select_unpredictable(is_new, *counter.count + new as u32, slots[*place]);
            (slots[*place], firsts[new]) = (numbers[*row], *row as u32);
            new += usize::from(is_new);
        }
        counter.firsts.extend(&firsts[..new]);
        *counter.count += new as u32;
    }

    fn make_room(&mut self, (least, most): (i64, i64), keys: u64) {
        let (least, most) = self.extent.map_or((least, most), |old| (old.0.min(least), old.1.max(most)));
        let old = self.extent.replace((least, most));
        let span = most.abs_diff(least);
        let has_slot = |word: i64| (word.wrapping_sub(self.base) as u64) < self.slots.len() as u64;
        let (has_least, has_most, was_hashed) = (has_slot(least), has_slot(most), self.slots.is_empty());
        let is_close = span < keys * SLOTS_PER_KEY * if was_hashed { 1 } else { 2 };
        if (has_least && has_most && span < self.slots.len() as u64) || (was_hashed && !is_close) {
            return;
        }
        let (slots, base) = (std::mem::take(&mut self.slots), self.base);
        if !is_close {
            let filled = slots.into_iter().zip(0..).filter(|(number, _)| *number != ABSENT);
            self.hashed = filled.map(|(number, place)| (base.wrapping_add(place), number)).collect();
            return;
        }
        // Room on the side that grew, so that rising or falling keys cause few copies.
        let spare = |has_room: bool| if has_room || was_hashed { span / 64 } else { span / 2 };
        self.base = least.wrapping_sub_unsigned(spare(has_least));
        self.slots = vec![ABSENT; (spare(has_least) + span + 1 + spare(has_most)) as usize];
        let place = |word: i64, base: i64| word.wrapping_sub(base) as usize;
        if let Some((first, last)) = old.filter(|_| !was_hashed) {
            self.slots[place(first, self.base)..=place(last, self.base)]
                .copy_from_slice(&slots[place(first, base)..=place(last, base)]);
        }
        std::mem::take(&mut self.hashed)
            .into_iter()
            .for_each(|(word, number)| self.slots[place(word, self.base)] = number);
    }

    pub fn find(&self, words: &[i64]) -> Vec<u32> {
        let (slots, base) = (self.slots.as_slice(), self.base);
        if slots.is_empty() {
            return words.iter().map(|word| *self.hashed.get(word).unwrap_or(&ABSENT)).collect();
        }
        let slot = |word: i64| *slots.get(word.wrapping_sub(base) as usize).unwrap_or(&ABSENT);
        let filled = self.filled.get_or_init(|| {
            let is_filled = Some(slots)
                .filter(|slots| slots.len() > 256 << 10)
                .map(|slots| mask(slots, |number| number != ABSENT))?;
            let words = is_filled.set_indices().map(|place| base.wrapping_add(place as i64));
            (is_filled.count_set_bits() < slots.len() / 2).then(|| Bitmap::new(base, slots.len() as u64, words))
        });
        let Some(filled) = filled else { return words.iter().map(|word| slot(*word)).collect() };
        let mut numbers = vec![ABSENT; words.len()];
        indices(&filled.contains(words)).into_iter().for_each(|row| numbers[row as usize] = slot(words[row as usize]));
        numbers
    }

    pub fn is_narrow(&self, keys: usize) -> bool {
        self.extent.is_some_and(|(least, most)| most.abs_diff(least) < 4 * SLOTS_PER_KEY * keys as u64)
    }

    pub fn bytes(&self) -> usize {
        self.slots.capacity() * 4 + self.hashed.allocation_size()
    }
}
