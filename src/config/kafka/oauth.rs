//! Tokens for SASL OAUTHBEARER: from an endpoint by the client credentials grant, or from a file.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rdkafka::client::OAuthToken;
use serde_json::Value;
use url::Url;

use super::options::Options;
use crate::config::stores::Store;
use crate::config::{ConfigError, document, http_agent};

/// For a token that does not say when it ends.
const ASSUMED_LIFE_SECONDS: i64 = 300;

pub struct TokenSource {
    setting: String,
    endpoint: Url,
    client_id: String,
    client_secret: String,
    scope: Option<String>,
    /// PEM; the system's if `None`.
    authorities: Option<String>,
}

impl TokenSource {
    /// `login` holds the options of `sasl.jaas.config`.
    pub fn new(
        options: &mut Options,
        mut login: BTreeMap<String, String>,
        endpoint_setting: &str,
    ) -> Result<Self, ConfigError> {
        let error = |problem: &str| ConfigError::new(endpoint_setting, problem);
        if login.keys().any(|option| option.starts_with("extension_")) {
            return Err(error(
                "SASL extensions cannot be sent; use PLAIN or SCRAM with this broker",
            ));
        }
        // Kafka's own names, librdkafka's, then those of Kafka's and Strimzi's login modules.
        let mut find = |settings: &[&str], in_login: &[&str]| {
            let mut take = |name: &&str| options.take(&format!("sasl.oauthbearer.{name}"));
            let given = settings
                .iter()
                .find_map(&mut take)
                .map(|given| given.text().to_owned());
            given.or_else(|| in_login.iter().find_map(|name| login.remove(*name)))
        };
        let endpoint = find(&["token.endpoint.url"], &["oauth.token.endpoint.uri"])
            .and_then(|text| Url::parse(&text).ok())
            .filter(|url| ["http", "https", "file"].contains(&url.scheme()))
            .ok_or_else(|| error("OAUTHBEARER needs an https, http or file URL here"))?;
        let id = find(
            &["client.credentials.client.id", "client.id"],
            &["clientId", "oauth.client.id"],
        );
        let secret = find(
            &["client.credentials.client.secret", "client.secret"],
            &["clientSecret", "oauth.client.secret"],
        );
        if endpoint.scheme() != "file" && (id.is_none() || secret.is_none()) {
            return Err(error(
                "needs `clientId` and `clientSecret` in `sasl.jaas.config`",
            ));
        }
        let scope = find(&["scope"], &["scope", "oauth.scope"]);
        let mut trust = |part: &str| {
            let name = format!("ssl.truststore.{part}");
            find(&[], &[&name, &format!("oauth.{name}")])
        };
        let (location, password) = (trust("location"), trust("password"));
        let read = |path: String| {
            Store::read("sasl.jaas.config", &path, password.as_deref(), None)?.certificates_pem()
        };
        Ok(Self {
            setting: endpoint_setting.to_owned(),
            endpoint,
            client_id: id.unwrap_or_default(),
            client_secret: secret.unwrap_or_default(),
            scope,
            authorities: location.map(read).transpose()?,
        })
    }

    /// Blocks.
    pub fn fetch(&self) -> Result<OAuthToken, ConfigError> {
        let (token, life) = match self.endpoint.scheme() {
            "file" => {
                let path = self.endpoint.to_file_path().unwrap_or_default();
                (document::read_text(&path)?.trim().to_owned(), None)
            }
            _ => self
                .request()
                .map_err(|why| ConfigError::new(&self.setting, why))?,
        };
        let claims = token
            .split('.')
            .nth(1)
            .and_then(|part| URL_SAFE_NO_PAD.decode(part).ok());
        let claims: Value = serde_json::from_slice(&claims.unwrap_or_default()).unwrap_or_default();
        let now = jiff::Timestamp::now().as_second();
        let end = claims["exp"].as_i64();
        let end = end.unwrap_or(now.saturating_add(life.unwrap_or(ASSUMED_LIFE_SECONDS)));
        Ok(OAuthToken {
            principal_name: claims["sub"].as_str().unwrap_or("rowtide").to_owned(),
            lifetime_ms: end.saturating_mul(1000),
            token,
        })
    }

    /// The token and its life in seconds.
    fn request(&self) -> Result<(String, Option<i64>), String> {
        let login = STANDARD.encode(format!("{}:{}", self.client_id, self.client_secret));
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let failed = |why| format!("gave no token ({why}); check the URL, client id and secret");
        let mut response = http_agent(self.authorities.as_deref())
            .post(self.endpoint.as_str())
            .header("Authorization", format!("Basic {login}"))
            .send_form(
                [("grant_type", "client_credentials")]
                    .into_iter()
                    .chain(scope),
            )
            .map_err(|why| failed(why.to_string()))?;
        if !response.status().is_success() {
            return Err(failed(format!("HTTP {}", response.status())));
        }
        let answer = response
            .body_mut()
            .read_to_vec()
            .map_err(|why| failed(why.to_string()))?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let token = answer["access_token"].as_str();
        let token = token.ok_or("answered without an `access_token`; check the URL")?;
        Ok((token.to_owned(), answer["expires_in"].as_i64()))
    }
}
