//! `zk lock`

use std::fs;
use std::io::Read;
use std::process::Stdio;

use znode_harness::{Direction, Process, Proxy, Server, wait_for};

use crate::support::Zk;
use crate::terminal::Terminal;

/// Goes on until the file `go` is there.
const HOLD: &str = "echo $ZK_LOCK_NODE > held; until [ -e go ]; do sleep 0.02; done";

/// `zk` with `words`, running `script`. Its stdout closes when the last process that has it has ended.
fn start(zk: &Zk, words: &str, script: &str) -> Process {
    let mut command = zk.command(words.split(' ').chain(["--", "sh", "-c", script]));
    Process::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()))
}

/// Waits for a file with a whole line, and takes it away.
fn take_line(zk: &Zk, name: &str) -> String {
    let file = zk.home.path().join(name);
    let line = wait_for(name, || Some(fs::read_to_string(&file).ok()?.strip_suffix('\n')?.to_owned()));
    fs::remove_file(file).unwrap();
    line
}

/// Waits until the command and all its children have ended.
fn output(process: &mut Process) -> String {
    let mut stdout = process.child().stdout.take().unwrap();
    let reader = std::thread::spawn(move || {
        let mut text = String::new();
        stdout.read_to_string(&mut text).map(|_| text)
    });
    znode_harness::wait_until("every process to end", || reader.is_finished());
    reader.join().unwrap().unwrap()
}

#[test]
fn the_command_gets_the_token_and_its_input_and_gives_its_exit_code() {
    let zk = Zk::sandbox();
    let token = || zk.ok("lock /l -- sh -c 'echo $ZK_LOCK_TOKEN'").trim().parse::<i64>().unwrap();
    assert!(token() < token());
    assert_eq!(zk.feed(&["lock", "/l", "--", "cat"], "input").success(), "input");
    assert_eq!(zk.ok("lock /l -- echo '$HOME; x' --json"), "$HOME; x --json\n");
    assert_eq!(zk.fails(7, "lock /l -- sh -c 'exit 7'"), "");
    zk.fails(128 + 9, "lock /l -- sh -c 'kill -9 $$'");
    assert!(zk.fails(127, "lock /l -- no-such-program").contains("no-such-program"));
    zk.fails(126, "lock /l -- /");
    zk.fails(2, "lock /l");
    zk.fails(1, "--no-write lock /l -- true");
    assert!(zk.fails(2, "lock --grace 1h /l -- true").contains("session timeout"));
    assert_eq!(zk.script("lock /l -- cat\nlock --wait 0s /l -- echo next\n").success(), "next\n");
}

#[test]
fn a_second_run_waits_or_gives_up() {
    let zk = Zk::sandbox();
    let mut first = start(&zk, "lock --id me /l", HOLD);
    assert_eq!(zk.ok(&format!("cat {}", take_line(&zk, "held"))), "me");
    for wait in ["0s", "50ms"] {
        assert!(zk.fails(75, &format!("lock --wait {wait} /l -- echo ran")).contains("taken"));
    }
    assert!(zk.fails(1, "lock --read /l -- echo ran").contains("cannot share"));

    let in_line =
        |count| wait_for("the line", || (zk.ok("ls /l").matches("lock-").count() == count).then_some(()));
    let mut quitter = start(&zk, "lock /l", "echo ran");
    in_line(2);
    quitter.signal("INT");
    assert_eq!((quitter.wait().code(), output(&mut quitter).as_str()), (Some(130), ""));

    let mut second = start(&zk, "lock /l", "ls go");
    in_line(2);
    zk.file("go", "");
    assert!(first.wait().success() && second.wait().success());
}

#[test]
fn readers_and_leases_are_shared() {
    for (held, refused) in [("--read", "--write"), ("--leases 2", "--leases 1")] {
        let zk = Zk::sandbox();
        let _holder = start(&zk, &format!("lock {held} /l"), HOLD);
        take_line(&zk, "held");
        zk.ok(&format!("lock --wait 0s {held} /l -- true"));
        zk.fails(75, &format!("lock --wait 0s {refused} /l -- true"));
    }
}

#[test]
fn signals_are_passed_on_and_the_lock_is_held_to_the_end() {
    let zk = Zk::sandbox();
    let script = format!("trap 'echo > usr1' USR1; trap 'echo > term' TERM; {HOLD}; exit 5");
    let mut run = start(&zk, "lock /l", &script);
    take_line(&zk, "held");
    for (signal, file) in [("TERM", "term"), ("USR1", "usr1")] {
        run.signal(signal);
        take_line(&zk, file);
    }
    zk.fails(75, "lock --wait 0s /l -- true");
    zk.file("go", "");
    assert_eq!(run.wait().code(), Some(5));
    zk.ok("lock --wait 0s /l -- true");
}

#[test]
fn the_command_and_its_children_are_stopped_when_the_lock_is_in_doubt() {
    let (server, root) = (Server::shared(), Server::shared().unique_node());
    let proxy = Proxy::start(server.addr());
    let zk = Zk::at(proxy.connect_string() + &root);
    // Neither ends when it is asked to.
    let script = format!("(trap '' TERM; {HOLD}) & trap 'echo asked' TERM; wait; wait");
    let mut run = start(&zk, "--timeout 6000 lock /l", &script);
    take_line(&zk, "held");
    proxy.stall(Direction::ToServer);
    proxy.stall(Direction::ToClient);
    assert_eq!((output(&mut run).as_str(), run.wait().code()), ("asked\n", Some(76)));
}

#[test]
fn the_command_does_not_outlive_its_node_or_zk() {
    let zk = Zk::sandbox();
    let mut run = start(&zk, "lock /l", HOLD);
    zk.ok(&format!("delete {}", take_line(&zk, "held")));
    assert_eq!((output(&mut run).as_str(), run.wait().code()), ("", Some(76)));

    let mut run = start(&zk, "lock /l", &format!("{HOLD}; echo late"));
    take_line(&zk, "held");
    run.signal("KILL");
    assert_eq!(output(&mut run), "");
}

#[test]
fn in_the_shell_the_command_has_the_terminal_until_it_ends() {
    let zk = Zk::sandbox();
    let mut terminal = Terminal::start(zk.command(None::<&str>));
    terminal.wait_for_line("> ");
    terminal.press("lock /l -- sh -c 'printf name%s ?; read name; echo got-$name; exec cat'\r");
    terminal.wait_for_line("name?");
    // Ctrl-Z must not leave it suspended.
    terminal.press("\x1atyped\r");
    terminal.wait_for_text("got-typed");
    terminal.press("\x03");
    terminal.wait_for_line("> ");
    terminal.press("quit\r");
    assert!(terminal.wait().is_some());
    zk.ok("lock --wait 0s /l -- true");
}

#[test]
fn a_capital_m_is_not_taken_for_months() {
    assert!(Zk::sandbox().fails(2, "lock --wait 5M /l -- true").contains("minutes or months"));
}

#[test]
fn the_command_is_killed_when_zk_alone_stands_still() {
    let zk = Zk::sandbox();
    let mut run = start(&zk, "--timeout 6000 lock /l", &format!("trap '' TERM; echo $$ > pid; {HOLD}"));
    let stat = format!("/proc/{}/stat", take_line(&zk, "pid"));
    take_line(&zk, "held");
    run.pause();
    // Its parent cannot reap it, so it stays as a zombie.
    let seen = zk.feed(&["lock", "/l", "--", "cut", "-d", " ", "-f3", &stat], "").success();
    run.signal("CONT");
    assert_eq!((seen.as_str(), run.wait().code()), ("Z\n", Some(76)));
}

#[test]
fn a_standstill_that_kills_the_command_is_reported_though_the_lock_is_still_held() {
    let zk = Zk::sandbox();
    let mut run = start(&zk, "--timeout 9000 lock /l", &format!("echo $$ > pid; {HOLD}"));
    let stat = format!("/proc/{}/stat", take_line(&zk, "pid"));
    take_line(&zk, "held");
    run.pause();
    znode_harness::wait_until("the command's end", || {
        std::fs::read_to_string(&stat).unwrap().contains(") Z ")
    });
    run.signal("CONT");
    assert_eq!(run.wait().code(), Some(76));
}

/// Once the file `resumed` is there, the clocks are as after an hour's suspend.
const SUSPEND: &str = r#"
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if ((clock == CLOCK_BOOTTIME || clock == CLOCK_REALTIME) && access("resumed", F_OK) == 0) time->tv_sec += 3600;
    return result;
}
"#;

#[test]
fn the_command_is_stopped_after_the_machine_was_suspended() {
    let zk = Zk::sandbox();
    let (source, library) = (zk.file("suspend.c", SUSPEND), zk.home.path().join("suspend.so"));
    let mut cc = std::process::Command::new("cc");
    Process::run(cc.args(["-shared", "-fPIC", "-o"]).args([&library, &source]), "").success();
    let zk = zk.env("LD_PRELOAD", library.display());
    let mut run = start(&zk, "lock /l", HOLD);
    take_line(&zk, "held");
    zk.file("resumed", "");
    assert_eq!(run.wait().code(), Some(76));
}

#[test]
fn names_that_would_not_exclude_kazoo_are_refused() {
    for kind in ["--write", "--read", "--leases 2"] {
        let error = Zk::sandbox().fails(2, &format!("lock {kind} --names curator-beside-kazoo /l -- true"));
        assert!(error.contains("kazoo's names"), "{error}");
    }
}

#[test]
fn the_longest_grace_is_a_quarter_of_the_session_timeout() {
    let zk = Zk::sandbox();
    zk.ok("--timeout 10000 lock --grace 2500ms /l -- true");
    assert!(zk.fails(2, "--timeout 10000 lock --grace 2501ms /l -- true").contains("2.5s"));
}

#[test]
fn a_job_outlasts_the_margin_though_zk_was_started_with_alarms_ignored() {
    let zk = Zk::sandbox();
    let lock = zk.command(["--timeout", "6000", "lock", "/l", "--", "sleep", "3"]);
    Process::run(&mut crate::support::through("env", "--ignore-signal=ALRM", &lock), "").success();
}
