//! Keys of any length.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::ABSENT;

struct Entry {
    /// Kept so that growing the table reads no key.
    hash: u64,
    start: usize,
    length: u32,
    number: u32,
}

#[derive(Default)]
pub struct Strings {
    hasher: DefaultHashBuilder,
    entries: HashTable<Entry>,
    bytes: Vec<u8>,
}

impl Strings {
    #[inline]
    fn look_up(&self, key: &[u8], hash: u64) -> Option<u32> {
        let is_key = |entry: &Entry| entry.hash == hash && self.bytes[entry.start..][..entry.length as usize] == *key;
        self.entries.find(hash, is_key).map(|entry| entry.number)
    }

    #[inline]
    pub fn intern(&mut self, key: &[u8], new_number: impl FnOnce() -> u32) -> u32 {
        let hash = self.hasher.hash_one(key);
        self.look_up(key, hash).unwrap_or_else(|| {
            let entry = Entry { hash, start: self.bytes.len(), length: key.len() as u32, number: new_number() };
            self.bytes.extend_from_slice(key);
            self.entries.insert_unique(hash, entry, |entry| entry.hash).get().number
        })
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> u32 {
        self.look_up(key, self.hasher.hash_one(key)).unwrap_or(ABSENT)
    }

    pub fn bytes(&self) -> usize {
        self.entries.allocation_size() + self.bytes.capacity()
    }
}
