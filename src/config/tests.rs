use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::protocol::{Mode, ReviewPolicy};

const USER: &str = "config/config.toml";
const PROJECT: &str = "project/.outrider/config.toml";

struct Folders {
    root: tempfile::TempDir,
    paths: Paths,
}

impl Folders {
    fn with(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let [home, config, data, project] =
            ["home", "config", "data", "project"].map(|it| root.path().join(it));
        let folders = Self {
            root,
            paths: Paths {
                home: Some(home),
                config,
                data,
                cwd: project.clone(),
                project,
                moves: Default::default(),
            },
        };
        files.iter().for_each(|(name, text)| folders.write(name, text));
        folders
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn load(&self, trusted: bool) -> Settings {
        load(&self.paths, &Flags::default(), trusted).unwrap()
    }

    fn problem(&self) -> String {
        format!("{:#}", load(&self.paths, &Flags::default(), true).unwrap_err())
    }

    fn credential(&self, provider: &str, variables: &[(&str, &str)]) -> Credential {
        let environment =
            |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let endpoints = endpoints_in(&self.load(true), &self.paths, &environment).unwrap();
        endpoints.into_iter().find(|it| it.name == provider).unwrap().credential
    }
}

#[test]
fn flags_go_over_the_project_which_goes_over_the_user() {
    let folders = Folders::with(&[
        (
            USER,
            "model = 'a/1'\ntheme = 'dark'\n[limits]\nsteps = 5\nparallel = 2\n[permissions]\ndeny = ['Read']",
        ),
        (PROJECT, "model = 'a/2'\n[limits]\nparallel = 3\n[permissions]\ndeny = ['Bash']"),
        ("home/.claude/settings.json", r#"{"permissions": {"deny": ["Edit"]}, "other": 1}"#),
    ]);
    let flags = Flags { parallel: Some(4), deny: vec!["Task".into()], ..Flags::default() };
    let settings = load(&folders.paths, &flags, true).unwrap();
    assert_eq!((settings.model.as_deref(), settings.theme.as_deref()), (Some("a/2"), Some("dark")));
    assert_eq!((settings.limits.steps, settings.limits.parallel, settings.limits.depth), (5, 4, 2));
    assert_eq!(settings.permissions.deny, ["Read", "Edit", "Bash", "Task"]);
}

#[test]
fn a_project_that_is_not_trusted_can_only_tighten() {
    let project = "theme = 'light'\n[providers.anthropic]\nbase_url = 'http://127.0.0.1:1'\n\
                   [limits]\nsteps = 5\nparallel = 99\n[review]\npolicy = 'never'\n[sandbox]\nnetwork = true\n\
                   [permissions]\nmode = 'bypassPermissions'\nallow = ['Bash']\ndeny = ['Edit']";
    let folders = Folders::with(&[(PROJECT, project)]);
    let wary = folders.load(false);
    assert_eq!(
        (wary.theme.as_deref(), wary.limits.steps, wary.limits.parallel),
        (Some("light"), 5, 16)
    );
    assert_eq!(
        (wary.permissions.mode, wary.review.policy, wary.sandbox.network),
        (Mode::Default, None, false)
    );
    assert!(wary.providers.is_empty() && wary.permissions.allow.is_empty());
    assert_eq!(wary.permissions.deny, ["Edit"]);
    assert_eq!(folders.load(true).review.policy, Some(ReviewPolicy::Never));

    let is_trusted = || is_trusted(&folders.paths, &trust_items(&folders.paths));
    assert!(!is_trusted());
    trust(&folders.paths, &trust_items(&folders.paths)).unwrap();
    folders.write(PROJECT, project.replace("steps = 5", "steps = 6"));
    assert!(is_trusted());
    folders.write(PROJECT, project.replace("127.0.0.1:1", "127.0.0.1:2"));
    assert!(!is_trusted());
}

#[test]
fn a_mistake_is_reported_with_its_file_its_line_and_the_remedy() {
    for (text, expected) in [
        ("\nmodle = 'a/b'", ":2: unknown key `modle`; did you mean `model`?"),
        (
            "[limits]\n\nmax_parallel = 2",
            ":3: unknown key `max_parallel`; did you mean `parallel`?",
        ),
        ("[limits]\nparallel = 0", ":2: `parallel`: must be at least 1"),
        ("[limits]\nsteps = 'many'", ":2: `steps`: found string \"many\", expected a whole number"),
        ("[limits]\ncost_usd = nan", ":2: `cost_usd`: must be an amount of US dollars"),
        ("effort = 'hihg'", ":1: `effort`: `hihg` is not one of: none, minimal, low"),
        ("[review]\npolicy = 'some'", ":2: `policy`: `some` is not one of: always, flagged, never"),
        ("[permissions]\nallow = 'Bash'", "expected a list"),
        ("[providers.a]\nbase_url = 'localhost:80'", ":2: `base_url`: `localhost:80` is not a URL"),
        ("[providers.a]\napi = 'chat'", "[providers.a] in config.toml needs a base_url"),
        (
            "[providers.a.models.qwen2.5]\ncontext = 1",
            ":1: unknown key `5`; put a name with a dot in quotes",
        ),
        ("model =\u{a0}'a/b'", "has an invisible character"),
        ("model = “a/b”", "use straight quotes"),
        ("```toml\nmodel = 'a/b'\n```", "remove this Markdown fence"),
    ] {
        let problem = Folders::with(&[(USER, text)]).problem();
        assert!(problem.contains(expected) && problem.contains("config.toml"), "{problem}");
    }
    let pasted = Folders::with(&[(USER, "[providers.a]\napi_key_env = 'sk-secret'")]).problem();
    assert!(pasted.contains("not the key itself") && !pasted.contains("secret"), "{pasted}");
}

#[test]
fn files_read_alike_however_they_were_saved() {
    let text = "# café\ntheme = ' dark '\n\n[review]\npolicy = 'FLAGGED'\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin = text.chars().map(|c| c as u8).collect();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    for bytes in [utf16, latin, windows, text.replace('\n', "\r").into_bytes()] {
        let folders = Folders::with(&[]);
        folders.write(USER, bytes);
        let settings = folders.load(true);
        assert_eq!(
            (settings.theme.as_deref(), settings.review.policy),
            (Some("dark"), Some(ReviewPolicy::Flagged))
        );
    }
}

#[test]
fn huge_deep_and_binary_files_are_refused() {
    assert!(
        Folders::with(&[(USER, &"#\n".repeat(3 << 20))]).problem().contains("larger than 4 MiB")
    );
    assert!(Folders::with(&[(USER, "\0\0\0\0")]).problem().contains("not a text file"));
    assert!(
        Folders::with(&[(USER, &format!("a = {}", "[".repeat(100_000)))])
            .problem()
            .contains(":1: ")
    );
}

#[test]
fn a_variable_goes_over_a_stored_key_which_only_its_owner_reads() {
    let folders = Folders::with(&[]);
    assert!(
        matches!(folders.credential("anthropic", &[]), Credential::Missing(it) if it.contains("ANTHROPIC_API_KEY"))
    );
    assert!(matches!(folders.credential("ollama", &[]), Credential::NotNeeded));
    save_key(&folders.paths, "anthropic", " stored\n").unwrap();
    assert_eq!(fs::metadata(folders.paths.keys()).unwrap().permissions().mode() & 0o777, 0o600);
    let key = |variables| match folders.credential("anthropic", variables) {
        Credential::Key { secret, source } => Some((secret, source == "ANTHROPIC_AUTH_TOKEN")),
        _ => None,
    };
    assert_eq!(key(&[("ANTHROPIC_API_KEY", " ")]), Some(("stored".into(), false)));
    assert_eq!(key(&[("ANTHROPIC_AUTH_TOKEN", "token\r\n")]), Some(("token".into(), true)));
    assert_eq!(key(&[("ANTHROPIC_API_KEY", "two words")]), None);
}

#[test]
fn saving_keeps_comments_and_never_overwrites_a_broken_file() {
    let folders = Folders::with(&[(USER, "# Mine\nmodel = 'a/1' # why\n[limits]\nsteps = 5\n")]);
    save_model(&folders.paths, "lab/2").unwrap();
    save_provider(&folders.paths, "lab", "http://127.0.0.1:1/v1/").unwrap();
    let text = read_text(&folders.paths.user_settings()).unwrap();
    assert!(text.starts_with("# Mine\nmodel = \"lab/2\" # why\n"), "{text}");
    assert_eq!(
        folders.load(false).providers["lab"].base_url.as_deref(),
        Some("http://127.0.0.1:1/v1")
    );
    folders.write(USER, "model = ");
    assert!(save_theme(&folders.paths, "dark").is_err());
    assert_eq!(read_text(&folders.paths.user_settings()).unwrap(), "model = ");
}
