//! What callers pass in. Nothing here connects.

use znode_admin_client::{Address, AdminClient, Auth, Ensemble, ErrorKind, Member, secrets::mask_properties};

use crate::fixtures::fails;

#[test]
fn urls() {
    for (given, meant) in [
        ("zk1", "http://zk1:8080/commands"),
        (" ZK1:9090/ \r\n", "http://zk1:9090/commands"),
        ("zk1:80", "http://zk1/commands"),
        ("[::1]", "http://[::1]:8080/commands"),
        ("HTTP://zk1", "http://zk1/commands"),
        ("http://zk1:8080/commands/", "http://zk1:8080/commands"),
        ("zk1/a/b", "http://zk1:8080/a/b"),
        ("zk1/rest", "http://zk1:8080/rest"),
        ("zk1/stats", "http://zk1:8080/stats"),
    ] {
        assert_eq!(AdminClient::new(given).unwrap().url(), meant);
    }
    for bad in ["", "ftp://zk1", "zk1:99999", "zk1/?x=1", "http://u:s3cret@zk1", "u:s3cret@zk1:x"] {
        let error = fails(AdminClient::new(bad), ErrorKind::InvalidInput, "AdminServer URL");
        assert!(!format!("{error:?} {:?}", AdminClient::builder(bad)).contains("s3cret"));
    }
    for whole in ["http://zk1:8080/commands/ruok", "zk1/commands/snapshot", "zk1/ops/srst/"] {
        fails(AdminClient::new(whole), ErrorKind::InvalidInput, "leave the command");
    }
}

#[test]
fn addresses() {
    let list = Address::list(" ZK1 , zk1:2181,[0:0::1]:7,::1,0:0:0:0:0:0:0:1:9,\r\n/app/x").unwrap();
    let list: Vec<_> = list.iter().map(Address::to_string).collect();
    assert_eq!(list, ["zk1:2181", "[::1]:7", "[::1]:2181", "[::1]:9"]);
    assert_eq!("[::1%Lo]:7".parse::<Address>().unwrap().host(), "::1%Lo");
    for bad in ["", "/app", "zk1:", "zk1:0", "zk1:x", ":2181", "a b", "a@b", "[zk1]", "h1/app,h2/app"] {
        fails(Address::list(bad), ErrorKind::InvalidInput, "");
    }
    fails(Ensemble::new(Vec::<Member>::new()), ErrorKind::InvalidInput, "from 1 to 255");
    fails(
        Ensemble::new(std::iter::repeat(list[0].parse::<Address>().unwrap())),
        ErrorKind::InvalidInput,
        "255",
    );
}

#[test]
fn credentials_that_the_server_would_misread() {
    for password in ["two words", "pässword", "line\r\nX-Injected: 1"] {
        let error = fails(Auth::digest("root", password), ErrorKind::InvalidInput, "ASCII");
        assert!(!error.to_string().contains(password));
    }
    fails(Auth::header("a\r\nb"), ErrorKind::InvalidInput, "control characters");
}

#[test]
fn secrets_in_a_configuration_file() {
    let file = "a=1\r\n # old.PassWord: x\r\nssl.key_password one\\\r\n  two\r\nb=c:\\\\\nsecret=z";
    let masked = "a=1\r\n # old.PassWord=********\r\nssl.key_password=********\r\nb=c:\\\\\nsecret=********";
    assert_eq!(mask_properties(file), masked);
    assert_eq!(mask_properties(&file.replace("\r\n", "\r")), masked.replace("\r\n", "\r"));
}

#[test]
fn futures_can_be_spawned() {
    fn send(_: impl Send) {}
    let (admin, ensemble) = (AdminClient::new("zk1").unwrap(), Ensemble::from_connect_string("zk1").unwrap());
    send((admin.dirs(), admin.snapshot_to_file("x"), admin.restore_from_file("x"), admin.commands()));
    send((ensemble.health(), ensemble.find_session(1.into())));
    send(znode_admin_client::ensemble::Sampler::new(ensemble).sample());
}
