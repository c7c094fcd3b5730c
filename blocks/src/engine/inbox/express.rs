//! The way in for a sender that needs no check and has nobody to wake: one lock and one push.

use std::mem::MaybeUninit;

const CACHE_LINE: usize = 64;

/// How much of the buffer is claimed for the sender's core at a time.
const STRETCH: usize = 16 * CACHE_LINE;

pub(super) struct Express<T> {
    /// How many items may come this way before the inbox's next change.
    pub limit: usize,
    /// Items that are accepted, and join the backlog at the inbox's next change.
    pub items: Vec<T>,
}

impl<T> Express<T> {
    const ITEMS_PER_LINE: usize =
        CACHE_LINE.div_ceil(if size_of::<T>() == 0 { 1 } else { size_of::<T>() });
    const ITEMS_PER_STRETCH: usize = Self::ITEMS_PER_LINE * (STRETCH / CACHE_LINE);

    pub fn new() -> Self {
        Self { limit: 0, items: Vec::new() }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result<(), T> {
        let count = self.items.len();
        if count >= self.limit {
            return Err(item);
        }
        if size_of::<T>() < CACHE_LINE && count % Self::ITEMS_PER_STRETCH == Self::ITEMS_PER_LINE {
            self.claim_stretch();
        }
        self.items.push(item);
        Ok(())
    }

    /// The buffer was last read on a worker's core. Each unlock waits for the push before it, so
    /// the lines would come over one at a time. Writing to them all at once overlaps those waits.
    #[inline(never)]
    fn claim_stretch(&mut self) {
        let stretch = self.items.spare_capacity_mut().iter_mut().take(Self::ITEMS_PER_STRETCH);
        stretch.step_by(Self::ITEMS_PER_LINE).for_each(|slot| *slot = MaybeUninit::zeroed());
    }
}
