//! The configs in `connectors/`, and settings that only a server can show at work.

mod once {
    use lab::{Connector, MySql, Rowtide};

    #[test]
    fn the_guardrail_warns_or_stops() {
        let database = crate::shop::small(MySql::shared());
        database.run("CREATE TABLE more (id INT PRIMARY KEY)");
        let connector = Connector::new(&database)
            .with("guardrail.collections.max", 1)
            .with("binlog.net.write.timeout", 600);
        connector
            .catch_up()
            .warning(&["guardrail.collections.max", "2 tables"]);
        let connector = connector.with("guardrail.collections.limit.action", "fail");
        connector
            .try_catch_up()
            .failure(&["guardrail.collections.max"]);
        connector.with("guardrail.collections.max", 2).catch_up();
    }

    /// Each one runs as it stands. The environment only points it at this test's server.
    #[test]
    fn every_example_publishes_the_shop() {
        let mysql = MySql::shared();
        mysql.run(
            "CREATE DATABASE shop; USE shop;
             CREATE TABLE products (id INT PRIMARY KEY);
             CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(99), phone TEXT, card_number TEXT);
             CREATE TABLE orders (id INT PRIMARY KEY, order_no CHAR(9) NOT NULL UNIQUE, created_at DATETIME);
             INSERT INTO customers VALUES (1, 'a@example.com', '555', '4111');
             INSERT INTO orders VALUES (1, 'A-1', '2026-02-03')",
        );
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/connectors")).unwrap();
        let files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        assert!(!files.is_empty());
        for file in files {
            let outcome = Rowtide::new(["run", "--stdout", "--until-caught-up"])
                .args([&file])
                .env("SHOP_PASSWORD", "cdc")
                .env("SHOP_SALT", "salt")
                .env("KAFKA_PASSWORD", "unused")
                .env(
                    "ROWTIDE_DATABASE_HOSTNAME",
                    &format!("127.0.0.1:{}", mysql.port()),
                )
                .env("ROWTIDE_DATABASE_SSL_MODE", "preferred")
                .finish()
                .success();
            assert!(outcome.output.contains("A-1"), "{file:?}");
            assert!(!outcome.log.contains("WARN"), "{file:?}: {}", outcome.log);
        }
    }
}
