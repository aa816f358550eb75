//! What the examples find when they run: a server, its variables, and a folder with certificates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use znode_harness::{Authority, Process, Scratch, Server, version};

/// The variables that name the server's client port, TLS port, AdminServer and data folder.
pub const ADDRESSES: [&str; 4] = ["ZK_SERVER", "ZK_SECURE_SERVER", "ZK_ADMIN_URL", "ZK_DATA"];
/// That of the SASL user `app`, in `ZK_PASSWORD`.
const PASSWORD: &str = "app-secret";

pub struct Stage {
    server: Server,
    folder: Scratch,
}

impl Stage {
    pub fn start() -> Result<Stage> {
        ensure!(version().at_least(3, 7), "the examples need ZooKeeper 3.7, not {}", version());
        let (authority, folder) = (Authority::new("examples"), Scratch::create());
        let app = authority.issue("app", "IP:127.0.0.1");
        for (name, file) in
            [("ca.pem", authority.certificate()), ("app.pem", app.certificate), ("app.key", app.key)]
        {
            fs::copy(file, folder.path().join(name))?;
        }
        let users = format!(
            "Server {{ org.apache.zookeeper.server.auth.DigestLoginModule required user_app=\"{PASSWORD}\"; }};"
        );
        Ok(Stage { server: Server::builder().admin_server().tls(&authority).jaas(&users).start(), folder })
    }

    pub fn connect_string(&self) -> String {
        self.server.connect_string()
    }

    /// Runs a program that must succeed, and shows what it printed.
    pub fn run(&self, program: &Path) -> Result<()> {
        let server = &self.server;
        let addresses = [
            server.connect_string(),
            server.secure_addr().to_string(),
            format!("http://{}", server.admin_addr()),
            server.dir().join("data").display().to_string(),
        ];
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).envs(ADDRESSES.into_iter().zip(addresses));
        let output = Process::run(command.env("ZK_PASSWORD", PASSWORD), "");
        eprint!("{}{}", output.stdout, output.stderr);
        ensure!(output.status.success(), "it ended with {}", output.status);
        Ok(())
    }
}
