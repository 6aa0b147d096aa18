//! Finding the real programs and data that `make test-services` needs. A missing one fails the test.
//!
//! Start a server with [`Process::listening`](crate::Process::listening).

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use crate::repository_root;

/// A port that was free a moment ago, for programs that cannot take port 0.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Where `scripts/install-services` puts what does not come from Debian.
pub fn install_dir() -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cache/exhibit/services");
    std::env::var_os("EXHIBIT_SERVICES").map_or_else(default, PathBuf::from)
}

/// A program from `tests/packages/` or `tests/package.json`, such as `prometheus`, `python` or `helm`. It runs in `tests/`.
pub fn program(name: &str) -> Command {
    let tests = repository_root().join("tests");
    let folders = [install_dir().join("python/bin"), install_dir().join("conda/bin"), tests.join("node_modules/.bin")];
    let installed =
        folders.into_iter().chain(["/usr/sbin".into()]).map(|folder| folder.join(name)).find(|path| path.is_file());
    let mut command = Command::new(installed.unwrap_or_else(|| name.into()));
    command.current_dir(tests).env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// A file or folder of the outside data sets: in `$EXHIBIT_DATA`, or in `../shared/data` beside the checkout.
pub fn data(path: &str) -> PathBuf {
    let root = std::env::var_os("EXHIBIT_DATA").map_or_else(|| repository_root().join("../shared/data"), PathBuf::from);
    let path = root.join(path);
    assert!(path.exists(), "{} is missing; set EXHIBIT_DATA to the folder of data sets", path.display());
    path
}
