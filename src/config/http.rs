//! The HTTP client for services that a setting names.

use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig, TlsProvider};

use super::{ConfigError, Store};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Trusts these authorities, as PEM, or else the system's. Every status is an answer. Like Java's
/// clients it ignores proxy variables, and it follows no redirect, so a login goes to one place.
pub fn http_agent(authorities: Option<&str>) -> Agent {
    agent(authorities, None)
}

/// The same, but shows the certificate in `identity` to a server that asks for one.
pub fn http_agent_as(
    authorities: Option<&str>,
    identity: Option<&Store>,
) -> Result<Agent, ConfigError> {
    let Some(store) = identity else {
        return Ok(http_agent(authorities));
    };
    let key = PrivateKey::from_pem(store.key_pem()?.as_bytes());
    let chain = certificates(&store.certificates_pem()?);
    let client = key.map(|key| ClientCert::new_with_certs(&chain, key));
    Ok(agent(authorities, client.ok()))
}

fn certificates(pem: &str) -> Vec<Certificate<'static>> {
    let each = pem.split_inclusive("-----END CERTIFICATE-----\n");
    each.flat_map(|one| Certificate::from_pem(one.as_bytes()))
        .collect()
}

fn agent(authorities: Option<&str>, client: Option<ClientCert>) -> Agent {
    let roots = authorities.map_or(RootCerts::PlatformVerifier, |pem| certificates(pem).into());
    let tls = TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
        .client_cert(client)
        .root_certs(roots);
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(TIMEOUT))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .build()
        .new_agent()
}
