//! A target that is misplaced, or that the shell has split, ends up in arguments that errors repeat.

use anyhow::{Result, ensure};
use clap::{
    ArgMatches,
    error::{ContextKind, ContextValue},
};
use millpond::db::Target;
use std::path::PathBuf;

const ADVICE: &str =
    "it is not shown, since it may hold a password: a target goes after --to, in quotes";

/// Whether it looks like a target, or follows one with no option between.
fn is_secret(text: &str) -> bool {
    let arguments = Vec::from_iter(std::env::args_os().map(|it| it.to_string_lossy().into_owned()));
    let mut followers = (arguments.chunk_by(|_, next| !next.starts_with("--")))
        .flat_map(|run| run.iter().skip_while(|it| !Target::may_hold_password(it)).skip(1));
    // Of a word that starts with a dash, clap repeats only the first letter.
    let is_start_of =
        |word: &String| word == text || (text.starts_with('-') && word.starts_with(text));
    Target::may_hold_password(text) || followers.any(is_start_of)
}

/// Prints clap's message and exits, leaving out a secret.
pub fn exit(error: clap::Error) -> ! {
    let text = |kind| match error.get(kind) {
        Some(ContextValue::String(text)) => Some(text.as_str()),
        _ => None,
    };
    let [argument, value, command] =
        [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
            .map(text);
    let fault = match (argument, value.or(argument).or(command).is_some_and(is_secret)) {
        (_, false) => error.exit(),
        (Some(option), true) if value.is_some() => format!("the value of '{option}' is invalid"),
        (_, true) => "an argument is unexpected".to_owned(),
    };
    clap::Error::raw(error.kind(), format!("{fault}; {ADVICE}\n")).exit()
}

/// Refuses a secret that has been taken for a file's name.
pub fn check_paths(given: &ArgMatches) -> Result<()> {
    let paths = given.ids().filter_map(|id| given.try_get_many::<PathBuf>(id.as_str()).ok()?);
    for path in paths.flatten().filter(|path| !path.exists() && path.as_os_str() != "-") {
        ensure!(
            !is_secret(&path.to_string_lossy()),
            "argument {} names no file; {ADVICE}",
            std::env::args_os().position(|it| it == *path).map_or_default(|at| at.to_string())
        );
    }
    Ok(())
}
