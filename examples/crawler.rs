//! A crawler feeds the links that it finds back to itself, and stops when there are no new ones.

use millpond::{
    Action, Broadcast, Emitter, Graph, LinkOptions, Source, Stage, Transform, TransformMany, Worker,
};
use std::{collections::HashSet, time::Duration};

#[derive(Clone)]
struct Page {
    url: String,
    links: Vec<String>,
}

/// Stands in for a site of twelve pages that link to each other.
async fn download(url: String) -> anyhow::Result<Page> {
    tokio::time::sleep(Duration::from_millis(20)).await;
    let number: u32 = url.trim_start_matches("/page/").parse()?;
    let links = [number * 2 + 1, number + 5].map(|next| format!("/page/{}", next % 12));
    Ok(Page { url, links: links.into() })
}

/// Lets each address through once.
#[derive(Default)]
struct Unseen(HashSet<String>);

impl Worker for Unseen {
    type Input = String;
    type Output = String;

    async fn handle(&mut self, url: String, out: &mut Emitter<String>) -> anyhow::Result<()> {
        if self.0.insert(url.clone()) {
            out.emit(url).await?;
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let graph = Graph::new("crawler");
    let unseen = graph
        .add("start", Source::new(["/page/0".to_owned()]))
        .then("unseen", Stage::new(|| Ok(Unseen::default())));
    let pages = unseen
        .then("download", Transform::new_async(download).parallelism(4).unordered())
        .then("pages", Broadcast::new());
    pages.then("index", Action::new(|page: Page| Ok(println!("indexed {}", page.url))));
    pages
        .then("links", TransformMany::new(|page: Page| Ok(page.links)))
        .link_with(&unseen, LinkOptions::new().feedback());

    graph.start()?;
    println!("{}", graph.completion().await?);
    Ok(())
}
