use serde::Serialize;
use std::sync::Arc;
use tracing::{Span, level_filters::LevelFilter};

/// An item, and something that rides beside it through maps, splits and batches.
///
/// [`Enveloped`](crate::Enveloped) makes blocks whose closures see only the item. In other blocks:
///
/// | In a | Use |
/// |---|---|
/// | `Transform` | [`map`](Self::map), [`try_map`](Self::try_map), or [`with`](Self::with) after an `await` |
/// | `TransformMany` | [`split`](Self::split) |
/// | block after a `Batch` | `collect` the batch into an envelope of a `Vec`, if its receipts can be joined |
/// | last block | [`confirm`](Self::confirm), after the commit |
///
/// A clone has the same share of the receipt, so `retry` and `dead_letter_errors` work as usual.
#[derive(Clone, Debug)]
#[must_use = "whoever waits for this item takes it for lost if it is dropped"]
pub struct Envelope<T, R> {
    /// The item, or what has been made of it.
    pub item: T,
    /// What rides beside it.
    pub receipt: R,
}

/// What can ride in an [`Envelope`]. A clone is the same share of it.
pub trait Rider: Clone + Send + 'static {
    /// Whether someone waits for each item alone, and is [told](Self::fail) of its error.
    const HAS_CALLER: bool = false;

    /// A further share, for one part of the item.
    fn share(&self) -> Self {
        self.clone()
    }

    /// Says that this share needs no more work.
    fn confirm(self) {}

    /// Gives the caller the item's error.
    fn fail(self, error: &Arc<anyhow::Error>) {
        let _ = error;
    }

    /// Whether the caller still waits.
    fn is_wanted(&self) -> bool {
        true
    }

    /// The span that the item's calls run in.
    fn span(&self) -> Option<&Span> {
        None
    }
}

impl Rider for Span {
    fn span(&self) -> Option<&Span> {
        Some(self)
    }
}

impl<T> Envelope<T, Span> {
    /// An item with the current `tracing` span.
    pub fn in_current_span(item: T) -> Self {
        // With no subscriber there is no span, and asking for one would cost as much as the send.
        let is_traced = LevelFilter::current() != LevelFilter::OFF;
        Self { item, receipt: if is_traced { Span::current() } else { Span::none() } }
    }
}

impl<T, R> Envelope<T, R> {
    /// An item that nobody waits for, as when the same blocks run without a queue.
    pub fn local(item: T) -> Self
    where
        R: Default,
    {
        Self { item, receipt: R::default() }
    }

    /// Puts another item under the same receipt.
    pub fn with<U>(self, item: U) -> Envelope<U, R> {
        Envelope { item, receipt: self.receipt }
    }

    /// Changes the item, and keeps the receipt.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Envelope<U, R> {
        Envelope { item: change(self.item), receipt: self.receipt }
    }

    /// As [`map`](Self::map), for a change that can fail.
    ///
    /// # Errors
    ///
    /// That of `change`. The receipt is then dropped.
    pub fn try_map<U, E>(
        self,
        change: impl FnOnce(T) -> Result<U, E>,
    ) -> Result<Envelope<U, R>, E> {
        Ok(Envelope { item: change(self.item)?, receipt: self.receipt })
    }
}

impl<T, R: Rider> Envelope<T, R> {
    /// Gives each part of the item a share of its own. If there are none, this share is done.
    pub fn split(self) -> Vec<Envelope<T::Item, R>>
    where
        T: IntoIterator,
    {
        let Self { item, receipt } = self;
        let parts =
            item.into_iter().map(|item| Envelope { item, receipt: receipt.share() }).collect();
        receipt.confirm();
        parts
    }

    /// [Confirms](Rider::confirm) the receipt, and gives the item.
    pub fn confirm(self) -> T {
        self.receipt.confirm();
        self.item
    }
}

/// Gathers a batch under one receipt.
impl<T, R: FromIterator<R>> FromIterator<Envelope<T, R>> for Envelope<Vec<T>, R> {
    fn from_iter<I: IntoIterator<Item = Envelope<T, R>>>(batch: I) -> Self {
        let (item, receipts): (_, Vec<_>) =
            batch.into_iter().map(|one| (one.item, one.receipt)).unzip();
        Self { item, receipt: receipts.into_iter().collect() }
    }
}

/// Something to serialize, alone or in an envelope. Only this crate can know that those differ.
#[doc(hidden)]
pub trait IntoEnvelope<R> {
    type Item: Serialize;

    fn into_envelope(self) -> Envelope<Self::Item, R>;
}

impl<T: Serialize, R: Default> IntoEnvelope<R> for T {
    type Item = T;

    fn into_envelope(self) -> Envelope<T, R> {
        Envelope::local(self)
    }
}

impl<T: Serialize, R> IntoEnvelope<R> for Envelope<T, R> {
    type Item = T;

    fn into_envelope(self) -> Self {
        self
    }
}
