//! `--config`: a TOML file whose keys are a command's options.

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, ArgMatches, Command, parser::ValueSource};
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// The file's settings as arguments, but for those that the command line or the environment has given.
pub fn arguments(command: &Command, given: &ArgMatches) -> Result<Vec<String>> {
    let Ok(Some(path)) = given.try_get_one::<PathBuf>("config") else { return Ok(Vec::new()) };
    let mut settings = read(path).with_context(|| format!("cannot read {path:?}"))?;
    let mut arguments = Vec::new();
    let takes_files = command.get_positionals().next().is_some();
    let files = takes_files.then(|| settings.remove("files")).flatten();
    for (key, value) in settings {
        let long = key.replace('_', "-");
        let option = command
            .get_arguments()
            .find(|option| option.get_long() == Some(&long) && long != "config");
        let option =
            option.with_context(|| format!("{path:?}: {key:?} is not an option: see --help"))?;
        let is_given = |option: &Arg| {
            given
                .value_source(option.get_id().as_str())
                .is_some_and(|source| source != ValueSource::DefaultValue)
        };
        if !is_given(option) && !command.get_arg_conflicts_with(option).into_iter().any(is_given) {
            add(&long, value, &mut arguments).with_context(|| format!("{path:?}: {key:?}"))?;
        }
    }
    if let Some(files) = files.filter(|_| !given.contains_id("paths")) {
        let paths = files
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![files])
            .into_iter()
            .map(Value::try_into);
        let paths: Vec<String> =
            paths.collect::<Result<_, _>>().with_context(|| format!("{path:?}: \"files\""))?;
        arguments.extend(["--".to_owned()].into_iter().chain(paths));
    }
    Ok(arguments)
}

fn read(path: &Path) -> Result<Table> {
    let text = std::fs::read_to_string(path)?;
    // The whole error quotes its line, which may hold a secret.
    text.parse().map_err(|error: toml::de::Error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })
}

fn add(long: &str, value: Value, arguments: &mut Vec<String>) -> Result<()> {
    match value {
        Value::Boolean(is_set) => arguments.extend(is_set.then(|| format!("--{long}"))),
        Value::String(text) => arguments.push(format!("--{long}={text}")),
        Value::Integer(number) => arguments.push(format!("--{long}={number}")),
        Value::Float(number) => arguments.push(format!("--{long}={number}")),
        Value::Array(values) => {
            values.into_iter().try_for_each(|value| add(long, value, arguments))?
        }
        Value::Table(_) | Value::Datetime(_) => {
            bail!("expected a string, a number, true or false, or an array of them")
        }
    }
    Ok(())
}
