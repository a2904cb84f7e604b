//! The TCP addresses at which a command's tree listens. Only Linux tells, in `/proc`.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::process::tree;

/// A socket's state in the kernel's tables.
const LISTENING: &str = "0A";
/// For one command.
const MOST: usize = 64;

/// Where to connect, in the order of the ports. It blocks.
pub fn listeners(reaper: u32, is_private: bool) -> Vec<SocketAddr> {
    let (mut sockets, mut holder) = (BTreeSet::new(), None);
    for pid in tree::members(reaper) {
        let open = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        for file in open.filter_map(|entry| entry.path().read_link().ok()) {
            if let Some(inode) = file.to_str().and_then(|name| name.strip_prefix("socket:[")) {
                sockets.insert(inode.trim_end_matches(']').to_owned());
                // The first may be bubblewrap's, but all are in the one network.
                holder = holder.or(Some(pid.to_string()));
            }
        }
    }
    // By our own tables, so that a container's port is not taken for the machine's.
    let Some(holder) = holder.map(|pid| if is_private { pid } else { "self".into() }) else {
        return Vec::new();
    };
    let table = |name| fs::read_to_string(format!("/proc/{holder}/net/{name}")).unwrap_or_default();
    let tables = table("tcp") + &table("tcp6");
    let mut found: Vec<_> = tables.lines().filter_map(|row| listener(row, &sockets)).collect();
    found.sort_by_key(|address| (address.port(), address.ip()));
    found.truncate(MOST);
    found
}

/// Reads `N: ADDRESS:PORT REMOTE STATE …`, whose tenth field is the socket's inode.
fn listener(row: &str, sockets: &BTreeSet<String>) -> Option<SocketAddr> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    if *fields.get(3)? != LISTENING || !sockets.contains(*fields.get(9)?) {
        return None;
    }
    let (address, port) = fields[1].split_once(':')?;
    let word = |at: usize| u32::from_str_radix(address.get(at..at + 8)?, 16).ok();
    let words: Option<Vec<u32>> = (0..address.len()).step_by(8).map(word).collect();
    let bytes: Vec<u8> = words?.into_iter().flat_map(u32::to_ne_bytes).collect();
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok([0, 0, 0, 0]) => Ipv4Addr::LOCALHOST.into(),
        Ok(bytes) => IpAddr::from(bytes),
        Err(bytes) => match <[u8; 16]>::try_from(bytes).ok()? {
            bytes if bytes == [0; 16] => Ipv6Addr::LOCALHOST.into(),
            bytes => IpAddr::from(bytes).to_canonical(),
        },
    };
    Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_listening_sockets_count() {
        let read = |address: &str, state: &str, inode: &str| {
            let row =
                format!(" 0: {address}:0BB8 00000000:0000 {state} 0:0 00:0 0 1000 0 {inode} 1");
            listener(&row, &["77".to_owned()].into()).map(|found| found.to_string())
        };
        for (address, expected) in [
            ("0100007F", "127.0.0.1:3000"),
            ("00000000", "127.0.0.1:3000"),
            ("00000000000000000000000001000000", "[::1]:3000"),
            ("00000000000000000000000000000000", "[::1]:3000"),
            ("0000000000000000FFFF00000100007F", "127.0.0.1:3000"),
        ] {
            assert_eq!(read(address, "0A", "77").as_deref(), Some(expected));
        }
        assert_eq!([read("0100007F", "01", "77"), read("0100007F", "0A", "78")], [None, None]);
        assert_eq!(read("0100007", "0A", "77"), None);
    }
}
