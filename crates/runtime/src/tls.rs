//! TLS settings that follow their certificate files. A rotation applies to new connections.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use exhibit_config::{InternalTls, KeyPair, Tls};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::files::{FileError, Reloaded, read_private, read_public};

/// The TLS side of a listener.
#[derive(Clone)]
pub struct ServerTls(pub(crate) Arc<Reloaded<Arc<ServerConfig>>>);

impl ServerTls {
    /// For a public listener: `None` if it speaks plain HTTP.
    pub fn public(tls: Option<&Tls>) -> Result<Option<Self>, FileError> {
        match tls {
            Some(Tls::Files(identity)) => Self::new(identity, None).map(Some),
            Some(Tls::TerminatedByProxy) | None => Ok(None),
        }
    }

    /// Admits only clients with a certificate from the internal authority.
    pub fn mutual(tls: &InternalTls) -> Result<Self, FileError> {
        Self::new(&tls.identity, Some(&tls.ca_file))
    }

    fn new(identity: &KeyPair, ca_file: Option<&Path>) -> Result<Self, FileError> {
        follow(identity, ca_file, |Material { chain, key, roots }| {
            let verifier = match roots.is_empty() {
                true => WebPkiClientVerifier::no_client_auth(),
                false => WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
                    .build()
                    .map_err(|error| rustls::Error::General(error.to_string()))?,
            };
            let mut config = ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(verifier)
                .with_single_cert(chain, key)?;
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            Ok(config)
        })
        .map(Self)
    }
}

/// The identity with which a daemon calls workers.
#[derive(Clone)]
pub struct ClientTls(pub(crate) Arc<Reloaded<Arc<ClientConfig>>>);

impl ClientTls {
    pub fn mutual(tls: &InternalTls) -> Result<Self, FileError> {
        follow(&tls.identity, Some(&tls.ca_file), |Material { chain, key, roots }| {
            let mut config = ClientConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots)
                .with_client_auth_cert(chain, key)?;
            config.alpn_protocols = vec![b"h2".to_vec()];
            Ok(config)
        })
        .map(Self)
    }
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

struct Material {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    /// Empty only when no authority is configured.
    roots: RootCertStore,
}

fn follow<T: 'static>(
    identity: &KeyPair,
    ca_file: Option<&Path>,
    configure: fn(Material) -> Result<T, rustls::Error>,
) -> Result<Arc<Reloaded<Arc<T>>>, FileError> {
    let files: Arc<(KeyPair, Option<PathBuf>)> = Arc::new((identity.clone(), ca_file.map(Path::to_owned)));
    let read = {
        let files = files.clone();
        move || {
            let authority = files.1.as_deref().map(read_public).transpose()?.unwrap_or_default();
            Ok(vec![read_public(&files.0.cert_file)?, read_private(&files.0.key_file)?, authority])
        }
    };
    let build = move |texts: &[String]| {
        let (KeyPair { cert_file, key_file }, ca_file) = &*files;
        let chain = certificates(cert_file, &texts[0])?;
        let key = PrivateKeyDer::from_pem_slice(texts[1].as_bytes())
            .map_err(|_| FileError::new(key_file, "holds no unencrypted PEM private key"))?;
        let mut roots = RootCertStore::empty();
        if let Some(ca_file) = ca_file {
            for authority in certificates(ca_file, &texts[2])? {
                roots.add(authority).map_err(|error| FileError::new(ca_file, error))?;
            }
        }
        let unusable = |error| FileError::new(key_file, format!("does not fit {}: {error}", cert_file.display()));
        configure(Material { chain, key, roots }).map(Arc::new).map_err(unusable)
    };
    let settings = Reloaded::new(read, build).keeping_last_good();
    settings.get().map(|_| Arc::new(settings))
}

/// The certificates in `pem`, of which there is at least one.
pub(crate) fn certificates(path: &Path, pem: &str) -> Result<Vec<CertificateDer<'static>>, FileError> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    found.filter(|found| !found.is_empty()).ok_or_else(|| FileError::new(path, "holds no valid PEM certificate"))
}

/// The DNS and URI names in a certificate.
pub(crate) fn names(certificate: &CertificateDer<'_>) -> Vec<String> {
    let Ok(parsed) = webpki::EndEntityCert::try_from(certificate) else { return Vec::new() };
    parsed.valid_dns_names().chain(parsed.valid_uri_names()).map(str::to_owned).collect()
}
