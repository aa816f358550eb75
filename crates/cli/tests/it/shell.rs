//! The interactive shell, in a pseudo-terminal.

use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;

use znode_harness::{Direction, Port, Proxy, Server, opcode, wait_until};

use crate::support::Zk;
use crate::terminal::Terminal;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_R: &str = "\x12";
const CTRL_U: &str = "\x15";
const UP: &str = "\x1b[A";

struct Shell {
    terminal: Terminal,
    /// The number in the prompt.
    lines: Cell<usize>,
}

impl std::ops::Deref for Shell {
    type Target = Terminal;

    fn deref(&self) -> &Terminal {
        &self.terminal
    }
}

impl Shell {
    fn start(zk: &Zk) -> Shell {
        let shell =
            Shell { terminal: Terminal::start(zk.command(["-timeout", "60000"])), lines: Cell::new(0) };
        shell.wait_for_line(" 0] /> ");
        shell
    }

    /// Waits for the prompt after that of the line just entered.
    #[track_caller]
    fn next_prompt(&self) {
        self.lines.set(self.lines.get() + 1);
        let number = format!(") {}] ", self.lines.get());
        wait_until(&number, || self.line().contains(&number) && self.line().ends_with("> "));
    }

    #[track_caller]
    fn enter(&self, line: &str) {
        self.press(line);
        self.press("\r");
        self.next_prompt();
    }

    fn quit(mut self) {
        self.press(CTRL_D);
        assert_eq!(self.terminal.wait(), Some(0));
    }
}

fn behind_proxy() -> (Zk, Zk, Proxy) {
    let server = Server::shared();
    let (proxy, root) = (Proxy::start(server.addr()), server.unique_node());
    (Zk::at(proxy.connect_string() + &root), Zk::at(server.connect_string() + &root), proxy)
}

#[test]
fn tab_completes_commands_flags_and_any_node_name() {
    let zk = Zk::sandbox();
    zk.script(
        "create -p '/app/my node/kid' found\ncreate \"/app/it's \"'\"odd\"' quoted\ncreate /app/-x dash\n",
    )
    .success();
    let shell = Shell::start(&zk);
    for (keys, line) in
        [("deletea\t", "> deleteall "), ("--dr\t", "--dry-run "), ("/a\t", " /app"), ("\t", " /app/")]
    {
        shell.press(keys);
        shell.wait_for_line(line);
    }
    shell.press(CTRL_U);
    for (keys, line) in
        [("get /app/m\t", " '/app/my node'"), ("\t", " '/app/my node/'"), ("\t", " '/app/my node/kid'")]
    {
        shell.press(keys);
        shell.wait_for_line(line);
    }
    shell.enter("");
    shell.enter("cd app/");
    assert!(shell.line().ends_with("(CONNECTED) 2] /app> "));
    for (keys, line) in [("get i\t", "\"odd\"'"), ("get ./-\t", " ./-x")] {
        shell.press(keys);
        shell.wait_for_line(line);
        shell.enter("");
    }
    assert!(["\nfound\n", "\nquoted\n", "\ndash\n"].iter().all(|data| shell.screen().contains(data)));
    shell.quit();
}

#[test]
fn tab_completes_in_a_servers_files() {
    let server = Server::start();
    let zk = Zk::at(server.connect_string());
    zk.ok("create -p /app/config found");
    server.kill();
    let terminal = Terminal::start(zk.command(["--data".as_ref(), server.dir().join("data").as_os_str()]));
    let shell = Shell { terminal, lines: Cell::new(0) };
    shell.wait_for_line("(OFFLINE) 0] /> ");
    shell.press("get /app/c\t");
    shell.wait_for_line("/app/config");
    shell.enter("");
    shell.wait_for_text("\nfound\n");
    shell.quit();
}

#[test]
fn a_silent_server_stops_neither_typing_nor_ctrl_c() {
    let (zk, direct, proxy) = behind_proxy();
    direct.ok("create /node here");
    let shell = Shell::start(&zk);
    let asked = |code| proxy.requests().iter().any(|frame| frame.is_request(code));
    proxy.stall(Direction::ToClient);
    shell.press("get /n\t");
    wait_until("the listing", || asked(opcode::GET_CHILDREN2));
    shell.press("ode");
    shell.wait_for_line("> get /node");
    shell.press("\r");
    wait_until("the read", || asked(opcode::GET_DATA));
    shell.press(CTRL_C);
    shell.next_prompt();
    assert!(shell.screen().contains("\nInterrupted\n"));
    proxy.release();
    shell.enter("get node");
    assert_eq!(shell.screen().matches("\nhere\n").count(), 1);
    shell.quit();
}

#[test]
fn events_appear_above_the_line_and_data_cannot_steer_the_terminal() {
    let zk = Zk::sandbox();
    zk.feed(&["create", "--file", "-", "/a"], b"\x1b[2Jgone\r\xff").success();
    let shell = Shell::start(&zk);
    shell.enter("get -w /a");
    assert!(shell.screen().contains("get -w /a\n\\x1b[2Jgone\\r\\xff\n") && shell.has_colour());
    shell.press("set /a half");
    shell.wait_for_line("half");
    zk.ok("set /a other");
    shell.wait_for_text("type:NodeDataChanged path:/a");
    shell.wait_for_line("> set /a half");
    shell.enter("way");
    assert_eq!(zk.ok("get /a"), "halfway\n");
    shell.quit();
}

#[test]
fn deleteall_counts_and_asks() {
    let zk = Zk::sandbox().env("NO_COLOR", 1);
    zk.ok("create -p /t/a/b");
    let shell = Shell::start(&zk);
    for (answer, left) in [("\r", "[t]\n"), (CTRL_C, "[t]\n"), ("y\r", "[]\n")] {
        shell.press("deleteall t\r");
        shell.wait_for_line("(3 nodes)? [y/N] ");
        shell.press(answer);
        shell.next_prompt();
        assert_eq!(zk.ok("ls /"), left);
    }
    assert!(!shell.has_colour());
    shell.quit();
}

#[test]
fn the_history_is_saved_privately_and_without_secrets() {
    let zk = Zk::sandbox();
    let file = zk.file("history", "");
    let zk = zk.env("ZK_HISTORY", file.display());
    let shell = Shell::start(&zk);
    for line in ["create /remembered 1", "addauth digest u:hunter2", " create /private", "pwd"] {
        shell.enter(line);
    }
    shell.press("\x1b[200~# addauth digest u:hunter2\nls\x1b[201~");
    shell.enter("");
    shell.quit();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "create /remembered 1\npwd\n");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let shell = Shell::start(&zk);
    shell.press("cre");
    shell.wait_for_text("> create /remembered 1");
    assert!(shell.line().ends_with("> cre"));
    shell.press(&[CTRL_U, UP].concat());
    shell.wait_for_line("> pwd");
    shell.press(&[CTRL_U, CTRL_R, "memb"].concat());
    shell.wait_for_text("(search: memb) create /remembered 1");
}

#[test]
fn an_expired_session_is_replaced_with_a_notice() {
    let (zk, direct, proxy) = behind_proxy();
    let shell = Shell::start(&zk);
    shell.enter("addauth digest u:p");
    shell.enter("create -e /old");
    let (id, password) = proxy.session().unwrap();
    proxy.refuse();
    proxy.cut();
    shell.wait_for_line("(CONNECTING) 2] /> ");
    Server::shared().expire_session(id, &password);
    proxy.accept();
    shell.wait_for_text("in the new session 0x");
    shell.wait_for_line("(CONNECTED) 2] /> ");
    assert!(shell.screen().contains("The session has expired"));
    // The server takes `auth` only from a session with a login.
    shell.enter("create -e /new x auth::r");
    assert_eq!(direct.ok("ls /"), "[new]\n");
    shell.quit();
    assert_eq!(direct.ok("ls /"), "[]\n");
}

#[test]
fn the_shell_starts_with_no_server_and_takes_pasted_lines() {
    let (live, dead) = (Zk::sandbox(), Port::reserve());
    let zk = Zk::at(dead.addr().to_string());
    let mut shell = Shell::start(&zk);
    assert!(shell.screen().contains("refused") && shell.line().contains("(CLOSED)"));
    shell.enter(&format!("connect {}", live.server));
    shell.press("\x1b[200~multi\ncreate -e /a\ncreate -e /b\x1b[201~\r");
    shell.wait_for_line(" 4] / multi> ");
    assert_eq!(live.ok("ls /"), "[]\n");
    shell.press("commit\r");
    shell.wait_for_line(" 5] /> ");
    assert_eq!(live.ok("ls /"), "[a, b]\n");

    let ended =
        std::process::Command::new("sh").args(["-c", r#"kill "$0""#, &shell.id().to_string()]).status();
    assert!(ended.unwrap().success());
    assert_eq!((shell.terminal.wait(), &*live.ok("ls /")), (Some(0), "[]\n"));
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let zk = Zk::sandbox().env("TERM", "dumb");
    let mut terminal = Terminal::start(zk.command([""; 0]));
    terminal.wait_for_line("zk> ");
    terminal.press("create /a\rdeleteall /a\r");
    terminal.wait_for_line("[y/N] ");
    terminal.press("y\r");
    terminal.wait_for_line("zk> ");
    terminal.press("quit\r");
    assert_eq!((terminal.wait(), &*zk.ok("ls /")), (Some(0), "[]\n"));
}
