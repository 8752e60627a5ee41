//! The object store: a folder or an S3 bucket.

use std::path::Path as FilePath;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::io::AsyncWriteExt;

use super::Location;
use crate::failure::{Failure, Result};

pub struct Storage {
    store: Arc<dyn ObjectStore>,
    /// Set for a folder, in which a killed write leaves a file that the store does not list.
    root: Option<std::path::PathBuf>,
}

pub fn create_private(folder: &FilePath) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(folder)
        .map_err(|error| Failure::internal(format!("{}: {error}", folder.display())))
}

/// The partition of one capture, in the form that Spark, Trino and DuckDB read as columns.
pub fn partition(project: &str, capture: &str) -> String {
    format!("project={project}/capture={capture}")
}

pub fn table_folder(table: &str, partition: &str) -> String {
    format!("tables/{table}/{partition}")
}

pub fn manifest_folder(partition: &str) -> String {
    format!("manifests/{partition}")
}

/// `file` is `TABLE/NAME`, as in the capture.
pub fn part_object(file: &str, partition: &str) -> String {
    let (table, name) = file.split_once('/').unwrap_or_default();
    format!("{}/{name}", table_folder(table, partition))
}

impl Storage {
    pub fn open(location: &Location) -> Result<Self> {
        let Some(url) = &location.objects else { return Self::folder(&location.data.join("objects")) };
        let path = url
            .strip_prefix("s3://")
            .ok_or_else(|| Failure::invalid("the object store must be an s3:// URL"))?;
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let store = AmazonS3Builder::from_env().with_bucket_name(bucket).build()?;
        Ok(Self { store: Arc::new(PrefixStore::new(store, prefix)), root: None })
    }

    pub fn folder(root: &FilePath) -> Result<Self> {
        create_private(root)?;
        Ok(Self {
            store: Arc::new(LocalFileSystem::new_with_prefix(root)?.with_fsync(true)),
            root: Some(root.to_owned()),
        })
    }

    pub async fn put(&self, object: &str, bytes: impl Into<Bytes>) -> Result<()> {
        self.store.put(&Path::from(object), bytes.into().into()).await?;
        Ok(())
    }

    /// Stores what may be larger than memory.
    pub async fn put_stream(&self, object: &str, stream: impl Stream<Item = Result<Bytes>>) -> Result<()> {
        let mut writer = BufWriter::new(Arc::clone(&self.store), Path::from(object));
        let mut stream = std::pin::pin!(stream);
        while let Some(bytes) = stream.try_next().await? {
            writer.put(bytes).await?;
        }
        Ok(writer.shutdown().await?)
    }

    pub async fn get(&self, object: &str) -> Result<Bytes> {
        Ok(self.store.get(&Path::from(object)).await?.bytes().await?)
    }

    pub async fn stream(&self, object: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        Ok(self.store.get(&Path::from(object)).await?.into_stream().map_err(Failure::from))
    }

    pub async fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self
            .store
            .list(Some(&Path::from(folder)))
            .map_ok(|object| object.location.to_string())
            .try_collect()
            .await?)
    }

    pub async fn delete_folder(&self, folder: &str) -> Result<()> {
        if let Some(root) = &self.root {
            return match tokio::fs::remove_dir_all(root.join(folder)).await {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            };
        }
        let objects = self.store.list(Some(&Path::from(folder))).map_ok(|object| object.location).boxed();
        self.store.delete_stream(objects).try_collect::<Vec<_>>().await?;
        Ok(())
    }
}
