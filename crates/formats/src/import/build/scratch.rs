//! A temporary SQLite database, in which a format can sort and join more rows than memory should hold.

use rusqlite::{Connection, Params};

use crate::{Error, Result};

/// Makes a database with these tables. It is never committed, and is deleted when the connection closes.
pub fn create(tables: &str) -> Result<Connection> {
    let connection = Connection::open("").map_err(failed)?;
    connection.execute_batch(&format!("PRAGMA journal_mode = OFF; BEGIN; {tables}")).map_err(failed)?;
    Ok(connection)
}

/// Runs a statement that returns no rows.
pub fn execute(connection: &Connection, sql: &str, values: impl Params) -> Result<()> {
    connection.prepare_cached(sql).map_err(failed)?.execute(values).map_err(failed)?;
    Ok(())
}

/// The database holds only our own rows, so any error is one of the temporary file.
pub fn failed(error: rusqlite::Error) -> Error {
    Error::Scratch(std::io::Error::other(error))
}
