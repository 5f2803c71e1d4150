//! Debezium's offset in Kafka Connect: through the REST API, or in the worker's offset topic.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rdkafka::Message;
use serde_json::{Value, json};
use ureq::http::Request;
use url::Url;

use super::offset::DebeziumOffset;
use crate::config::{Config, http_agent};
use crate::fault::{Kind, Result};
use crate::sink::{Cluster, TopicReader};

/// One connector of a Connect cluster.
pub struct Connect {
    /// May hold a password.
    url: String,
    /// The same without it.
    shown: String,
    prefix: String,
}

impl Connect {
    pub fn new(address: &str, config: &Config) -> Result<Self> {
        let invalid =
            || Kind::Config.because("--connect: write Connect's address as http://host:8083");
        let mut url = Url::parse(address).map_err(|_| invalid())?;
        if !["http", "https"].contains(&url.scheme())
            || url[url::Position::BeforePath..].contains('@')
        {
            return Err(invalid());
        }
        url.set_query(None);
        let name = utf8_percent_encode(&config.name, NON_ALPHANUMERIC);
        let root = url.as_str().trim_end_matches('/');
        Ok(Self {
            url: format!("{root}/connectors/{name}"),
            shown: format!(
                "{}{}/connectors/{}",
                url.origin().ascii_serialization(),
                url.path().trim_end_matches('/'),
                config.name
            ),
            prefix: config.topic_prefix.clone(),
        })
    }

    /// A paused connector may still save an offset, and a stopped one's tasks take a while to end.
    pub async fn require_stopped(&self) -> Result<()> {
        let status = self.call("GET", "status", None).await?;
        let state = status["connector"]["state"]
            .as_str()
            .unwrap_or("in an unknown state");
        let problem = match status["tasks"]
            .as_array()
            .is_some_and(|tasks| !tasks.is_empty())
        {
            false if state == "STOPPED" => return Ok(()),
            true if state == "STOPPED" => "still stopping. Try again in a moment".to_owned(),
            _ => format!("{state}. Stop it first: curl -X PUT {}/stop", self.shown),
        };
        Err(Kind::Config.because(format_args!("Debezium's connector is {problem}")))
    }

    pub async fn offset(&self) -> Result<Option<Value>> {
        let answer = self.call("GET", "offsets", None).await?;
        let mut all = answer["offsets"].as_array().into_iter().flatten();
        Ok(all
            .find(|one| one["partition"]["server"] == self.prefix)
            .map(|one| one["offset"].clone()))
    }

    pub async fn set_offset(&self, offset: &DebeziumOffset) -> Result<()> {
        self.call("PATCH", "offsets", Some(offsets_body(&self.prefix, offset)))
            .await
            .map(drop)
    }

    pub fn resume_command(&self) -> String {
        format!("curl -X PUT {}/resume", self.shown)
    }

    async fn call(&self, method: &'static str, path: &str, body: Option<Value>) -> Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/{path}", self.url));
        let request = request.header("Content-Type", "application/json");
        let send = move || {
            let agent = http_agent(None);
            let mut response = match body {
                Some(body) => agent.run(request.body(body.to_string())?),
                None => agent.run(request.body(())?),
            }?;
            Ok::<_, ureq::Error>((
                response.status().as_u16(),
                response.body_mut().read_to_vec()?,
            ))
        };
        let failed = |problem: String| {
            Kind::Config.because(format_args!("{method} {}/{path}: {problem}", self.shown))
        };
        let sent = tokio::task::spawn_blocking(send)
            .await
            .map_err(|error| failed(error.to_string()))?;
        let (status, body) = sent.map_err(|error| failed(format!("{error}. Check --connect")))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let remedy = match status {
            200..300 if answer.is_object() => return Ok(answer),
            401 | 403 => "Give a login in --connect, as user:password@host",
            404 => {
                "Check that `name` is the connector's name there. Connect before 3.5 does not serve offsets: import with --worker instead"
            }
            _ => "Check --connect",
        };
        let message = answer["message"].as_str().unwrap_or("not Connect's answer");
        Err(failed(format!(
            "HTTP {status}, {}. {remedy}",
            message.escape_debug()
        )))
    }
}

/// What `PATCH /connectors/NAME/offsets` takes.
pub fn offsets_body(prefix: &str, offset: &DebeziumOffset) -> Value {
    json!({"offsets": [{"partition": {"server": prefix}, "offset": offset}]})
}

/// As in Connect, a connector's own offset topic comes before the worker's.
pub async fn offset_in_topics(config: &Config) -> Result<Option<Value>> {
    let own = config
        .settings
        .get("offsets.storage.topic")
        .map(|topic| Ok((config.kafka()?.clone(), topic)));
    let workers = config
        .settings
        .get("offset.storage.topic")
        .map(|topic| Ok((config.kafka()?.of_worker()?, topic)));
    let places: Vec<_> = own.into_iter().chain(workers).collect::<Result<_>>()?;
    let wanted = json!([config.name, {"server": config.topic_prefix}]);
    let mut has_topic = false;
    for (kafka, topic) in places {
        let Some(partitions) = Cluster::new(&kafka)?.partitions(topic).await? else {
            continue;
        };
        has_topic = true;
        let mut reader = TopicReader::new(&kafka, topic, partitions)?;
        let mut last = None;
        while let Some(record) = reader.next().await? {
            if payload(record.key()) == wanted {
                last = Some(payload(record.payload()));
            }
        }
        if last.is_some() {
            return Ok(last);
        }
    }
    let remedy = "Debezium's offsets were not found. Give --connect URL, or --worker FILE with an offset.storage.topic that exists";
    if has_topic {
        Ok(None)
    } else {
        Err(Kind::Config.because(remedy))
    }
}

/// Old workers wrap keys and values in a schema envelope.
fn payload(bytes: Option<&[u8]>) -> Value {
    let value: Value = serde_json::from_slice(bytes.unwrap_or_default()).unwrap_or_default();
    value.get("payload").cloned().unwrap_or(value)
}
