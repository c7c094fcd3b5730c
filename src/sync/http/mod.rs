//! A JSON API over HTTP. No error repeats a URL, a header or a reply, since any may hold a secret.

mod link;
mod reply;
mod request;

use self::request::Template;
use super::{Fault, Page, Service, SyncOptions};
use crate::{Remedy, RetryAfter};
use anyhow::{Context, Error, Result, anyhow, ensure};
use reqwest::{Client, Response, StatusCode, Url, header, redirect};
use std::time::Duration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 10;

/// How to call an API, and where its replies keep their records.
#[derive(Clone, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[non_exhaustive]
pub struct HttpOptions {
    /// A header for each call, such as 'Authorization: Bearer ${TOKEN}'. ${NAME} is taken from the environment
    // Taken as text, and with any words after it, since clap would repeat what it cannot place.
    #[cfg_attr(feature = "cli", arg(long = "header", value_name = "NAME: VALUE", num_args = 1..))]
    pub headers: Vec<String>,

    /// Where a reply has its array, as a JSON pointer such as /data/items [default: it is one]
    #[cfg_attr(feature = "cli", arg(long, value_name = "POINTER"))]
    pub records: Option<String>,

    /// The longest that one call may take [default: 30s]
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", value_parser = super::options::duration, help_heading = "Limits"))]
    pub timeout: Option<Duration>,
}

/// A [`Service`] that GETs each account's URL, and follows `Link: rel=next` on the same origin.
pub struct Http {
    client: Client,
    template: Template,
    identity: String,
    pointer: Vec<String>,
    timeout: Duration,
    most_bytes: usize,
}

impl Http {
    /// `url` has `{id}` in its path or query, and may have `${NAME}`, as a header may. Of `sync`'s
    /// options it takes the limit on a reply's size.
    ///
    /// # Errors
    ///
    /// If the URL or a header is wrong, or names a variable that is not set.
    pub fn new(url: &str, options: &HttpOptions, sync: &SyncOptions) -> Result<Self> {
        let template = Template::new(url)?;
        let origin = template.url_for("id")?.origin();
        let same_origin = redirect::Policy::custom(move |attempt| match () {
            () if attempt.url().origin() != origin => {
                attempt.error("it is redirected to another origin")
            }
            () if attempt.previous().len() > MOST_REDIRECTS => {
                attempt.error("it is redirected too often")
            }
            () => attempt.follow(),
        });
        let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let client = Client::builder().default_headers(request::headers(&options.headers)?);
        let pointer = options.records.as_deref().unwrap_or_default();
        let identity = format!("{} {pointer}", template.url_for("id")?);
        Ok(Self {
            client: client.redirect(same_origin).referer(false).timeout(timeout).build()?,
            template,
            identity,
            pointer: crate::read::steps_of(pointer),
            timeout,
            most_bytes: sync.max_size(),
        })
    }

    fn classify(&self, error: reqwest::Error) -> Error {
        let (is_timeout, is_connect, is_redirect) =
            (error.is_timeout(), error.is_connect(), error.is_redirect());
        let cause = Error::new(error.without_url()).root_cause().to_string();
        match () {
            () if is_redirect => anyhow!(cause),
            () if is_connect && cause.contains("certificate") => {
                anyhow!(cause).context(Fault::Fatal)
            }
            () if is_connect => anyhow!(cause).context(Fault::Unreachable),
            () if is_timeout => {
                anyhow!("no whole reply within {:?}", self.timeout).context(Fault::Passing)
            }
            () => anyhow!(cause).context(Fault::Passing),
        }
    }

    async fn body_of(&self, mut response: Response) -> Result<Vec<u8>> {
        let too_large =
            || Remedy::MaxSize.helps(format!("a reply has more than {} bytes", self.most_bytes));
        ensure!(
            response.content_length().is_none_or(|length| length <= self.most_bytes as u64),
            too_large()
        );
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.classify(error))? {
            ensure!(body.len() + chunk.len() <= self.most_bytes, too_large());
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

impl Service for Http {
    fn identity(&self) -> &str {
        &self.identity
    }

    async fn fetch(&self, account: &str, page: Option<&str>) -> Result<Page> {
        let url =
            page.map_or_else(|| self.template.url_for(account), |url| Ok(Url::parse(url)?))?;
        let response =
            self.client.get(url.clone()).send().await.map_err(|error| self.classify(error))?;
        if !response.status().is_success() {
            let error = refusal(&response);
            // A reply that has been read leaves its connection fit for the next call.
            if response.content_length().is_some_and(|length| length < 4096) {
                _ = response.bytes().await;
            }
            return Err(error);
        }
        let next = next_page(&response, &url)?;
        Ok(reply::page_in(&self.body_of(response).await?, &self.pointer)?.followed_by(next))
    }
}

fn refusal(response: &Response) -> Error {
    let status = response.status();
    let error = anyhow!("HTTP {status}");
    let fault = match status {
        StatusCode::UNAUTHORIZED => {
            return anyhow!(Remedy::Headers.helps(format!("HTTP {status}"))).context(Fault::Fatal);
        }
        StatusCode::TOO_MANY_REQUESTS => Fault::Busy,
        StatusCode::REQUEST_TIMEOUT => Fault::Passing,
        _ if status.is_server_error() => Fault::Passing,
        _ => return error,
    };
    match retry_after(response) {
        Some(delay) => error.context(RetryAfter(delay)).context(fault),
        None => error.context(fault),
    }
}

/// Seconds, or a date, which is measured against the server's own clock if it tells that.
fn retry_after(response: &Response) -> Option<Duration> {
    let header = |name| Some(response.headers().get(name)?.to_str().ok()?.trim());
    let date = |text| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let text = header(header::RETRY_AFTER)?;
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let now = || header(header::DATE).and_then(date).unwrap_or_else(jiff::Timestamp::now);
    // A wait of nothing would make a busy loop, so that is left to the backoff.
    seconds
        .or_else(|| now().duration_until(date(text)?).try_into().ok())
        .filter(|delay| !delay.is_zero())
}

fn next_page(response: &Response, requested: &Url) -> Result<Option<String>> {
    let links = response.headers().get_all(header::LINK).iter();
    let mut targets = links.map(|value| link::next_in(&String::from_utf8_lossy(value.as_bytes())));
    let Some(target) = targets.find_map(Result::transpose).transpose()? else { return Ok(None) };
    let mut next =
        response.url().join(&target).context("the link to its next page is not a URL")?;
    ensure!(next.origin() == requested.origin(), "its next page is on another origin");
    _ = (next.set_username(requested.username()), next.set_password(requested.password()));
    Ok(Some(next.into()))
}
