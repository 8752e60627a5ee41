//! Asks Linux which user holds the other end of a loopback connection.
//!
//! The messages are those of `sock_diag(7)`. `/proc/net/tcp` has the same answer, but takes milliseconds to read.

use std::fs;
use std::io::{self, Read};
use std::net::{SocketAddr, SocketAddrV4};

use socket2::{Domain, Protocol, Socket, Type};

const AF_INET: u8 = 2;
const AF_NETLINK: i32 = 16;
const IPPROTO_TCP: u8 = 6;
const NETLINK_SOCK_DIAG: i32 = 4;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const REQUEST_BYTES: u32 = 72;
/// `TCP_ESTABLISHED`, and `TCP_FIN_WAIT1` and 2 for a client that has finished sending.
const CONNECTED_STATES: [u8; 3] = [1, 4, 5];

// These are offsets into the reply, which is an `nlmsghdr` and an `inet_diag_msg`.
const TYPE_AT: usize = 4;
const STATE_AT: usize = 17;
const UID_AT: usize = 80;
const INODE_AT: usize = 84;
const REPLY_BYTES: usize = 88;

/// Whether the client is a process of the user who started this server.
///
/// OpenSSH forwards a port as the user who logged in, so a tunnel counts as that user. Root is no exception: some
/// relays run as root, and connect for any user.
pub fn is_own_client(client: SocketAddr, server: SocketAddr) -> bool {
    let Some(client) = client_uid(client, server).filter(|&uid| !may_be_several_users(uid)) else {
        return false;
    };
    let server = rustix::process::geteuid();
    let is_sudo_caller = || std::env::var("SUDO_UID").is_ok_and(|caller| caller == client.to_string());
    client == server.as_raw() || (server.is_root() && is_sudo_caller())
}

fn client_uid(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    let SocketAddr::V4(client) = client else { return None };
    let SocketAddr::V4(server) = server else { return None };
    let reply = describe_socket(client, server).ok()?;
    let number_at = |offset: usize| reply[offset..].first_chunk().copied().map(u32::from_ne_bytes);
    let is_found = reply[TYPE_AT..].starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    // A socket that its process has closed has no inode, and can read as root's. Once it is gone, the kernel
    // answers with any listener on its port.
    let is_open = CONNECTED_STATES.contains(&reply[STATE_AT]) && number_at(INODE_AT)? != 0;
    number_at(UID_AT).filter(|_| is_found && is_open)
}

/// This also finds an IPv6 socket that is connected to an IPv4 address, as Java's are.
fn describe_socket(local: SocketAddrV4, remote: SocketAddrV4) -> io::Result<[u8; REPLY_BYTES]> {
    let any_state = u32::MAX.to_ne_bytes();
    let rest_of_address = [0; 12];
    let any_interface = [0; 4];
    let any_cookie = [0xff; 8];
    let sequence_and_sender = [0; 8];
    let request: [&[u8]; _] = [
        // `nlmsghdr`
        &REQUEST_BYTES.to_ne_bytes(),
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &sequence_and_sender,
        // `inet_diag_req_v2`
        &[AF_INET, IPPROTO_TCP, 0, 0],
        &any_state,
        // `inet_diag_sockid`
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &local.ip().octets(),
        &rest_of_address,
        &remote.ip().octets(),
        &rest_of_address,
        &any_interface,
        &any_cookie,
    ];
    let mut kernel =
        Socket::new(Domain::from(AF_NETLINK), Type::DGRAM, Some(Protocol::from(NETLINK_SOCK_DIAG)))?;
    // The kernel has answered by the time that `send` returns.
    kernel.set_nonblocking(true)?;
    kernel.send(&request.concat())?;
    let mut reply = [0; REPLY_BYTES];
    kernel.read_exact(&mut reply)?;
    Ok(reply)
}

/// In a user namespace, as in a rootless container, all users from outside read as the one overflow uid.
fn may_be_several_users(uid: u32) -> bool {
    const USUAL_OVERFLOW_UID: u32 = 65534;
    let overflow_uid = fs::read_to_string("/proc/sys/kernel/overflowuid").ok();
    let overflow_uid = overflow_uid.and_then(|text| text.trim().parse().ok()).unwrap_or(USUAL_OVERFLOW_UID);
    let maps_every_user = || {
        fs::read_to_string("/proc/self/uid_map")
            .is_ok_and(|map| map.split_whitespace().eq(["0", "0", "4294967295"]))
    };
    uid == overflow_uid && !maps_every_user()
}

#[cfg(test)]
mod tests {
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_client_has_an_owner_only_while_its_socket_is_open() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server_address = listener.local_addr().unwrap();
        let client = TcpStream::connect(server_address).unwrap();
        let (_connection, client_address) = listener.accept().unwrap();
        let own_uid = Some(rustix::process::geteuid().as_raw());
        assert_eq!(client_uid(client_address, server_address), own_uid);
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(client_uid(client_address, server_address), own_uid);
        drop(client);
        assert_eq!(client_uid(client_address, server_address), None);
    }
}
