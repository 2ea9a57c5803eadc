//! PgBouncer in transaction mode, in front of a server.

use std::{
    fs,
    net::TcpStream,
    path::Path,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use super::{Postgres, search_path, unprivileged};
use crate::{Port, skip};

/// A pooler that hands each transaction to the next of three server connections. It is killed on drop.
#[derive(Debug)]
pub struct Pooler {
    process: Child,
    port: Port,
}

impl Pooler {
    /// Starts it, and waits until it takes connections. `None` means [`skip`].
    pub fn start(server: &Postgres) -> Option<Self> {
        let folders = search_path().into_iter().chain([Path::new("/usr/sbin").to_owned()]);
        let Some(program) = folders.map(|folder| folder.join("pgbouncer")).find(|program| program.exists()) else {
            skip("PgBouncer is missing; install it, such as with `apt install pgbouncer`");
            return None;
        };
        let (port, settings) = (Port::reserve().expect("a free port"), server.data.join("pooler.ini"));
        let text = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=baton\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n\
             server_round_robin = 1\n",
            server.port.address().port(),
            port.address().port(),
        );
        fs::write(&settings, text).expect("the pooler's settings");
        let mut process = unprivileged(&program).arg(settings).stderr(Stdio::null()).spawn().expect("PgBouncer");
        while TcpStream::connect(port.address()).is_err() {
            assert_eq!(process.try_wait().expect("the pooler's state"), None, "PgBouncer has ended");
            thread::sleep(Duration::from_millis(20));
        }
        Some(Self { process, port })
    }

    /// The URL of the server's first database, through the pooler.
    pub fn url(&self) -> String {
        format!("postgres://baton@{}/postgres", self.port.address())
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
