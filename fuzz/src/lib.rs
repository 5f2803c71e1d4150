//! The modules under test, included by path so that no C library of the product is built.

#[path = "../../src/catalog/mod.rs"]
pub mod catalog;
#[path = "../../src/cell/mod.rs"]
pub mod cell;

#[path = "../../src/mysql"]
pub mod mysql {
    pub mod charset;
    pub mod rows;
}

/// A server of each kind whose rules differ.
pub fn dialect(choice: u8) -> catalog::Dialect {
    let servers = [
        (false, 80402),
        (true, 101100),
        (false, 50720),
        (false, 90600),
    ];
    let (mariadb, version) = servers[usize::from(choice % 4)];
    catalog::Dialect {
        mariadb,
        version,
        lower_case_names: choice & 4 != 0,
    }
}
