//! libpq's `ssl*` settings: whether to use TLS, whom to trust, and which certificate to show.

use super::{
    settings::{Settings, in_home},
    verifier::{Trust, Verifier},
};
use anyhow::{Context, Result, bail, ensure};
use rustls::{
    ClientConfig, InconsistentKeys,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use std::{fs, path::Path, sync::Arc};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    pub fn of(settings: &Settings) -> Result<Self> {
        let modes = [
            ("disable", Self::Disable),
            ("allow", Self::Allow),
            ("prefer", Self::Prefer),
            ("require", Self::Require),
            ("verify-ca", Self::VerifyCa),
            ("verify-full", Self::VerifyFull),
        ];
        let is_required = settings.get("requiressl").is_some_and(|it| it.starts_with('1'));
        Ok(match settings.choice("sslmode", &modes)? {
            Some(Self::Disable) => Self::Disable,
            _ if settings.get("sslrootcert") == Some("system") => Self::VerifyFull,
            Some(mode) => mode,
            // libpq would go on in plain text if the certificate failed.
            None if settings.get("sslrootcert").is_some() => Self::VerifyFull,
            None if is_required => Self::Require,
            None => Self::Prefer,
        })
    }

    /// How to connect over TCP, and how to try again if the server will not have that.
    pub fn tries(self) -> (SslMode, Option<SslMode>) {
        match self {
            Self::Disable => (SslMode::Disable, None),
            Self::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            Self::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Self::Require | Self::VerifyCa | Self::VerifyFull => (SslMode::Require, None),
        }
    }
}

pub(super) fn negotiation(settings: &Settings) -> Result<SslNegotiation> {
    let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    let way = settings.choice("sslnegotiation", &ways)?.unwrap_or(SslNegotiation::Postgres);
    ensure!(
        way == SslNegotiation::Postgres || Mode::of(settings)? >= Mode::Require,
        "a direct {} needs an sslmode of require or above",
        settings.origin("sslnegotiation")
    );
    Ok(way)
}

pub(super) fn connector(settings: &Settings) -> Result<MakeRustlsConnect> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let allowed = settings.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2)
        ..=settings.choice("ssl_max_protocol_version", &minors)?.unwrap_or(3);
    let versions = [(2, &TLS12), (3, &TLS13)].into_iter().filter(|it| allowed.contains(&it.0));
    let verifier = Verifier::new(trust(settings)?, provider.signature_verification_algorithms)?;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&Vec::from_iter(versions.map(|(_, version)| version)))
        .context("ssl_max_protocol_version leaves neither TLS 1.2 nor TLS 1.3")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity(settings, &provider)? {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = settings.get("sslsni") != Some("0");
    if negotiation(settings)? == SslNegotiation::Direct {
        config.alpn_protocols = vec![b"postgresql".to_vec()];
    }
    Ok(MakeRustlsConnect::new(config))
}

fn trust(settings: &Settings) -> Result<Trust> {
    let (mode, named) = (Mode::of(settings)?, settings.get("sslrootcert"));
    // libpq goes on unverified without a file that was named, so a slip of the pen would go unseen.
    let file = (settings.file("sslrootcert", ".postgresql/root.crt"))
        .filter(|file| named.map_or_else(|| file.exists(), |name| name != "system"));
    let Some(file) = file else {
        return Ok(if mode >= Mode::VerifyCa { Trust::System } else { Trust::Anyone });
    };
    ensure!(
        !in_home(".postgresql/root.crl").is_some_and(|list| list.exists()),
        "~/.postgresql/root.crl is not supported, and it is not safe to ignore"
    );
    let roots = certificates(&file).with_context(|| {
        format!("cannot read the root certificate ({})", settings.origin("sslrootcert"))
    })?;
    Ok(Trust::Own { roots, checks_name: mode == Mode::VerifyFull })
}

fn identity(settings: &Settings, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let file = (settings.file("sslcert", ".postgresql/postgresql.crt"))
        .filter(|file| file.exists() && settings.get("sslcertmode") != Some("disable"));
    let Some(file) = file else { return Ok(None) };
    let chain = certificates(&file).with_context(|| {
        format!("cannot read the client certificate ({})", settings.origin("sslcert"))
    })?;
    let pair_with_key = || {
        let file = settings.file("sslkey", ".postgresql/postgresql.key").unwrap_or_default();
        let key = provider.key_provider.load_private_key(private_key(&file)?)?;
        let pair = CertifiedKey::new(chain, key);
        // rustls cannot compare the keys of a version 1 certificate, which the server accepts.
        let mismatch = Err(InconsistentKeys::KeyMismatch.into());
        ensure!(pair.keys_match() != mismatch, "it is another certificate's");
        Ok(Some(pair))
    };
    pair_with_key().with_context(|| {
        format!("cannot use the client certificate's key ({})", settings.origin("sslkey"))
    })
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = fs::read(file)?;
    let certificates = CertificateDer::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>().ok();
    certificates.filter(|it| !it.is_empty()).context("expected certificates in PEM")
}

fn private_key(file: &Path) -> Result<PrivateKeyDer<'static>> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let metadata = fs::metadata(file)?;
        // Root may share a key with a group.
        let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        ensure!(metadata.mode() & forbidden == 0, "others have access to it: give it mode 0600");
    }
    let bytes = fs::read(file)?;
    if memchr::memmem::find(&bytes, b"ENCRYPTED").is_some() {
        bail!("an encrypted key is not supported, even with sslpassword");
    }
    let key = PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| bytes.try_into().ok());
    key.context("expected a private key in PEM or DER")
}
