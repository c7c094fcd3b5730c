use std::{
    path::PathBuf,
    process::{Command, Output, Stdio},
};
use tempfile::TempDir;

/// A folder of its own to run commands in.
pub struct Folder(TempDir);

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Writes a file whose time of change is always the same.
    pub fn write_long_ago(&self, name: &str, content: &str) {
        self.write(name, content);
        let file = std::fs::File::options().write(true).open(self.path(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000))
            .unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn rename(&self, from: &str, to: &str) {
        std::fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// Does what `gzip` does.
    pub fn compress(&self, name: &str) {
        let file = std::fs::File::create(self.path(&format!("{name}.gz"))).unwrap();
        let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
        std::io::Write::write_all(&mut encoder, self.read(name).as_bytes()).unwrap();
        encoder.finish().and_then(|_| std::fs::remove_file(self.path(name))).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_millpond"));
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("RUST_BACKTRACE", "0").stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Keeps a command from the `PG*` variables and the home folder of whoever runs the tests.
    pub fn isolate(&self, command: &mut Command) {
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"PG")) {
            command.env_remove(name);
        }
        command.env("HOME", self.0.path()).env("PGSYSCONFDIR", self.path("etc"));
        // A target that is misread must not reach a server at the default address.
        command.env("PGHOST", self.path("nowhere")).current_dir(self.0.path());
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Run {
    /// Asserts that the command succeeded, and gives its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts that the command failed, with a message that has all of `parts`.
    #[track_caller]
    pub fn fails_with(self, parts: &[&str]) -> Self {
        assert!(
            self.code.is_some_and(|code| code != 0 && code != 101),
            "{}{}",
            self.stdout,
            self.stderr
        );
        parts.iter().for_each(|part| {
            assert!(self.stderr.contains(part), "{part:?} is not in {}", self.stderr)
        });
        self
    }
}
