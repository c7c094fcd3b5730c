//! libpq's keywords, their variables, and which of their values we can honour.

pub(super) struct Keyword {
    pub name: &'static str,
    pub variable: Option<&'static str>,
    pub support: Support,
}

#[derive(Clone, Copy)]
pub(super) enum Support {
    Full,
    /// The value can turn up in a message, ours or the server's.
    Shown,
    /// The value is a password.
    Secret,
    /// No value changes where rows go, or how safe they are.
    Ignored,
    /// Any other value is refused.
    Only(&'static [&'static str]),
}

use Support::{Full, Ignored, Only, Secret, Shown};

const REFUSED: Support = Only(&[]);

const fn keyword(name: &'static str, variable: &'static str, support: Support) -> Keyword {
    Keyword { name, variable: if variable.is_empty() { None } else { Some(variable) }, support }
}

pub(super) static KEYWORDS: &[Keyword] = &[
    keyword("host", "PGHOST", Shown),
    keyword("hostaddr", "PGHOSTADDR", Full),
    keyword("port", "PGPORT", Full),
    keyword("dbname", "PGDATABASE", Shown),
    keyword("user", "PGUSER", Shown),
    keyword("password", "PGPASSWORD", Secret),
    keyword("passfile", "PGPASSFILE", Full),
    keyword("service", "PGSERVICE", Full),
    keyword("servicefile", "PGSERVICEFILE", Full),
    keyword("options", "PGOPTIONS", Shown),
    keyword("application_name", "PGAPPNAME", Full),
    keyword("fallback_application_name", "", Full),
    keyword("target_session_attrs", "PGTARGETSESSIONATTRS", Full),
    keyword("load_balance_hosts", "PGLOADBALANCEHOSTS", Full),
    keyword("connect_timeout", "PGCONNECT_TIMEOUT", Full),
    keyword("tcp_user_timeout", "", Full),
    keyword("keepalives", "", Full),
    keyword("keepalives_idle", "", Full),
    keyword("keepalives_interval", "", Full),
    keyword("keepalives_count", "", Full),
    keyword("channel_binding", "PGCHANNELBINDING", Full),
    keyword("sslmode", "PGSSLMODE", Full),
    keyword("requiressl", "PGREQUIRESSL", Full),
    keyword("sslnegotiation", "PGSSLNEGOTIATION", Full),
    keyword("sslrootcert", "PGSSLROOTCERT", Full),
    keyword("sslcert", "PGSSLCERT", Full),
    keyword("sslkey", "PGSSLKEY", Full),
    keyword("sslsni", "PGSSLSNI", Full),
    keyword("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Full),
    keyword("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Full),
    // It is only of use with an encrypted key, which is refused.
    keyword("sslpassword", "", Secret),
    // The driver always asks for UTF-8, which overrides one in `options` too.
    keyword("client_encoding", "PGCLIENTENCODING", Ignored),
    keyword("sslcompression", "PGSSLCOMPRESSION", Ignored),
    keyword("max_protocol_version", "PGMAXPROTOCOLVERSION", Ignored),
    keyword("krbsrvname", "PGKRBSRVNAME", Ignored),
    keyword("gsslib", "PGGSSLIB", Ignored),
    keyword("gssdelegation", "PGGSSDELEGATION", Ignored),
    keyword("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"])),
    keyword("sslcertmode", "PGSSLCERTMODE", Only(&["disable", "allow"])),
    keyword("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"])),
    keyword("replication", "", Only(&["false", "off", "no", "0"])),
    keyword("sslcrl", "PGSSLCRL", REFUSED),
    keyword("sslcrldir", "PGSSLCRLDIR", REFUSED),
    keyword("sslkeylogfile", "", REFUSED),
    keyword("requirepeer", "PGREQUIREPEER", REFUSED),
    keyword("require_auth", "PGREQUIREAUTH", REFUSED),
    keyword("scram_client_key", "", REFUSED),
    keyword("scram_server_key", "", REFUSED),
    keyword("oauth_issuer", "", REFUSED),
    keyword("oauth_client_id", "", REFUSED),
    keyword("oauth_client_secret", "", REFUSED),
    keyword("oauth_scope", "", REFUSED),
];

pub(super) fn find(name: &str) -> Option<&'static Keyword> {
    KEYWORDS.iter().find(|keyword| keyword.name == name)
}
