//! Reading bytes in memory. The fuzzer uses this file too.

use millpond::{
    Block, Graph, Output,
    read::{Files, Origin, ReadError, ReadOptions},
};

/// A row's line, and its columns' names and values.
pub type Cells = (u64, Vec<(String, Option<String>)>);

pub fn files(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Files {
    Files::from_origins([Origin::Memory(name.to_owned(), bytes.as_ref().into())])
        .with(options.clone())
}

/// What a source emits, and the error that it ends with, followed by its remedies.
pub fn drain<T: Send + 'static>(
    source: impl Block<Handle = Output<T>>,
) -> (Vec<T>, Option<String>) {
    thread_local! {
        static RUNTIME: tokio::runtime::Runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    }
    let run = async {
        let (graph, mut items) = (Graph::new("test"), Vec::new());
        let mut receiver = graph.add("read", source).receiver();
        graph.start().unwrap();
        while let Ok(1..) = receiver.recv_many(&mut items, usize::MAX).await {}
        let cause = graph.completion().await.err().map(|error| {
            let cause = error.cause().unwrap();
            let remedies = cause.downcast_ref().map_or_default(|bad: &ReadError| &bad.remedies[..]);
            remedies.iter().fold(format!("{cause:#}"), |text, remedy| format!("{text}; {remedy:?}"))
        });
        assert!(!cause.as_ref().is_some_and(|cause| cause.starts_with("panicked")), "{cause:?}");
        (items, cause)
    };
    RUNTIME.with(|runtime| runtime.block_on(run))
}

pub fn read(name: &str, bytes: &[u8], options: &ReadOptions) -> (Vec<Cells>, Option<String>) {
    let (rows, error) = drain(files(name, bytes, options).rows());
    let owned =
        |(name, value): (&str, Option<&str>)| (name.to_lowercase(), value.map(str::to_owned));
    (
        rows.iter().map(|row| (row.place.line, row.value.iter().map(owned).collect())).collect(),
        error,
    )
}

/// Reads whole and in chunks of each size, and asserts that rows, lines and error are the same.
pub fn read_every_way(
    name: &str,
    bytes: &[u8],
    options: &ReadOptions,
    sizes: &[usize],
) -> (Vec<Cells>, Option<String>) {
    let whole = read(name, bytes, options);
    for &size in sizes {
        let mut options = options.clone();
        (options.chunk_size, options.threads) = (Some(size), Some(1 + size % 3));
        assert_eq!(
            read(name, bytes, &options),
            whole,
            "in chunks of {size}: {:?}",
            String::from_utf8_lossy(bytes)
        );
    }
    whole
}

/// The rows as `name=value` pairs, without NULLs and parted by `;`, and then any error.
#[allow(dead_code, reason = "the fuzzer only compares")]
pub fn shown(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> String {
    let (rows, error) = read_every_way(name, bytes.as_ref(), options, &[1, 7, 40]);
    let show = |(_, cells): &Cells| {
        let pairs =
            cells.iter().filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?)));
        Vec::from_iter(pairs).join(" ")
    };
    Vec::from_iter(rows.iter().map(show).chain(error)).join("; ")
}
