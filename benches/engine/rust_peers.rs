//! The same stages, written by hand in the three usual ways.

use crate::{
    Run,
    work::{CAPACITY, fold, mix, mix_rounds},
};
use anyhow::Result;
use futures::{FutureExt, Stream, StreamExt, stream};
use std::thread;
use tokio::sync::mpsc;

/// The peers of a workload, by name.
pub fn of(workload: &str) -> &'static [(&'static str, Run)] {
    match workload {
        "chain" => &[
            ("tokio mpsc", |n| mpsc_chain(n).boxed()),
            ("crossbeam threads", |n| blocking(move || crossbeam_chain(n)).boxed()),
            ("futures buffered", |n| buffered_chain(n).boxed()),
        ],
        "ordered_light" => &[
            ("tokio mpsc", |n| mpsc_ordered(n).boxed()),
            ("crossbeam threads", |n| blocking(move || crossbeam_ordered(n)).boxed()),
            ("futures buffered", |n| fold_stream(spawned(stream::iter(0..n), light, 2)).boxed()),
        ],
        _ => &[],
    }
}

fn light(x: u64) -> u64 {
    mix_rounds(x, std::hint::black_box(100))
}

async fn blocking(run: impl FnOnce() -> Result<u64> + Send + 'static) -> Result<u64> {
    tokio::task::spawn_blocking(run).await?
}

fn mpsc_stage(
    mut input: mpsc::Receiver<u64>,
    work: impl Fn(u64) -> u64 + Send + 'static,
) -> mpsc::Receiver<u64> {
    let (sender, output) = mpsc::channel(CAPACITY);
    tokio::spawn(async move {
        let mut items = Vec::new();
        while input.recv_many(&mut items, CAPACITY).await > 0 {
            let Ok(permits) = sender.reserve_many(items.len()).await else { return };
            permits.zip(items.drain(..)).for_each(|(permit, item)| permit.send(work(item)));
        }
    });
    output
}

async fn mpsc_chain(items: u64) -> Result<u64> {
    let (sender, buffer) = mpsc::channel(CAPACITY);
    let mut results = mpsc_stage(mpsc_stage(buffer, mix), mix);
    let folding = tokio::spawn(async move {
        let (mut sum, mut items) = (0, Vec::new());
        while results.recv_many(&mut items, CAPACITY).await > 0 {
            sum = items.drain(..).fold(sum, fold);
        }
        sum
    });
    for item in 0..items {
        sender.send(item).await?;
    }
    drop(sender);
    Ok(folding.await?)
}

/// Two workers take items in turn, and the folder reads them in the same turns.
async fn mpsc_ordered(items: u64) -> Result<u64> {
    let [(left, from_left), (right, from_right)] = [(); 2].map(|()| mpsc::channel(CAPACITY / 2));
    let mut results = [from_left, from_right].map(|input| mpsc_stage(input, light));
    let folding = tokio::spawn(async move {
        let (mut sum, mut turn) = (0, 0);
        while let Some(result) = results[turn].recv().await {
            (sum, turn) = (fold(sum, result), 1 - turn);
        }
        sum
    });
    for (item, worker) in (0..items).zip([&left, &right].into_iter().cycle()) {
        worker.send(item).await?;
    }
    drop((left, right));
    Ok(folding.await?)
}

fn crossbeam_stage(
    input: crossbeam_channel::Receiver<u64>,
    work: impl Fn(u64) -> u64 + Send + 'static,
) -> crossbeam_channel::Receiver<u64> {
    let (sender, output) = crossbeam_channel::bounded(CAPACITY);
    thread::spawn(move || input.into_iter().try_for_each(|item| sender.send(work(item))));
    output
}

fn crossbeam_chain(items: u64) -> Result<u64> {
    let (sender, buffer) = crossbeam_channel::bounded(CAPACITY);
    let results = crossbeam_stage(crossbeam_stage(buffer, mix), mix);
    thread::spawn(move || (0..items).try_for_each(|item| sender.send(item)));
    Ok(results.into_iter().fold(0, fold))
}

fn crossbeam_ordered(items: u64) -> Result<u64> {
    let [(left, from_left), (right, from_right)] =
        [(); 2].map(|()| crossbeam_channel::bounded(CAPACITY / 2));
    let results = [from_left, from_right].map(|input| crossbeam_stage(input, light));
    thread::spawn(move || {
        (0..items)
            .zip([&left, &right].into_iter().cycle())
            .try_for_each(|(item, worker)| worker.send(item))
    });
    Ok(results.iter().cycle().map_while(|worker| worker.recv().ok()).fold(0, fold))
}

fn spawned(
    items: impl Stream<Item = u64>,
    work: fn(u64) -> u64,
    parallelism: usize,
) -> impl Stream<Item = u64> {
    let tasks = items.map(move |item| tokio::spawn(async move { work(item) }));
    tasks.buffered(parallelism).map(|result| result.expect("the work does not panic"))
}

/// Runs in a task, where spawning is far cheaper than from `main`.
async fn fold_stream(results: impl Stream<Item = u64> + Send + 'static) -> Result<u64> {
    Ok(tokio::spawn(results.fold(0, |sum, x| async move { fold(sum, x) })).await?)
}

async fn buffered_chain(items: u64) -> Result<u64> {
    fold_stream(spawned(spawned(stream::iter(0..items), mix, 1), mix, 1)).await
}
