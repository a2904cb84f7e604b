//! A temporary home and a git project, in which the real binary runs with a cleared environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use toml::{Table, Value};

use super::{Dialect, Mock, Run, Running};

pub const BINARY: &str = env!("CARGO_BIN_EXE_outrider");

pub struct Site {
    /// Holds the three folders below, and whatever must lie outside them.
    pub root: PathBuf,
    pub home: PathBuf,
    /// `OUTRIDER_HOME`.
    pub data: PathBuf,
    /// A repository on `main`, whose one commit holds `README.md`.
    pub project: PathBuf,
    /// The whole environment of everything that runs here.
    pub env: BTreeMap<String, String>,
    _folder: TempDir,
}

impl Site {
    /// With the model `mock/m` in the mock's dialect. The providers `mock-chat`, `mock-responses`
    /// and `mock-anthropic` lead to the same mock.
    pub fn new(mock: &Mock) -> Self {
        let site = Self::bare();
        let others = Dialect::ALL.map(|dialect| (format!("mock-{}", dialect.name()), dialect));
        let mut config = "model = 'mock/m'\n".to_owned();
        for (name, dialect) in others.into_iter().chain([("mock".to_owned(), mock.dialect)]) {
            let (api, url) = (dialect.name(), mock.base_url(dialect));
            config += &format!("[providers.{name}]\napi = '{api}'\nbase_url = '{url}'\n");
        }
        site.config(&config);
        site
    }

    /// With nothing configured.
    pub fn bare() -> Self {
        let folder = tempfile::Builder::new().prefix("site").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, data, project] = ["home", "data", "project"].map(|name| root.join(name));
        let path = std::env::var("PATH").unwrap();
        let env = [
            ("PATH", path.as_str()),
            ("HOME", home.to_str().unwrap()),
            ("OUTRIDER_HOME", data.to_str().unwrap()),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm-256color"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let site = Self { root, home, data, project, env, _folder: folder };
        fs::create_dir(&site.data).unwrap();
        site.write(
            site.home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.invalid\n",
        );
        site.write("README.md", "# Project\n").git(&["init", "-q", "-b", "main", "--template="]);
        site.commit();
        site
    }

    /// Lays these settings over the user's `config.toml`.
    pub fn config(&self, toml: &str) -> &Self {
        let path = self.data.join("config.toml");
        let mut table: Table = fs::read_to_string(&path).unwrap_or_default().parse().unwrap();
        merge(&mut table, toml.parse().unwrap());
        self.write(path, table.to_string())
    }

    /// Writes a file and its folders. A relative path is in the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    /// Runs git in the project, and returns what it printed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.program("git").args(args).output().unwrap();
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Commits everything in the project.
    pub fn commit(&self) -> &Self {
        self.git(&["add", "-A"]);
        self.git(&["-c", "maintenance.auto=false", "commit", "-qm", "Add files"]);
        self
    }

    /// Any program, in the project and with this site's environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.project);
        command
    }

    /// `outrider ARGS`, to its end.
    #[track_caller]
    pub fn outrider(&self, args: &[&str]) -> Run {
        Running::start(self.program(BINARY).args(args), "").finish()
    }

    /// `outrider run --json ARGS`, to its end.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Run {
        self.start(args).finish()
    }

    /// `outrider run --json ARGS`, left running.
    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.program(BINARY).args(["run", "--json"]).args(args), "")
    }

    /// The ids of the binary's processes that work in this site. Only Linux tells.
    pub fn processes(&self) -> Vec<i32> {
        if cfg!(not(target_os = "linux")) {
            return self.processes_by_lsof();
        }
        let binary = Path::new(BINARY).canonicalize().unwrap();
        let is_ours = |folder: &Path| {
            let arguments = || fs::read_to_string(folder.join("cmdline")).unwrap_or_default();
            fs::read_link(folder.join("exe")).is_ok_and(|exe| exe == binary)
                && (fs::read_link(folder.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.root))
                    || arguments().contains(self.root.to_str().unwrap()))
        };
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let ours = entries.filter(|entry| is_ours(&entry.path()));
        ours.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Where there is no `/proc`: those of Outrider's that have a file or folder of this site open.
    fn processes_by_lsof(&self) -> Vec<i32> {
        let mut lsof = std::process::Command::new("lsof");
        let listed = lsof.args(["-Fpn", "-c", "outrider"]).output().expect("lsof").stdout;
        let listed = format!("\n{}", String::from_utf8_lossy(&listed));
        let ours = listed.split("\np").filter(|it| it.contains(self.root.to_str().unwrap()));
        ours.map(|it| it.lines().next().unwrap().parse().unwrap()).collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // TERM first, so that the commands of an engine are ended too.
        for signal in [libc::SIGTERM, libc::SIGKILL] {
            self.processes().into_iter().for_each(|pid| super::signal(pid, signal));
            let start = std::time::Instant::now();
            super::poll(|| {
                (self.processes().is_empty() || start.elapsed().as_secs() >= 3).then_some(())
            });
        }
    }
}

fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => merge(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}
