//! The syntax of an ADO.NET connection string. No message here repeats a value, or anything that may
//! be part of a password.

use super::until_closing;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::time::Duration;

const SECRET_KEYS: [&str; 3] = ["password", "pwd", "accesstoken"];

/// ADO.NET's keys that a load has no use for. No other is named, since it may be part of a password.
const IGNORED_KEYS: [&str; 19] = [
    "connectionlifetime",
    "connectionreset",
    "connectretrycount",
    "connectretryinterval",
    "contextconnection",
    "currentlanguage",
    "driver",
    "enlist",
    "failoverpartner",
    "ipaddresspreference",
    "language",
    "loadbalancetimeout",
    "maxpoolsize",
    "minpoolsize",
    "poolblockingperiod",
    "provider",
    "replication",
    "transactionbinding",
    "typesystemversion",
];

pub(super) fn folded(word: &str) -> String {
    word.to_ascii_lowercase()
        .replace(|character: char| character.is_whitespace() || character == '_', "")
}

/// The settings that have not been taken yet, each with its key as it was written.
pub(super) struct Pairs(Vec<Pair>);

pub(super) struct Pair {
    pub written: String,
    key: String,
    pub value: String,
    position: usize,
    is_quoted: bool,
}

impl Pair {
    fn is_secret(&self) -> bool {
        SECRET_KEYS.contains(&self.key.as_str())
    }
}

impl Pairs {
    pub fn parse(mut text: &str) -> Result<Self> {
        let unreadable = "the connection string cannot be read: expected Key=value pairs between semicolons, with quotes around a value that has a semicolon";
        let mut pairs: Vec<Pair> = Vec::new();
        loop {
            text = text.trim_start_matches(|character: char| {
                character == ';' || character.is_whitespace()
            });
            if text.is_empty() {
                return Self(pairs).with_secrets_in_place();
            }
            let (key, rest) =
                text.split_once('=').filter(|(key, _)| !key.contains(';')).context(unreadable)?;
            let rest = rest.trim_start();
            let is_quoted = rest.starts_with(['"', '\'']);
            let (value, rest) = match rest.chars().next() {
                Some(mark @ ('"' | '\'')) => until_closing(&rest[1..], mark).context(unreadable)?,
                _ => {
                    let (value, rest) = rest.split_at(rest.find(';').unwrap_or(rest.len()));
                    (value.trim_end().to_owned(), rest)
                }
            };
            text = rest.trim_start();
            ensure!(text.is_empty() || text.starts_with(';'), unreadable);
            pairs.push(Pair {
                written: key.trim().to_owned(),
                key: folded(key),
                value,
                position: pairs.len(),
                is_quoted,
            });
        }
    }

    /// Refuses slips that would put a secret, or its tail, into a value that messages show.
    fn with_secrets_in_place(self) -> Result<Self> {
        for (index, pair) in self.0.iter().enumerate() {
            let value = folded(&pair.value);
            let has_secret = SECRET_KEYS.iter().any(|key| value.contains(&format!("{key}=")));
            ensure!(
                pair.is_secret() || !has_secret,
                "the connection string needs a semicolon before its password or token"
            );
            let is_repeat = |next: &Pair| self.0[..index].iter().any(|it| it.key == next.key);
            let runs_on = (value.starts_with('{') && !value.contains('}'))
                || self.0.get(index + 1).is_some_and(is_repeat);
            ensure!(
                !pair.is_secret() || pair.is_quoted || !runs_on,
                "the connection string's password seems to run on past a semicolon: put it in quotes"
            );
        }
        Ok(self)
    }

    /// As in ADO.NET, the last of a key's synonyms wins.
    pub fn take(&mut self, synonyms: &[&str]) -> Option<Pair> {
        let taken = self.0.extract_if(.., |pair| synonyms.contains(&pair.key.as_str()));
        taken.last().filter(|pair| !pair.value.is_empty())
    }

    pub fn text(&mut self, synonyms: &[&str]) -> Option<String> {
        self.take(synonyms).map(|pair| pair.value)
    }

    pub fn flag(&mut self, key: &str) -> Result<bool> {
        let Some(pair) = self.take(&[key]) else { return Ok(false) };
        match folded(&pair.value).as_str() {
            "true" | "yes" => Ok(true),
            "false" | "no" => Ok(false),
            _ => bail!("{} must be True or False", pair.written),
        }
    }

    pub fn number(&mut self, synonyms: &[&str]) -> Result<Option<u32>> {
        let parse = |pair: Pair| {
            pair.value.parse().map_err(|_| anyhow!("{} must be a whole number", pair.written))
        };
        self.take(synonyms).map(parse).transpose()
    }

    /// A timeout of 0 is none.
    pub fn timeout(
        &mut self,
        synonyms: &[&str],
        default: Option<Duration>,
    ) -> Result<Option<Duration>> {
        let seconds = self.number(synonyms)?;
        Ok(seconds
            .map_or(default, |seconds| (seconds > 0).then(|| Duration::from_secs(seconds.into()))))
    }

    /// One for each key that is left.
    pub fn warnings(self) -> Vec<String> {
        let warn = |pair: &Pair| match IGNORED_KEYS.contains(&pair.key.as_str()) {
            true => format!("the connection string's key {:?} is ignored", pair.written),
            false => format!(
                "the connection string's key number {} is unknown, and is ignored: if it is part of a password, put that in quotes",
                pair.position + 1
            ),
        };
        self.0.iter().map(warn).collect()
    }
}
