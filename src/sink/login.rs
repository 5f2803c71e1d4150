//! Keeps a Kafka client's SASL credentials fresh.
//!
//! librdkafka can change a running client's password or token, but `rdkafka` wraps neither call.
//! Making a new client instead would discard its unacknowledged records.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicPtr};

use rdkafka::ClientConfig;
use rdkafka::bindings::{
    rd_kafka_error_destroy, rd_kafka_oauthbearer_set_token, rd_kafka_sasl_set_credentials,
};
use rdkafka::client::{Client as KafkaClient, ClientContext, OAuthToken};
use rdkafka::types::{RDKafka, RDKafkaRespErr};

use crate::config::{Client, ConfigError, KafkaSettings};
use crate::fault::{Kind, Result};

/// Lives in its client's context, and is used only by that client's callbacks and owner.
pub struct Login {
    settings: KafkaSettings,
    role: Client,
    /// Null until [`Login::attach`].
    client: AtomicPtr<RDKafka>,
    /// When a token that was given by hand is half spent, in milliseconds since the epoch.
    renew_at: AtomicI64,
}

impl Login {
    pub fn new(settings: &KafkaSettings, role: Client) -> Self {
        Self {
            settings: settings.clone(),
            role,
            client: AtomicPtr::default(),
            renew_at: AtomicI64::new(0),
        }
    }

    /// Gives the login in a client's context that very client.
    pub fn attach<C: ClientContext + AsRef<Self>>(client: &KafkaClient<C>) {
        C::as_ref(client.context())
            .client
            .store(client.native_ptr(), SeqCst);
    }

    pub fn token(&self) -> Result<OAuthToken, ConfigError> {
        self.settings.oauth_token(self.role)
    }

    /// Reads the password again, for the client's next connection.
    pub fn reread(&self) -> Result<ClientConfig> {
        let config = self.settings.client(self.role)?;
        let text = |name| CString::new(config.get(name)?).ok();
        let client = self.client.load(SeqCst);
        if let (Some(user), Some(password), false) = (
            text("sasl.username"),
            text("sasl.password"),
            client.is_null(),
        ) {
            // SAFETY: the client owns this context and is destroyed before it, and no caller runs
            // after that. The call copies both strings, and returns null or an error that we own.
            unsafe {
                rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(
                    client,
                    user.as_ptr(),
                    password.as_ptr(),
                ))
            };
        }
        Ok(config)
    }

    /// For an admin client, whose callbacks `rdkafka` never serves. It may block.
    pub fn renew(&self) -> Result<()> {
        let now = jiff::Timestamp::now().as_millisecond();
        let client = self.client.load(SeqCst);
        if now < self.renew_at.load(SeqCst) || client.is_null() {
            return Ok(());
        }
        match self.reread()?.get("sasl.mechanism") {
            Some("OAUTHBEARER") => {}
            Some(_) => return Ok(()),
            None => {
                self.renew_at.store(i64::MAX, SeqCst);
                return Ok(());
            }
        }
        // The endpoint has served the producer, so its failure now is most likely an outage.
        let given = self
            .token()
            .map_err(|error| Kind::KafkaUnreachable.because(error))?;
        let unusable = || {
            Kind::Config.because(
                "sasl.oauthbearer.token.endpoint.url: its token is malformed or has expired",
            )
        };
        let [token, principal] = [given.token, given.principal_name]
            .map(|text| CString::new(text).map_err(|_| unusable()));
        let (token, principal, mut problem) = (token?, principal?, [0; 256]);
        // SAFETY: as above. No extensions are passed, and `problem` has the length that is given.
        let outcome = unsafe {
            rd_kafka_oauthbearer_set_token(
                client,
                token.as_ptr(),
                given.lifetime_ms,
                principal.as_ptr(),
                std::ptr::null_mut(),
                0,
                problem.as_mut_ptr(),
                problem.len(),
            )
        };
        if outcome != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
            return Err(unusable());
        }
        self.renew_at.store(now.midpoint(given.lifetime_ms), SeqCst);
        Ok(())
    }
}
