//! How to reach the schema registry of an Avro converter, and what to ask of it.

use std::sync::atomic::AtomicUsize;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use ureq::Agent;
use url::Url;

use super::http::http_agent_as;
use super::settings::split_list;
use super::{ConfigError, Settings, Store};

const URL: &str = "schema.registry.url";
const USER_INFO: &str = "basic.auth.user.info";

pub struct RegistrySettings {
    /// `key.converter.` or `value.converter.`
    prefix: String,
    settings: Settings,
    pub agent: Agent,
    pub id_source: IdSource,
    pub normalizes: bool,
    /// The number of the endpoint that answered last, which is tried first.
    pub preferred: AtomicUsize,
}

/// Where a schema's id comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdSource {
    Registration,
    /// The subject's version that equals the schema.
    LookUp,
    LatestVersion,
}

pub struct Endpoint {
    /// Has no login in it, so messages may show it.
    pub url: Url,
    /// The value of the `Authorization` header.
    pub authorization: Option<String>,
}

impl RegistrySettings {
    /// The converter's options that are read here.
    pub const OPTIONS: &[&str] = &[
        URL,
        USER_INFO,
        "auto.register.schemas",
        "basic.auth.credentials.source",
        "normalize.schemas",
        "schema.registry.basic.auth.user.info",
        "schema.registry.ssl.key.password",
        "schema.registry.ssl.keystore.certificate.chain",
        "schema.registry.ssl.keystore.key",
        "schema.registry.ssl.keystore.location",
        "schema.registry.ssl.keystore.password",
        "schema.registry.ssl.keystore.type",
        "schema.registry.ssl.truststore.certificates",
        "schema.registry.ssl.truststore.location",
        "schema.registry.ssl.truststore.password",
        "schema.registry.ssl.truststore.type",
        "use.latest.version",
    ];

    /// `side` is `key` or `value`.
    pub fn new(settings: &Settings, side: &str) -> Result<Self, ConfigError> {
        let prefix = format!("{side}.converter.");
        let flag = |name: &str| settings.flag(&format!("{prefix}{name}"));
        let registry = Self {
            agent: agent(settings, &format!("{prefix}schema.registry.ssl."))?,
            id_source: match (flag("auto.register.schemas"), flag("use.latest.version")) {
                (true, _) => IdSource::Registration,
                (false, false) => IdSource::LookUp,
                (false, true) => IdSource::LatestVersion,
            },
            normalizes: flag("normalize.schemas"),
            preferred: AtomicUsize::new(0),
            settings: settings.clone(),
            prefix,
        };
        registry.endpoints()?;
        Ok(registry)
    }

    /// The whole name of one of the converter's options.
    pub fn setting(&self, option: &str) -> String {
        format!("{}{option}", self.prefix)
    }

    /// At least one, with the secrets as of now.
    pub fn endpoints(&self) -> Result<Vec<Endpoint>, ConfigError> {
        let secret = |option: &str| {
            let value = self.settings.secret(&self.setting(option))?;
            Ok::<_, ConfigError>(value.filter(|value| !value.trim().is_empty()))
        };
        let error = |option, problem: &str| ConfigError::new(self.setting(option), problem);
        let user_info = secret("schema.registry.basic.auth.user.info")?.or(secret(USER_INFO)?);
        let source = self.setting("basic.auth.credentials.source");
        let needs_user_info = self.settings.get(&source) == Some("USER_INFO");
        if needs_user_info && user_info.is_none() {
            return Err(error(USER_INFO, "is required; write `user:password`"));
        }
        let endpoint = |text: &str| {
            let mut url = Url::parse(text)
                .ok()
                .filter(|url| ["http", "https"].contains(&url.scheme()))
                .ok_or_else(|| error(URL, "write each address as `http[s]://host:port`"))?;
            let login = match take_login(&mut url).filter(|_| !needs_user_info) {
                Some(login) => Some(login),
                None => user_info.as_ref().map(|login| login.trim().into()),
            };
            let authorization = login.map(|it| format!("Basic {}", BASE64_STANDARD.encode(it)));
            Ok(Endpoint { url, authorization })
        };
        let urls = secret(URL)?.unwrap_or_default();
        let endpoints: Vec<_> = split_list(&urls).map(endpoint).collect::<Result<_, _>>()?;
        match endpoints.is_empty() {
            true => Err(error(URL, "is required; give the registry's address")),
            false => Ok(endpoints),
        }
    }
}

fn take_login(url: &mut Url) -> Option<Vec<u8>> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_password(None).and(url.set_username("")).ok()?;
    (login != ":").then(|| percent_decode_str(&login).collect())
}

fn agent(settings: &Settings, prefix: &str) -> Result<Agent, ConfigError> {
    let name = |rest: &str| format!("{prefix}{rest}");
    let get = |rest: &str| settings.get(&name(rest)).filter(|it| !it.is_empty());
    let key_password = get("key.password");
    // A store is a file, or PEM in the settings themselves.
    let store = |kind: &str, inline: &[&str]| {
        let password = get(&format!("{kind}.password"));
        let location = format!("{kind}.location");
        let pem: String = inline.iter().filter_map(|part| get(part)).collect();
        match (
            get(&location),
            inline.iter().find(|part| get(part).is_some()),
        ) {
            (Some(path), _) => {
                Store::read(&name(&location), path, password, key_password).map(Some)
            }
            (None, Some(part)) => {
                Store::parse(&name(part), pem.as_bytes(), None, key_password).map(Some)
            }
            (None, None) => Ok(None),
        }
    };
    let trusted = store("truststore", &["truststore.certificates"])?;
    let authorities = trusted.map(|it| it.certificates_pem()).transpose()?;
    let identity = store("keystore", &["keystore.key", "keystore.certificate.chain"])?;
    http_agent_as(authorities.as_deref(), identity.as_ref())
}
