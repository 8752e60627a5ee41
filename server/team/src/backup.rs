//! Backups as a plain folder, which can be made while the server runs and restored to either kind of storage.

use std::collections::BTreeMap;
use std::path::Path;

use ergscope_server::http::{Failure, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::any::AnyRow;
use sqlx::{Column, Executor, Row};

use crate::catalog::{Catalog, SCHEMA_VERSION, sql};
use crate::storage::Storage;
use crate::{Location, attachments};

/// The tables of a backup, each after those that it refers to. Sign-ins and unfinished uploads are not kept.
const TABLES: [&str; 9] = [
    "projects",
    "tokens",
    "captures",
    "profiles",
    "attachments",
    "comments",
    "shares",
    "share_profiles",
    "steps",
];
const CATALOG: &str = "catalog.json";

type Record = BTreeMap<String, Value>;

#[derive(Serialize, Deserialize)]
struct Dump {
    schema_version: usize,
    tables: BTreeMap<String, Vec<Record>>,
}

impl Dump {
    fn rows(&self, table: &str) -> &[Record] {
        self.tables.get(table).map_or(&[], Vec::as_slice)
    }

    async fn copy_objects(&self, from: &Storage, to: &Storage) -> Result<()> {
        let text = |row: &Record, column: &str| {
            row.get(column).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let mut folders: Vec<_> =
            self.rows("attachments").iter().map(|row| attachments::folder(&text(row, "id"))).collect();
        for row in self.rows("captures") {
            folders.extend(serde_json::from_str::<Vec<String>>(&text(row, "folders"))?);
        }
        for folder in folders {
            let objects = from.list(&folder).await?;
            if objects.is_empty() {
                return Err(Failure::internal(format!(
                    "{folder} is missing; if its capture was just deleted, try again"
                )));
            }
            for object in objects {
                to.put_stream(&object, from.stream(&object).await?).await?;
            }
        }
        Ok(())
    }
}

fn record(row: &AnyRow) -> Result<Record> {
    let value = |at: usize| {
        row.try_get::<i64, _>(at).map(Value::from).or_else(|_| row.try_get::<String, _>(at).map(Value::from))
    };
    row.columns().iter().map(|column| Ok((column.name().to_owned(), value(column.ordinal())?))).collect()
}

/// Writes a backup into `folder`, and returns the number of captures. The catalog is written last, so a backup that
/// has a catalog is whole.
pub async fn back_up(location: &Location, folder: &Path) -> Result<usize> {
    if location.database.is_none() && !location.data.join("catalog.sqlite").exists() {
        return Err(Failure::invalid(format!("{} holds no catalog", location.data.display())));
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::invalid(format!("{} is not empty", folder.display())));
    }
    ergscope_capture::private::ensure_folder(folder)?;
    let catalog = Catalog::open(location).await?;
    let mut snapshot = catalog.begin().await?;
    if !catalog.is_sqlite {
        snapshot.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
    }
    let mut dump = Dump { schema_version: SCHEMA_VERSION, tables: BTreeMap::new() };
    for table in TABLES {
        let rows = sql!(&format!("SELECT * FROM {table}")).fetch_all(&mut *snapshot).await?;
        dump.tables.insert(table.to_owned(), rows.iter().map(record).collect::<Result<_>>()?);
    }
    snapshot.rollback().await?;
    dump.copy_objects(&Storage::open(location)?, &Storage::folder(&folder.join("objects"))?).await?;
    Storage::folder(folder)?.put(CATALOG, serde_json::to_vec(&dump)?).await?;
    Ok(dump.rows("captures").len())
}

/// Restores a backup into an empty server, whose tokens are replaced. Returns the number of captures.
pub async fn restore(folder: &Path, location: &Location) -> Result<usize> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Failure::invalid(format!("{} is not a whole backup: {CATALOG}: {cause}", folder.display()))
    };
    let dump = std::fs::read(folder.join(CATALOG)).map_err(|error| unreadable(&error))?;
    let dump: Dump = serde_json::from_slice(&dump).map_err(|error| unreadable(&error))?;
    if dump.schema_version > SCHEMA_VERSION {
        return Err(Failure::invalid("a newer Ergscope made this backup; restore it with that one"));
    }
    let catalog = Catalog::open(location).await?;
    if catalog.number(sql!("SELECT COUNT(*) FROM projects")).await? > 0 {
        return Err(Failure::invalid("this server has projects already; restore into an empty one"));
    }
    dump.copy_objects(&Storage::folder(&folder.join("objects"))?, &Storage::open(location)?).await?;
    let mut transaction = catalog.begin().await?;
    transaction.execute("DELETE FROM tokens").await?;
    for (table, row) in TABLES.iter().flat_map(|table| dump.rows(table).iter().map(move |row| (table, row))) {
        let columns: Vec<_> = row.keys().map(|name| format!("\"{}\"", name.replace('"', ""))).collect();
        let places: Vec<_> = (1..=row.len()).map(|place| format!("${place}")).collect();
        let text = format!("INSERT INTO {table} ({}) VALUES ({})", columns.join(", "), places.join(", "));
        let statement = row.values().fold(sql!(&text), |statement, value| match value.as_i64() {
            Some(number) => statement.bind(number),
            None => statement.bind(value.as_str().unwrap_or_default()),
        });
        statement.execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(dump.rows("captures").len())
}
