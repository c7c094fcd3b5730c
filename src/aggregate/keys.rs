//! A group's key as bytes, and the set that numbers keys.
//!
//! A key is its columns' values, one after another. A text is its bytes, each raised by one, and
//! then 0. NULL is 255. UTF-8 has no byte above 244, so keys sort as their bytes do.

use foldhash::{fast::RandomState, quality::FixedState};
use hashbrown::HashTable;
use std::hash::BuildHasher;

pub(super) const NULL: u8 = u8::MAX;

pub(super) const FETCHED_TOGETHER: usize = 256;

/// Brings scattered values into the cache. A loop this short waits for many misses at once.
#[inline(always)]
pub(super) fn fetch(values: impl Iterator<Item = u64>) {
    std::hint::black_box(values.fold(0, |all, value| all ^ value));
}

pub(super) fn push_text(key: &mut Vec<u8>, text: Option<&[u8]>) {
    match text {
        Some(text) => key.extend(text.iter().map(|byte| byte + 1).chain([0])),
        None => key.push(NULL),
    }
}

/// Takes the first value off `key`, and gives it as a text in `buffer`.
pub(super) fn take_text<'a>(key: &mut &[u8], buffer: &'a mut Vec<u8>) -> Option<&'a str> {
    let is_null = key[0] == NULL;
    buffer.clear();
    if !is_null {
        buffer.extend(key.iter().map_while(|byte| byte.checked_sub(1)));
    }
    *key = &key[buffer.len() + 1..];
    str::from_utf8(buffer).ok().filter(|_| !is_null)
}

/// A key of under 16 bytes with its length in the last, or else where a longer one is. Most keys
/// are short, and are then copied, hashed and compared as one number.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(align(16))]
pub(super) struct Head([u8; 16]);

impl Head {
    const LONG: u8 = u8::MAX;

    /// The key whose bytes are the lowest `length` of `bytes`, in which the others are 0.
    #[inline(always)]
    pub fn short(bytes: u128, length: usize) -> Self {
        Self((bytes | (length as u128) << 120).to_le_bytes())
    }
}

/// A key, in the one form that its length gives it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyRef<'a> {
    Short(Head),
    Long(&'a [u8]),
}

impl<'a> KeyRef<'a> {
    pub fn new(key: &'a [u8]) -> Self {
        let mut head = [0; 16];
        if key.len() >= head.len() {
            return Self::Long(key);
        }
        head[..key.len()].copy_from_slice(key);
        head[15] = key.len() as u8;
        Self::Short(Head(head))
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(Head(head)) => &head[..head[15].into()],
            Self::Long(bytes) => bytes,
        }
    }

    #[inline(always)]
    fn hash(self, hasher: &impl BuildHasher) -> u64 {
        match self {
            Self::Short(Head(head)) => hasher.hash_one(u128::from_le_bytes(head)),
            Self::Long(bytes) => hasher.hash_one(bytes),
        }
    }

    /// Which of so many partitions has the key's group.
    #[inline(always)]
    pub fn partition(self, partitions: usize) -> usize {
        (((self.hash(&FixedState::default()) >> 32) * partitions as u64) >> 32) as usize
    }
}

/// A list of keys.
#[derive(Default)]
pub(super) struct Keys {
    heads: Vec<Head>,
    long: Vec<u8>,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    #[inline(always)]
    pub fn push(&mut self, key: KeyRef<'_>) {
        self.heads.push(match key {
            KeyRef::Short(head) => head,
            KeyRef::Long(bytes) => {
                let place = self.long.len() as u128 | (bytes.len() as u128) << 64;
                self.long.extend_from_slice(bytes);
                Head::short(place, Head::LONG.into())
            }
        });
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> KeyRef<'_> {
        let head = self.heads[index];
        if head.0[15] != Head::LONG {
            return KeyRef::Short(head);
        }
        let place = u128::from_le_bytes(head.0);
        KeyRef::Long(&self.long[place as u64 as usize..][..(place >> 64) as u32 as usize])
    }

    pub fn iter(&self) -> impl Iterator<Item = KeyRef<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// Different keys, numbered in the order in which they came.
#[derive(Default)]
pub(super) struct KeySet {
    pub keys: Keys,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl KeySet {
    #[inline(always)]
    pub fn number_of(&mut self, key: KeyRef<'_>) -> u32 {
        let hash = key.hash(&self.hasher);
        let found = match key {
            KeyRef::Short(head) => {
                self.numbers.find(hash, |&number| self.keys.heads[number as usize] == head)
            }
            KeyRef::Long(_) => {
                self.numbers.find(hash, |&number| self.keys.get(number as usize) == key)
            }
        };
        match found {
            Some(&number) => number,
            None => self.insert(key, hash),
        }
    }

    /// As [`number_of`](Self::number_of), for more keys than stay in the cache.
    pub fn numbers_of(&mut self, keys: &Keys) -> Vec<u32> {
        let mut numbers = Vec::with_capacity(keys.len());
        for first in (0..keys.len()).step_by(FETCHED_TOGETHER) {
            let some = (first..keys.len().min(first + FETCHED_TOGETHER)).map(|it| keys.get(it));
            let mut slots = Vec::with_capacity(FETCHED_TOGETHER);
            for key in some.clone() {
                slots.extend(self.numbers.find(key.hash(&self.hasher), |_| true));
            }
            let likely = Vec::from_iter(slots.into_iter().map(|&number| number as usize));
            fetch(likely.iter().map(|&number| self.keys.heads[number].0[15].into()));
            if !self.keys.long.is_empty() {
                fetch(likely.iter().map(|&it| self.keys.get(it).bytes()[0].into()));
            }
            numbers.extend(some.map(|key| self.number_of(key)));
        }
        numbers
    }

    /// Keeps its memory.
    pub fn clear(&mut self) {
        self.keys.heads.clear();
        self.keys.long.clear();
        self.numbers.clear();
    }

    fn insert(&mut self, key: KeyRef<'_>, hash: u64) -> u32 {
        let Self { keys, numbers, hasher } = self;
        let hash_of = |keys: &Keys, number: &u32| keys.get(*number as usize).hash(hasher);
        let next = keys.len() as u32;
        if numbers.len() == numbers.capacity() {
            // The table would grow in its own order, with a cache miss for each key.
            *numbers = HashTable::with_capacity(2 * keys.len() + 1);
            for number in 0..next {
                numbers.insert_unique(hash_of(keys, &number), number, |it| hash_of(keys, it));
            }
        }
        keys.push(key);
        numbers.insert_unique(hash, next, |number| hash_of(keys, number));
        next
    }

    /// The memory in use.
    pub fn size(&self) -> usize {
        size_of_val(&self.keys.heads[..]) + self.keys.long.len() + self.numbers.allocation_size()
    }
}
