# Plain rows in compacted topics, each named after its table.
name: shop-rows
topic.prefix: shop
bootstrap.servers: localhost:9092

database.hostname: localhost
database.user: cdc
database.password: ${env:SHOP_PASSWORD}
table.include.list: [shop.customers, shop.orders]

include.schema.changes: false
decimal.handling.mode: string
time.precision.mode: isostring
key.converter.schemas.enable: false
value.converter.schemas.enable: false

transforms: [unwrap, route]
transforms.unwrap.type: io.debezium.transforms.ExtractNewRecordState
transforms.route.type: org.apache.kafka.connect.transforms.RegexRouter
transforms.route.regex: shop\.shop\.(.*)
transforms.route.replacement: $1

topic.creation.default.partitions: 6
topic.creation.default.replication.factor: -1
topic.creation.default.cleanup.policy: compact
