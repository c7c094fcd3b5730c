//! A block of your own: it collapses repeats into `(item, count)`, and emits the last at the end.

use millpond::{Emitter, Ending, Graph, Source, Stage, Worker};

#[derive(Default)]
struct CountRepeats(Option<(char, usize)>);

impl Worker for CountRepeats {
    type Input = char;
    type Output = (char, usize);

    async fn handle(&mut self, item: char, out: &mut Emitter<Self::Output>) -> anyhow::Result<()> {
        if let Some(ended) = self.0.take_if(|(last, _)| *last != item) {
            out.emit(ended).await?;
        }
        self.0.get_or_insert((item, 0)).1 += 1;
        Ok(())
    }

    async fn finish(
        &mut self,
        ending: Ending,
        out: &mut Emitter<Self::Output>,
    ) -> anyhow::Result<()> {
        // After a failure more repeats may have been coming, so the last count would be wrong.
        if let Some(last) = self.0.take().filter(|_| ending == Ending::Completed) {
            out.emit(last).await?;
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let graph = Graph::new("repeats");
    let count = Stage::new(|| Ok(CountRepeats::default())).synchronous();
    let mut counts =
        graph.add("letters", Source::new("millpond".chars())).then("count", count).receiver();

    graph.start()?;
    while let Some((letter, count)) = counts.recv().await? {
        println!("{letter} × {count}");
    }
    graph.completion().await?;
    Ok(())
}
