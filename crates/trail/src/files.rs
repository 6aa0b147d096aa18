use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// A file that appears whole and on disk, or not at all, and never replaces another.
pub(crate) struct NewFile<'a> {
    path: &'a Path,
    folder: &'a Path,
    pub(crate) file: NamedTempFile,
}

impl<'a> NewFile<'a> {
    pub(crate) fn start(path: &'a Path, mode: u32) -> io::Result<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        Ok(Self {
            path,
            folder,
            file: tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?,
        })
    }

    pub(crate) fn finish(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist_noclobber(self.path)?;
        File::open(self.folder)?.sync_all()
    }
}

/// Writes a file unless it exists, and says whether it did.
pub(crate) fn create_whole(path: &Path, content: &[u8], mode: u32) -> io::Result<bool> {
    let mut new = NewFile::start(path, mode)?;
    new.file.write_all(content)?;
    match new.finish() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true),
    }
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop this task too.
        Err(_) => std::future::pending().await,
    }
}
