//! libpq's two spellings of a target: a URL, and `keyword=value` pairs between spaces.
//!
//! A password whose special characters are not escaped runs on into the parts after it. So text that
//! reads two ways is refused, and a word that may be a password's end is never named.

use super::keywords::{self, Keyword, Support};
use crate::db::Target;
use anyhow::{Context, Result, bail, ensure};

const BAD_URL: &str = "the PostgreSQL URL cannot be read: expected postgres://user:password@host:port/database?keyword=value, with special characters percent-encoded, such as %40 for @ and %2F for /";
const BAD_PAIRS: &str = "the PostgreSQL keyword string cannot be read: expected keyword=value pairs between spaces, with single quotes around a value that has a space, and a backslash before a quote in it";

/// In the order that they were written.
pub(super) type Pairs = Vec<(&'static Keyword, String)>;

pub(in crate::db) fn is_url(text: &str) -> bool {
    after_scheme(text).is_some()
}

/// Whether it opens with one of libpq's keywords. One in the wrong case is then refused by name.
pub(in crate::db) fn is_keyword_string(text: &str) -> bool {
    text.split_once('=')
        .is_some_and(|(key, _)| keywords::find(&key.trim().to_ascii_lowercase()).is_some())
}

pub(super) fn parse(text: &str) -> Result<Pairs> {
    after_scheme(text).map_or_else(|| parse_pairs(text), parse_url)
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.trim().split_once("://")?;
    ["postgres", "postgresql"].contains(&scheme.to_ascii_lowercase().as_str()).then_some(rest)
}

fn add(pairs: &mut Pairs, key: &str, value: String) -> Result<()> {
    let (key, value) = match (key, value.as_str()) {
        ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require".to_owned()),
        _ => (key, value),
    };
    let Some(keyword) = keywords::find(key) else {
        let is_secret = |(keyword, value): &(&Keyword, String)| {
            matches!(keyword.support, Support::Secret) || Target::may_hold_password(value)
        };
        ensure!(
            !pairs.iter().any(is_secret),
            "the target has an unknown keyword, which is not shown since it may be part of the password"
        );
        let is_word = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(is_word, "the target has something other than a keyword before an =");
        bail!("{key:?} is not a PostgreSQL connection keyword");
    };
    pairs.push((keyword, value));
    Ok(())
}

fn parse_pairs(text: &str) -> Result<Pairs> {
    let mut pairs = Pairs::new();
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        let (key, after) = rest.split_once('=').context(BAD_PAIRS)?;
        let key = key.trim_ascii_end();
        ensure!(!key.contains(char::is_whitespace), BAD_PAIRS);
        let (value, after) = take_value(after.trim_ascii_start()).context(BAD_PAIRS)?;
        add(&mut pairs, key, value)?;
        rest = after.trim_ascii_start();
    }
    Ok(pairs)
}

/// A value and the text after it, unless its quote is left open.
fn take_value(text: &str) -> Option<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let (mut value, mut characters) = (String::new(), quoted.unwrap_or(text).chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => value.extend(characters.next()),
            '\'' if quoted.is_some() => return Some((value, characters.as_str())),
            _ if quoted.is_none() && character.is_ascii_whitespace() => break,
            _ => value.push(character),
        }
    }
    quoted.is_none().then_some((value, characters.as_str()))
}

fn parse_url(text: &str) -> Result<Pairs> {
    let (credentials, rest) = split_credentials(text);
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // An `@` may end a password that has a `/`, and whose start would be taken for the host or port.
    ensure!(!place.contains('@') && !Target::may_hold_password(place), BAD_URL);
    let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) =
        hosts.split(',').map(split_port).collect::<Option<_>>().context(BAD_URL)?;

    let mut pairs = Pairs::new();
    for (at, pair) in query.split('&').enumerate().filter(|(_, pair)| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').context(BAD_URL)?;
        let added = add(&mut pairs, &decode(key)?, decode(value)?);
        // Likewise for a password that has a `?`.
        ensure!(added.is_ok() || !query.split('&').skip(at).any(|it| it.contains('@')), BAD_URL);
        added?;
    }
    let mut parts = Pairs::new();
    for (key, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ] {
        if !value.is_empty() {
            add(&mut parts, key, decode(value)?)?;
        }
    }
    parts.append(&mut pairs);
    Ok(parts)
}

/// What stands before the `@` that precedes the hosts, and what stands after it.
fn split_credentials(text: &str) -> (&str, &str) {
    let Some(first) = text.find(['@', '/']).filter(|&at| text[at..].starts_with('@')) else {
        return ("", text);
    };
    let is_in_query = text[..first]
        .split_once('?')
        .is_some_and(|(_, query)| query.split('&').any(is_keyword_string));
    if is_in_query {
        return ("", text);
    }
    // No host has an `@`, so all but the last are the password's.
    let end = text[first..].find(['/', '?']).map_or(text.len(), |length| first + length);
    let last = text[..end].rfind('@').unwrap_or(first);
    (&text[..last], &text[last + 1..])
}

fn split_port(place: &str) -> Option<(&str, &str)> {
    match place.strip_prefix('[') {
        Some(address) => match address.split_once(']')? {
            (address, "") => Some((address, "")),
            (address, port) => Some((address, port.strip_prefix(':')?)),
        },
        None => Some(place.split_once(':').unwrap_or((place, ""))),
    }
}

fn decode(text: &str) -> Result<String> {
    Ok(percent_encoding::percent_decode_str(text).decode_utf8().ok().context(BAD_URL)?.into_owned())
}
