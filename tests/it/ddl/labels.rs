//! Labels that SHOW CREATE TABLE garbles, from outside.

use lab::{Connector, MySql, Server};

const TABLE: &str = "SET NAMES utf8mb4; CREATE TABLE t (id INT PRIMARY KEY,
    e ENUM('a😀', 'b😁', 'c?', 'plain'), s SET('x', '😀', 'b?'), b ENUM('😀', 'é') CHARSET binary)";

#[test]
fn a_garbled_label_is_never_published() {
    let database = MySql::shared().create_database("labels");
    let insert =
        |rows: &str| database.run(&format!("SET NAMES utf8mb4; INSERT INTO t VALUES {rows}"));
    database.run(TABLE);
    insert("(1, 'a😀', 'x,😀', '😀')");
    let connector = Connector::new(&database);
    connector.catch_up();
    insert("(2, 'a😀', '😀', '😀'), (3, 'plain', '', 'é')");
    connector.catch_up();

    // No row holds this label by the time that the connector looks.
    insert("(4, 'b😁', 'x', NULL)");
    database.run("DELETE FROM t WHERE id = 4");
    if database.mysql.server() == Server::MySql57 {
        connector.try_catch_up().failure(&["column e", "label"]);
    } else {
        connector.catch_up();
    }
    insert("(5, 'b😁', 'x,😀,b?', NULL), (6, 'c?', 'b?', NULL)");
    connector.catch_up();
    connector.assert_converged();
    let after = connector
        .records("t")
        .into_iter()
        .filter(|it| it.value.is_some());
    let fourth = after
        .map(|it| it.payload()["after"].clone())
        .find(|row| row["id"] == 4);
    assert_eq!(fourth.unwrap()["e"], "b😁");
}

#[test]
fn labels_that_a_statement_leaves_open_are_asked_for() {
    let database = MySql::shared().create_database("labels");
    let connector = Connector::new(&database);
    connector.catch_up();
    database.run(
        "SET NAMES utf8mb4; CREATE TABLE t (id INT PRIMARY KEY, a ENUM(x'b0a1') CHARSET gbk,
           b ENUM('é', 'ü') CHARSET cp850, c ENUM('日') CHARSET latin1);
         INSERT INTO t VALUES (1, 1, 2, 1)",
    );
    connector.catch_up();
    connector.assert_exact();
}
