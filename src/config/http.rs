//! The HTTP client for services that a setting names.

use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig, TlsProvider};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Trusts these authorities, as PEM, or else the system's. Every status is an answer. Like Java's
/// clients it ignores proxy variables, and it follows no redirect, so a login goes to one place.
pub fn http_agent(authorities: Option<&str>) -> Agent {
    let roots = authorities.map_or(RootCerts::PlatformVerifier, |pem| {
        let each = pem.split_inclusive("-----END CERTIFICATE-----\n");
        RootCerts::from(each.flat_map(|one| Certificate::from_pem(one.as_bytes())))
    });
    let tls = TlsConfig::builder()
        .provider(TlsProvider::NativeTls)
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
