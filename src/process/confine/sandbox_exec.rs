//! Confinement on macOS, by a profile in which the last rule that matches decides.

use std::ffi::OsString;
use std::path::Path;

use super::layout::{Layout, Sight};

pub(super) const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// Names the file in which Apple's `git`, `cc` and `python3` note where the real programs are.
pub(super) const TOOL_CACHE: &str = "xcrun_db";

const BASE: &str = include_str!("../../../assets/sandbox/base.sb");
const SERVERS: &str = include_str!("../../../assets/sandbox/servers.sb");
const NETWORK: &str = include_str!("../../../assets/sandbox/network.sb");

pub(super) fn arguments(layout: &Layout) -> Vec<OsString> {
    let parts = [(BASE, true), (SERVERS, !layout.read_only), (NETWORK, layout.network)];
    let mut profile: String = parts.iter().filter(|it| it.1).map(|it| it.0).collect();
    let mut arguments = vec![PROGRAM.into()];
    // As a parameter, a path cannot be read as a part of the profile.
    let mut define = |name: &str, path: &Path| {
        let mut parameter = OsString::from(format!("{name}="));
        parameter.push(path);
        arguments.extend(["-D".into(), parameter]);
    };
    define("TEMP", &layout.temp);
    for (index, (path, sight)) in layout.places.iter().enumerate() {
        define(&format!("PLACE_{index}"), path);
        let (read, write) = match sight {
            Sight::Write => ("allow", "allow"),
            Sight::Read => ("allow", "deny"),
            _ => ("deny", "deny"),
        };
        let place = format!("(subpath (param \"PLACE_{index}\"))");
        profile += &format!("({read} file-read-data {place})\n({write} file-write* {place})\n");
        // Or a command could move the folder, and with it what is guarded in there.
        if layout.places.iter().any(|(inner, it)| !it.is_writable() && inner.starts_with(path)) {
            profile += &format!("(deny file-write-unlink (literal (param \"PLACE_{index}\")))\n");
        }
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile(layout: &Layout) -> String {
        let arguments = arguments(layout);
        let text = arguments[arguments.len() - 2].to_str().expect("a profile is text");
        text.lines().filter(|line| !line.starts_with(';')).collect()
    }

    #[test]
    fn only_the_network_lets_a_command_connect_and_a_reader_cannot_listen() {
        for (read_only, network) in [(true, false), (false, false), (false, true)] {
            let profile = profile(&Layout { read_only, network, ..Layout::default() });
            assert_eq!(profile.matches('(').count(), profile.matches(')').count());
            assert_eq!(profile.contains("(remote ip"), network);
            assert_eq!(profile.contains("(local ip"), !read_only);
        }
    }

    #[test]
    fn a_path_is_never_a_part_of_the_profile_and_a_guarded_folder_stays_in_place() {
        let places = [
            ("/odd\") (allow default", Sight::Write),
            ("/odd\") (allow default/.git", Sight::Read),
        ];
        let places = places.map(|(path, sight)| (path.into(), sight)).into();
        let profile = profile(&Layout { places, ..Layout::default() });
        assert!(!profile.contains("odd"));
        assert!(profile.contains(r#"(deny file-write-unlink (literal (param "PLACE_0")))"#));
    }
}
