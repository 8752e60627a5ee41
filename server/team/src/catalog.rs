//! The catalog: SQLite or PostgreSQL, behind the same SQL.

use std::borrow::Cow;

use ergscope_server::http::{Failure, Result};
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyPoolOptions, AnyRow};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{Any, AnyPool, Connection, Executor, Row, Transaction};

use crate::Location;

/// A change to the catalog is a new file here. One that has been released never changes.
const MIGRATIONS: [(&str, &str); 2] = [
    ("first", include_str!("../migrations/0001_first.sql")),
    ("copies and frozen shares", include_str!("../migrations/0002_copies_and_frozen_shares.sql")),
];
pub const SCHEMA_VERSION: usize = MIGRATIONS.len();

pub type Sql<'a> = sqlx::query::Query<'a, Any, AnyArguments<'a>>;

/// A statement with its values bound to `$1`, `$2` and so on.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => { sqlx::query::<sqlx::Any>($text)$(.bind($value))* };
}

pub(crate) use sql;

pub struct Catalog {
    pub pool: AnyPool,
    pub is_sqlite: bool,
}

impl Catalog {
    pub async fn open(location: &Location) -> Result<Self> {
        sqlx::any::install_default_drivers();
        crate::storage::create_private(&location.data)?;
        let is_sqlite = location.database.is_none();
        let url = match &location.database {
            Some(url) if url.starts_with("postgres") => url.clone(),
            Some(_) => return Err(Failure::invalid("the database must be a postgres:// URL")),
            None => {
                let file =
                    reqwest::Url::from_file_path(std::path::absolute(location.data.join("catalog.sqlite"))?);
                format!(
                    "sqlite://{}?mode=rwc",
                    file.map_err(|()| Failure::invalid("the data folder has no usable path"))?.path()
                )
            }
        };
        let options = AnyPoolOptions::new().max_connections(8).after_connect(move |connection, _| {
            Box::pin(async move {
                if is_sqlite {
                    connection.execute("PRAGMA busy_timeout = 20000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL").await?;
                }
                Ok(())
            })
        });
        // On a full disk SQLite ends a transaction by itself, and sqlx 0.8 then loses count. Later writes on
        // that connection could seem to succeed and never be committed, so it is closed.
        let options = options.after_release(|connection, _| {
            Box::pin(async move { connection.ping().await.map(|()| !connection.is_in_transaction()) })
        });
        let pool = options
            .connect(&url)
            .await
            .map_err(|error| Failure::internal(format!("cannot open the catalog: {error}")))?;
        let migration = |(version, (name, sql)): (i64, (&'static str, &'static str))| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into(), false)
        };
        let migrator = Migrator {
            migrations: Cow::Owned((1..).zip(MIGRATIONS).map(migration).collect()),
            ..Migrator::DEFAULT
        };
        migrator.run(&pool).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => {
                Failure::internal("a newer Ergscope has changed this catalog; run that one")
            }
            error => Failure::internal(format!("cannot upgrade the catalog: {error}")),
        })?;
        Ok(Self { pool, is_sqlite })
    }

    /// Starts a transaction. Its first statement must write: SQLite fails a transaction that reads first, if another
    /// one writes meanwhile.
    pub async fn begin(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.pool.begin().await?)
    }

    /// Runs a statement, and returns whether any row changed.
    pub async fn change(&self, sql: Sql<'_>) -> Result<bool> {
        Ok(sql.execute(&self.pool).await?.rows_affected() > 0)
    }

    pub async fn rows(&self, sql: Sql<'_>) -> Result<Vec<AnyRow>> {
        Ok(sql.fetch_all(&self.pool).await?)
    }

    pub async fn texts(&self, sql: Sql<'_>) -> Result<Vec<String>> {
        self.rows(sql).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    pub async fn number(&self, sql: Sql<'_>) -> Result<i64> {
        Ok(sql.fetch_one(&self.pool).await?.try_get(0)?)
    }

    /// The first column of each row, read as JSON.
    pub async fn all<T: DeserializeOwned>(&self, sql: Sql<'_>) -> Result<Vec<T>> {
        self.rows(sql).await?.iter().map(|row| parsed(row, 0)).collect()
    }

    pub async fn one<T: DeserializeOwned>(&self, sql: Sql<'_>) -> Result<Option<T>> {
        Ok(self.all(sql).await?.pop())
    }
}

pub fn parsed<T: DeserializeOwned>(row: &AnyRow, column: usize) -> Result<T> {
    Ok(serde_json::from_str(&row.try_get::<String, _>(column)?)?)
}

pub fn json(value: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn random<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Failure::internal)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

pub fn new_id() -> Result<String> {
    random::<10>()
}

/// Returns a new secret, and the hash that the catalog keeps of it. The secret is so random that a fast hash protects it.
pub fn new_secret() -> Result<(String, String)> {
    let secret = random::<24>()?;
    Ok((secret.clone(), lookup(&secret)))
}

pub fn lookup(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}
