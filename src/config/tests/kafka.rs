//! Java's client settings, as librdkafka gets them.

use super::*;

fn kafka(lines: &str) -> KafkaSettings {
    with(&format!("bootstrap.servers=b:1\n{lines}"))
        .unwrap()
        .kafka
        .unwrap()
}

#[test]
fn settings_that_could_lose_or_move_records_are_refused() {
    for option in [
        "acks=1",
        "request.required.acks=0",
        "enable.idempotence=false",
        "enable.gapless.guarantee=false",
        "max.in.flight.requests.per.connection=6",
        "partitioner=random",
        "partitioner.class=org.apache.kafka.clients.producer.RoundRobinPartitioner",
        "partitioner.ignore.keys=true",
        "transactional.id=t",
        "plugin.library.paths=x",
        "linger.ms=soon",
        "compression.type=brotli",
    ] {
        for prefix in ["producer.", "producer.override."] {
            let line = format!("{prefix}{option}");
            assert_refused(with(&line), &[line.split('=').next().unwrap()]);
        }
    }
}

#[test]
fn producer_settings_are_layered_and_renamed() {
    let worker = "bootstrap.servers=PLAINTEXT://w:1, w:2\nproducer.acks=1\nproducer.linger.ms=1\n\
                  producer.buffer.memory=2048\nconsumer.max.poll.records=1";
    let text = format!(
        "{REQUIRED}producer.override.acks=ALL\nproducer.override.queue.buffering.max.ms=50\n\
         producer.override.max.request.size=2147483647\nproducer.override.retries=0\n\
         producer.override.lingr.ms=1\nschema.history.internal.kafka.bootstrap.servers=h:1"
    );
    let config = file_with("properties", text, Some(worker), &[]).unwrap();
    assert_eq!(config.warnings.len(), 1);
    assert_warns(&config, &["producer.override.lingr.ms"]);
    let kafka = config.kafka.unwrap();
    let expected = [
        ("bootstrap.servers", "w:1,w:2"),
        ("linger.ms", "50"),
        ("message.max.bytes", "1000000000"),
    ];
    assert_eq!(kafka.producer().unwrap().config_map(), expected.into());
    assert_eq!(kafka.consumer().unwrap().config_map(), [expected[0]].into());
}

#[test]
fn one_login_serves_every_client() {
    let kafka = kafka(
        r#"security.protocol=SASL_SSL
        sasl.mechanism=PLAIN
        ssl.endpoint.identification.algorithm=
        sasl.jaas.config=a.PlainLoginModule required username=worker password='w';
        producer.override.sasl.mechanism=scram-sha-512
        producer.override.sasl.jaas.config=a.ScramLoginModule required \
            username = "me" password="hunter2 \\"x=y\\";";"#,
    );
    for client in [Client::Producer, Client::Consumer, Client::Admin] {
        let config = kafka.client(client).unwrap();
        let get = |name| config.get(name).unwrap();
        assert_eq!(
            [get("sasl.mechanism"), get("sasl.username")],
            ["SCRAM-SHA-512", "me"]
        );
        assert_eq!(get("sasl.password"), "hunter2 \"x=y\";");
        assert_eq!(get("ssl.endpoint.identification.algorithm"), "none");
    }
    let worker = kafka.of_worker().unwrap().consumer().unwrap();
    assert_eq!(worker.get("sasl.username"), Some("worker"));
}

#[test]
fn bad_security_settings_are_named_without_their_text() {
    for (lines, words) in [
        ("", "sasl.mechanism: use PLAIN"),
        ("sasl.mechanism=GSSAPI", "sasl.mechanism: use PLAIN"),
        (
            "sasl.mechanism=PLAIN",
            "sasl.jaas.config: PLAIN needs `username",
        ),
        (
            "sasl.jaas.config=M required password=\"hunter2;",
            "sasl.jaas.config: is not valid",
        ),
        ("sasl.mechanism=OAUTHBEARER", "token.endpoint.url"),
        (
            "ssl.truststore.certificates=hunter2",
            "holds no certificate",
        ),
    ] {
        assert_refused(
            with(&format!("security.protocol=SASL_SSL\n{lines}")),
            &[words],
        );
    }
    assert_refused(with("bootstrap.servers=u:hunter2@b:1"), &["host:port"]);
}

#[test]
fn a_topic_takes_its_first_group_over_the_default() {
    assert_eq!(
        kafka("topic.creation.enable=true").topic_creation("t"),
        None
    );
    let kafka = kafka(
        "topic.creation.default.partitions=3\ntopic.creation.default.replication.factor=2\n\
         topic.creation.default.retention.ms=1\ntopic.creation.groups=big\n\
         topic.creation.big.include=p.a.*, x\ntopic.creation.big.exclude=p.a.small\n\
         topic.creation.big.partitions=9\ntopic.creation.big.cleanup.policy=compact",
    );
    let big = TopicSpec {
        partitions: 9,
        replication_factor: 2,
        settings: owned([("cleanup.policy", "compact"), ("retention.ms", "1")]),
    };
    assert_eq!(kafka.topic_creation("p.a.t"), Some(big));
    for other in ["p.a.small", "P.a.t", "xx"] {
        assert_eq!(kafka.topic_creation(other).unwrap().partitions, 3);
    }
    assert_refused(
        with("topic.creation.default.partitions=0"),
        &["default.partitions"],
    );
}
