//! The table of ratios. Each peer runs just before Millpond does, and must give the same checksum.

use crate::{Sender, Timing, Workload, rust_peers, workloads};
use anyhow::{Context, Result, ensure};
use std::process::{Command, Stdio};

fn time_tpl(workload: &Workload) -> Result<Timing> {
    let output = Command::new("bash")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/tpl/run"))
        .args([workload.name, &workload.items.to_string()])
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "the TPL peer failed: it needs the .NET 10 SDK, or micromamba"
    );
    serde_json::from_slice(&output.stdout).context("reading the TPL peer's output")
}

/// How many times the peer's speed ours is, given that both did the same work.
fn ratio(ours: &Timing, peer: &Timing) -> Result<f64> {
    ensure!(
        ours.checksum == peer.checksum,
        "{}: checksum {} differs from {}",
        ours.workload,
        ours.checksum,
        peer.checksum
    );
    Ok(peer.ns_per_item / ours.ns_per_item)
}

fn print_row(
    workload: &str,
    ours: &Timing,
    peer_name: &str,
    peer: &Timing,
    target: &str,
) -> Result<f64> {
    let ratio = ratio(ours, peer)?;
    println!(
        "| {workload} | {} | {peer_name} | {} | {ratio:.2} | {target} |",
        ours.ns_per_item, peer.ns_per_item
    );
    Ok(ratio)
}

pub async fn print_table(chosen: Vec<Workload>) -> Result<()> {
    println!(
        "| Workload | Millpond, ns | Peer | Peer, ns | Ratio | Target |\n|---|--:|---|--:|--:|--:|"
    );
    let mut headline = Vec::new();
    for workload in chosen {
        let name = format!("`{}`", workload.name);
        let Some(target) = workload.target else {
            println!("| {name} | {} | | | | |", workload.time().await?.ns_per_item);
            continue;
        };
        let tpl = time_tpl(&workload)?;
        let ours = workload.time().await?;
        let ratio = print_row(&name, &ours, "TPL", &tpl, &target.to_string())?;
        if workloads::ALL.iter().any(|core| core.name == workload.name) {
            headline.push((ratio, name.clone()));
        }
        if workload.sender == Sender::Task {
            let from_main = workload.sent_from(Sender::Main).time().await?;
            print_row(&format!("{name} from `main`"), &from_main, "TPL", &tpl, "")?;
        }
        for &(peer_name, run) in rust_peers::of(workload.name) {
            print_row(&name, &ours, peer_name, &Workload { run, ..workload }.time().await?, "2")?;
        }
    }

    headline.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let (Some(worst), Some(best)) = (headline.first(), headline.last()) {
        let mean = (headline.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>()
            / headline.len() as f64)
            .exp();
        println!(
            "\nBeside TPL on {} cores, over {} core workloads: best {:.1} ({}), geometric mean {mean:.1}, \
             worst {:.2} ({}). All checksums agree.",
            std::thread::available_parallelism()?,
            headline.len(),
            best.0,
            best.1,
            worst.0,
            worst.1,
        );
    }
    Ok(())
}
