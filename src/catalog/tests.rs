//! What needs no server. `tests/it/ddl` compares the model with real ones.

use super::*;

const MYSQL: Dialect = Dialect {
    mariadb: false,
    version: 80402,
    lower_case_names: false,
};

fn parse(sql: &str) -> Statement {
    let session = Session {
        dialect: MYSQL,
        database: Some("d"),
        sql_mode: 0,
        server_charset: "latin1",
        explicit_defaults_for_timestamp: true,
    };
    Statement::parse(sql, &session)
}

fn apply(catalog: &mut Catalog, sql: &str) -> Vec<Effect> {
    match parse(sql) {
        Statement::Ddl(ddl) => catalog.apply(&ddl),
        other => panic!("{sql} is {other:?}"),
    }
}

fn catalog(statements: &[&str]) -> Catalog {
    let mut catalog = Catalog::default();
    catalog.insert_database("d", "utf8mb4");
    for sql in statements {
        apply(&mut catalog, sql);
    }
    catalog
}

fn name(table: &str) -> TableName {
    TableName::new("d", table)
}

#[test]
fn the_stored_form_is_stable() {
    let catalog = catalog(&["CREATE TABLE t (id INT /*!50100 PRIMARY KEY */, -- c
        `a``b` VARCHAR(9) DEFAULT 'x\\'' COMMENT \"*/\", FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE)"]);
    let table = catalog.table(&name("t")).unwrap();
    let stored = concat!(
        r#"{"name":{"database":"d","table":"t"},"columns":["#,
        r#"{"name":"id","kind":{"integer":{"bytes":4}},"declared":{"name":"INT"}},"#,
        r#"{"name":"a`b","kind":{"var_char":{"length":9}},"charset":"utf8mb4","nullable":true,"#,
        r#""default":{"literal":{"text":"x'"}},"comment":"*/","declared":{"name":"VARCHAR","length":9}}],"#,
        r#""indexes":[{"name":"PRIMARY","unique":true,"parts":[{"column":"id"}]}],"#,
        r#""foreign_keys":[{"name":"t_ibfk_1","parent":{"database":"d","table":"p"},"cascades":true}],"#,
        r#""charset":"utf8mb4"}"#,
    );
    assert_eq!(serde_json::to_string(table).unwrap(), stored);
    assert_eq!(serde_json::from_str::<Table>(stored).unwrap(), **table);
}
