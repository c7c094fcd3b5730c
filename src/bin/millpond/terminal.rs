//! What the commands tell their user, and hear of Ctrl-C.

use crate::{INTERRUPTED, advice::with_advice};
use anyhow::{Context, Error, Result};
use std::{
    fmt::Display,
    io::{self, Write},
};
use tokio_util::sync::CancellationToken;

/// Tells the user something beside the result.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "note: {}", millpond::printable(text));
}

/// A note, and the flags that go with it.
pub fn advise(problem: &millpond::Problem) {
    note(&with_advice(&problem.clone().into()));
}

pub fn complain(error: &Error) {
    if !is_interruption(error) {
        _ = writeln!(io::stderr(), "error: {}", millpond::printable(&with_advice(error)));
    }
}

pub fn is_interruption(error: &Error) -> bool {
    error.downcast_ref().is_some_and(millpond::Error::is_cancelled)
}

/// Whoever has closed the pipe has all that they want, so that is no error.
pub fn unless_closed(printed: io::Result<()>) -> Result<()> {
    match printed {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("cannot write to standard output"),
    }
}

/// The exit code says what has been committed, so it stays the same if this cannot be written.
pub fn print_summary(
    summary: &(impl Display + serde::Serialize),
    error: Option<&Error>,
    as_json: bool,
    has_begun: bool,
) -> Result<()> {
    let text = if as_json {
        let mut json = serde_json::to_value(summary)?;
        json["error"] = error.map(with_advice).into();
        Some(json.to_string())
    } else {
        (error.is_none() || has_begun).then(|| summary.to_string())
    };
    let printed = text.map_or(Ok(()), |text| unless_closed(writeln!(io::stdout(), "{text}")));
    printed.unwrap_or_else(|error| complain(&error));
    Ok(())
}

/// The first Ctrl-C cancels it, and lets running transactions end. The second does not wait for them.
pub fn token_for_ctrl_c() -> CancellationToken {
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        interruption().await?;
        cancel.cancel();
        note("interrupted: ending the work in hand; Ctrl-C again quits at once");
        interruption().await.map(|()| std::process::exit(INTERRUPTED.into()))
    });
    token
}

/// Ctrl-C, or the signal by which service managers stop a program.
async fn interruption() -> io::Result<()> {
    #[cfg(unix)]
    {
        let mut termination =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        tokio::select! {
            _ = termination.recv() => Ok(()),
            pressed = tokio::signal::ctrl_c() => pressed,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
