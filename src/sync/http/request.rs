//! The URL and the headers of a call, from what the user wrote.

use crate::Remedy;
use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Url,
    header::{ACCEPT, HeaderMap, HeaderName, HeaderValue, USER_AGENT},
};

const ID: &str = "{id}";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Template {
    text: String,
    has_id_in_path: bool,
}

impl Template {
    pub fn new(url: &str) -> Result<Self> {
        // Before the query, a variable may well be the start of the URL.
        let (path, query) = url.trim().split_at(url.trim().find('?').unwrap_or(url.trim().len()));
        let path = with_variables(path, str::to_owned).context(Remedy::Url.helps("in the URL"))?;
        let text = path
            + &with_variables(query, |value| utf8_percent_encode(value, RESERVED).to_string())
                .context(Remedy::Url.helps("in the URL"))?;
        let template = Self {
            has_id_in_path: text.split('?').next().is_some_and(|path| path.contains(ID)),
            text,
        };
        let (one, other) = (template.url_for("a")?, template.url_for("b")?);
        ensure!(
            ["http", "https"].contains(&one.scheme()),
            Remedy::Url.helps("the URL must begin with https:// or http://")
        );
        ensure!(
            one.origin() == other.origin(),
            Remedy::Url.helps(format!(
                "the URL cannot have {ID} in its host, since its headers go to only one origin"
            ))
        );
        ensure!(
            (one.path(), one.query()) != (other.path(), other.query()),
            Remedy::Url.helps(format!("the URL must have {ID} in its path or query"))
        );
        Ok(template)
    }

    pub fn url_for(&self, id: &str) -> Result<Url> {
        // However they are encoded, these are steps to another path.
        ensure!(
            !self.has_id_in_path || !matches!(id, "." | ".."),
            "its id cannot be part of a URL's path"
        );
        let url = self.text.replace(ID, &utf8_percent_encode(id, RESERVED).to_string());
        Url::parse(&url)
            .context(Remedy::Url.helps("it is not a URL such as https://host/accounts/{id}"))
    }
}

pub(super) fn headers(given: &[String]) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (text, number) in given.iter().zip(1..) {
        let unreadable = || {
            anyhow!(Remedy::Headers.helps(format!(
                "header number {number} cannot be read: expected 'Name: value', on one line"
            )))
        };
        let (name, value) = text.split_once(':').ok_or_else(unreadable)?;
        let name = HeaderName::try_from(name.trim()).map_err(|_| unreadable())?;
        let value = with_variables(value.trim(), |value| value.trim().to_owned())
            .context(Remedy::Headers.helps("in a header"))?;
        let mut value = HeaderValue::try_from(value).map_err(|_| unreadable())?;
        value.set_sensitive(true);
        headers.append(name, value);
    }
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
    headers
        .entry(USER_AGENT)
        .or_insert(HeaderValue::from_static(concat!("millpond/", env!("CARGO_PKG_VERSION"))));
    Ok(headers)
}

/// Fills in each `${NAME}` from the environment.
fn with_variables(mut text: &str, encode: impl Fn(&str) -> String) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, (name, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        let value = std::env::var(name).ok().filter(|value| !value.is_empty());
        filled += before;
        filled += &encode(&value.with_context(|| format!("the environment has no {name:?}"))?);
        text = after;
    }
    Ok(filled + text)
}
