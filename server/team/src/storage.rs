//! The object store: a folder or an S3 bucket.

use std::path::Path as FilePath;
use std::sync::Arc;

use bytes::Bytes;
use ergscope_api::team::Entry;
use ergscope_capture::{Manifest, Packer};
use ergscope_server::http::{Failure, Result, blocking};
use futures_util::{Stream, StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::io::AsyncWriteExt;

use crate::Location;

/// How much of an object one request reads.
const RANGE_BYTES: u64 = 8 << 20;

pub struct Storage {
    store: Arc<dyn ObjectStore>,
    /// The store's folder, unless it is S3. A killed write leaves a file there that the store does not list.
    root: Option<std::path::PathBuf>,
}

pub fn create_private(folder: &FilePath) -> Result<()> {
    ergscope_capture::private::create_folder(folder)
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

/// Returns the object name of a capture's part. `file` is `TABLE/NAME`, as in the capture.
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
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        // Whoever names an http:// endpoint has chosen plain HTTP, which the client refuses unless it is told.
        let endpoints = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
        let endpoint = endpoints.iter().find_map(|key| builder.get_config_value(key));
        let store =
            builder.with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://"))).build()?;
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

    /// Stores what may be larger than memory. S3 bills the parts of an unfinished upload, so a failure aborts it.
    pub async fn put_stream(&self, object: &str, stream: impl Stream<Item = Result<Bytes>>) -> Result<()> {
        let mut writer = BufWriter::new(Arc::clone(&self.store), Path::from(object));
        let mut stream = std::pin::pin!(stream);
        let written: Result<()> = async {
            while let Some(bytes) = stream.try_next().await? {
                writer.put(bytes).await?;
            }
            Ok(())
        }
        .await;
        match written {
            // If this last step fails, the writer aborts the upload by itself.
            Ok(()) => Ok(writer.shutdown().await?),
            Err(failure) => {
                if let Err(error) = writer.abort().await {
                    tracing::warn!(%error, "an unfinished upload to the object store could not be aborted");
                }
                Err(failure)
            }
        }
    }

    pub async fn get(&self, object: &str) -> Result<Bytes> {
        Ok(self.store.get(&Path::from(object)).await?.bytes().await?)
    }

    /// Reads an object with a request for each range. One request for all of it would last as long as the reader
    /// takes, and the S3 client gives a request up after three minutes.
    pub async fn stream(&self, object: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let store = Arc::clone(&self.store);
        let path = Path::from(object);
        let size = store.head(&path).await?.size;
        let starts = futures_util::stream::iter((0..size).step_by(RANGE_BYTES as usize));
        Ok(starts.then(move |start| {
            let store = Arc::clone(&store);
            let path = path.clone();
            async move { Ok(store.get_range(&path, start..size.min(start + RANGE_BYTES)).await?) }
        }))
    }

    /// Writes a capture as one file, from its stored parts.
    pub async fn pack(&self, entry: &Entry, file: &FilePath) -> Result<()> {
        let partition = partition(&entry.project, &entry.id);
        let manifest = self.get(&format!("{}/manifest.json", manifest_folder(&partition))).await?;
        let mut packer = Packer::new(std::fs::File::create(file)?);
        for part in Manifest::read(&manifest, file)?.parts().map(|(_, part)| part.to_owned()) {
            let bytes = self.get(&part_object(&part, &partition)).await?;
            packer = blocking(move || packer.add(&part, &bytes).map(|()| packer)).await?;
        }
        blocking(move || packer.finish(&manifest)).await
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_object_is_read_in_ranges() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let storage = Storage::folder(folder.path())?;
        let object: Vec<u8> = (0..RANGE_BYTES + 3).map(|offset| (offset % 251) as u8).collect();
        storage.put("large", object.clone()).await?;
        let ranges: Vec<Bytes> = storage.stream("large").await?.try_collect().await?;
        assert_eq!(ranges.iter().map(|range| range.len() as u64).collect::<Vec<_>>(), [RANGE_BYTES, 3]);
        assert!(ranges.concat() == object);
        Ok(())
    }
}
