//! Each `database.ssl.mode`, with each kind of store.

mod once {
    use lab::{Certificates, Connector, Database, MySql, Server};

    use crate::shop;

    fn connector<'a>(database: &Database<'a>, mode: &str) -> Connector<'a> {
        Connector::new(database)
            .with("database.ssl.mode", mode)
            .with("errors.max.retries", 0)
    }

    fn trusting<'a>(connector: Connector<'a>, store: &str) -> Connector<'a> {
        connector
            .with("database.ssl.truststore", store)
            .with("database.ssl.truststore.password", Certificates::PASSWORD)
    }

    #[track_caller]
    fn assert_works(connector: &Connector) {
        connector.catch_up();
        connector.assert_exact();
    }

    #[test]
    fn each_mode_checks_what_it_promises() {
        let (certificates, strangers) = (Certificates::generate(), Certificates::generate());
        let mysql = MySql::builder()
            .server(Server::MySql84)
            .tls(&certificates)
            .start();
        let database = shop::small(&mysql);
        assert_works(&connector(&database, "disabled"));

        // From here on the server turns plain connections away, so a success proves TLS.
        mysql.run("ALTER USER cdc REQUIRE SSL");
        connector(&database, "disabled").try_catch_up().failure(&[]);
        assert_works(&connector(&database, "preferred"));
        assert_works(&connector(&database, "required"));
        for store in [
            certificates.path("ca.pem"),
            certificates.trust_store("JKS"),
            certificates.trust_store("PKCS12"),
        ] {
            assert_works(&trusting(connector(&database, "verify_ca"), &store));
        }
        trusting(connector(&database, "verify_ca"), &strangers.path("ca.pem"))
            .try_catch_up()
            .failure(&["database.ssl"]);
        connector(&database, "verify_ca")
            .try_catch_up()
            .failure(&["database.ssl"]);

        // The certificate has the name, and not the address.
        let strict = trusting(
            connector(&database, "verify_identity"),
            &certificates.path("ca.pem"),
        );
        strict.try_catch_up().failure(&["database.ssl"]);
        assert_works(&strict.with("database.hostname", "localhost"));

        mysql.run("ALTER USER cdc REQUIRE X509");
        connector(&database, "required").try_catch_up().failure(&[]);
        let pem = certificates.path("both.pem");
        let parts = ["client.pem", "client.key"]
            .map(|file| std::fs::read(certificates.path(file)).unwrap());
        std::fs::write(&pem, parts.concat()).unwrap();
        for store in [
            pem,
            certificates.key_store("JKS"),
            certificates.key_store("PKCS12"),
        ] {
            let connector = connector(&database, "required").with("database.ssl.keystore", store);
            assert_works(&connector.with("database.ssl.keystore.password", Certificates::PASSWORD));
        }
    }

    #[test]
    fn only_preferred_falls_back_on_a_server_without_tls() {
        let mysql = MySql::builder()
            .server(Server::MySql84)
            .flag("--tls-version=")
            .start();
        let database = shop::small(&mysql);
        assert_works(&connector(&database, "preferred"));
        connector(&database, "required")
            .try_catch_up()
            .failure(&["database.ssl.mode"]);
    }
}
