//! One session: what is asked for as it opens, which kind will do, and what it is told first.

use super::{
    settings::{Settings, variable},
    tls,
};
use anyhow::Result;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio_postgres::{
    Client, Config, Error, Socket, config::ChannelBinding, tls::MakeTlsConnect, types::Type,
};

/// What `target_session_attrs` asks of a server.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Any,
    ReadOnly(bool),
    Standby(bool),
}

impl Wanted {
    /// Each is sought among all of the hosts before the next.
    pub fn list(settings: &Settings) -> Result<&'static [Self]> {
        let kinds: [(_, &[_]); _] = [
            ("any", &[Self::Any]),
            ("read-write", &[Self::ReadOnly(false)]),
            ("read-only", &[Self::ReadOnly(true)]),
            ("primary", &[Self::Standby(false)]),
            ("standby", &[Self::Standby(true)]),
            ("prefer-standby", &[Self::Standby(true), Self::Any]),
        ];
        Ok(settings.choice("target_session_attrs", &kinds)?.unwrap_or(&[Self::Any]))
    }
}

/// What is the same for every host and database.
pub(super) fn config(settings: &Settings) -> Result<Config> {
    let mut config = Config::new();
    let name = settings.get("application_name").or(settings.get("fallback_application_name"));
    config.application_name(name.unwrap_or("millpond"));
    if let Some(options) = settings.get("options") {
        config.options(options);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let binding = settings.choice("channel_binding", &bindings)?;
    config.channel_binding(binding.unwrap_or(ChannelBinding::Prefer));
    config.ssl_negotiation(tls::negotiation(settings)?);

    config.keepalives(settings.number("keepalives")? != Some(0));
    // Zero stands for the system's default.
    let number = |keyword| settings.number(keyword).map(|it| it.filter(|&number| number > 0));
    if let Some(seconds) = number("keepalives_idle")? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = number("keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = number("keepalives_count")? {
        config.keepalives_retries(count);
    }
    if let Some(milliseconds) = number("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}

/// The server's parameters that `PGTZ` and `PGDATESTYLE` set, with their values.
pub(super) fn parameters() -> Result<Vec<(&'static str, String)>> {
    let mut parameters = Vec::new();
    for (name, parameter) in [("PGTZ", "TimeZone"), ("PGDATESTYLE", "DateStyle")] {
        let value =
            variable(name)?.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("default"));
        parameters.extend(value.map(|value| (parameter, value)));
    }
    Ok(parameters)
}

/// The driver cannot send these as it logs in, and PgBouncer may refuse or drop them as `options`. It
/// does keep both for its client once they are set. All are sent at the first poll.
pub(super) async fn set(client: &Client, parameters: &[(&str, String)]) -> Result<(), Error> {
    let set = async |(name, value): &(&str, String)| {
        let sql = "SELECT pg_catalog.set_config($1, $2, false)";
        client.query_typed(sql, &[(name, Type::TEXT), (value, Type::TEXT)]).await
    };
    futures::future::try_join_all(parameters.iter().map(set)).await.map(drop)
}

/// A session, unless it is not of the kind wanted.
pub(super) async fn open(
    config: &Config,
    tls: impl MakeTlsConnect<Socket, Stream: Send + 'static>,
    wanted: Wanted,
) -> Result<Option<Client>, Error> {
    let (client, connection) = config.connect(tls).await?;
    let reported = |name| connection.parameter(name).map(|value| value == "on");
    let state = reported("in_hot_standby").zip(reported("default_transaction_read_only"));
    Handle::current().spawn(connection);
    let (is_standby, is_read_only) = match state {
        _ if wanted == Wanted::Any => return Ok(Some(client)),
        Some(state) => state,
        // Before version 14, a server has to be asked.
        None => {
            let sql = "SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool";
            let row = client.query_typed_one(sql, &[]).await?;
            (row.try_get(0)?, row.try_get(1)?)
        }
    };
    let kinds = [Wanted::Standby(is_standby), Wanted::ReadOnly(is_standby || is_read_only)];
    Ok(kinds.contains(&wanted).then_some(client))
}
