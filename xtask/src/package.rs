//! `cargo xtask package`: checks the crates as users will get them, outside the checkout.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use pico_args::Arguments;
use znode_harness::Scratch;

use crate::cargo::{cargo, program, step};
use crate::examples::{self, Example};
use crate::packages::{self, Purpose};
use crate::root;
use crate::stage::Stage;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What an async example needs beside our crates.
const ASYNC: &str = "futures-util = \"0.3\"\ntokio = { version = \"1\", features = [\"full\"] }\n";

pub fn run(args: Arguments) -> Result<ExitCode> {
    crate::no_more(args)?;
    packages::ensure(Purpose::Test)?;
    let (readmes, manual) = (examples::in_readmes()?, examples::in_manual()?);
    let crates = || readmes.iter().map(|(name, _)| name.as_str());
    let selected = || crates().flat_map(|name| ["--package".to_owned(), format!("znode-{name}")]);

    crates().try_for_each(check_features)?;
    check_default_client_is_light()?;
    let mut doc = cargo("doc", ".");
    step(
        doc.args(selected())
            .args(["--lib", "--no-deps", "--all-features"])
            .env("RUSTDOCFLAGS", "-D warnings"),
    )?;

    let scratch = Scratch::create();
    let work = scratch.path();
    step(cargo("package", ".").args(selected()).arg("--target-dir").arg(work.join("target")))?;
    let mut patches = "[patch.crates-io]\n".to_owned();
    for name in crates() {
        let archive = work.join(format!("target/package/znode-{name}-{VERSION}.crate"));
        step(Command::new("tar").arg("-xzf").arg(archive).current_dir(work))?;
        patches += &format!("znode-{name} = {{ path = \"znode-{name}-{VERSION}\" }}\n");
    }
    // The unpacked crates stand in for the published ones.
    fs::create_dir(work.join(".cargo"))?;
    fs::write(work.join(".cargo/config.toml"), patches)?;

    let stage = Stage::start()?;
    let git_url = format!("file://{}", root().display());
    let package = format!("znode-cli-{VERSION}");
    for source in [&["--git", &git_url, "--locked", "znode-cli"][..], &["--path", &package]] {
        step(outside(work, "install").args(source).args(["--debug", "--force", "--root", "installed"]))?;
        let listing = Command::new(work.join("installed/bin/zk"))
            .args(["-server", &stage.connect_string(), "ls", "/"])
            .output()?;
        ensure!(listing.stdout == b"[zookeeper]\n", "the installed zk gave {listing:?}");
    }
    let with_every_feature = ["client", "admin-client"].map(|name| Ok(dependency(name, &features(name)?)));
    let dependencies = with_every_feature.into_iter().collect::<Result<String>>()? + ASYNC;
    run_project(work, "manual", &dependencies, &manual, &stage)?;
    for (name, examples) in &readmes {
        let others = match name.as_str() {
            "jute" | "net" | "proto" | "storage" => String::new(),
            "cli" | "transfer" => dependency("client", &[]) + ASYNC,
            _ => ASYNC.to_owned(),
        };
        run_project(work, name, &(dependency(name, &[]) + &others), examples, &stage)?;
    }
    eprintln!("The packages are good.");
    Ok(ExitCode::SUCCESS)
}

/// Cargo, run where it sees nothing of the checkout.
fn outside(work: &Path, subcommand: &str) -> Command {
    let mut command = program(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.arg(subcommand).current_dir(work).env("CARGO_TARGET_DIR", work.join("target"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

fn features(name: &str) -> Result<Vec<String>> {
    let manifest = fs::read_to_string(root().join("crates").join(name).join("Cargo.toml"))?;
    let table = manifest.lines().skip_while(|line| *line != "[features]").skip(1);
    let names = table.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once(" = ["));
    Ok(names.map(|(name, _)| name.to_owned()).collect())
}

/// Each feature builds alone, and so does none.
fn check_features(name: &str) -> Result<()> {
    features(name)?.into_iter().chain([String::new()]).try_for_each(|feature| {
        let mut check = cargo("clippy", &format!("crates/{name}"));
        step(check.args(["--no-default-features", "--features", &feature, "--", "-D", "warnings"]))
    })
}

fn check_default_client_is_light() -> Result<()> {
    let tree =
        cargo("tree", "crates/client").args(["--edges", "normal,build", "--prefix", "none"]).output()?;
    let tree = String::from_utf8(tree.stdout)?;
    let names: Vec<&str> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    ensure!(names.contains(&"tokio"), "`cargo tree` did not list the client's dependencies");
    let heavy = ["cc", "rustls", "aws-lc-sys", "http", "hyper"].into_iter().find(|name| names.contains(name));
    ensure!(heavy.is_none(), "with default features the client depends on {heavy:?}");
    Ok(())
}

/// The line of a manifest that depends on one of our crates.
fn dependency(name: &str, features: &[String]) -> String {
    format!("znode-{name} = {{ version = \"{VERSION}\", features = {features:?} }}\n")
}

/// Makes a new project with these dependencies, and runs each example in it.
fn run_project(
    work: &Path,
    name: &str,
    dependencies: &str,
    examples: &[Example],
    stage: &Stage,
) -> Result<()> {
    let project = work.join(format!("uses-{name}"));
    fs::create_dir_all(project.join("src/bin"))?;
    let manifest =
        format!("[package]\nname = \"user\"\nedition = \"2024\"\n\n[dependencies]\n{dependencies}");
    fs::write(project.join("Cargo.toml"), manifest)?;
    for (number, Example { place, source }) in examples.iter().enumerate() {
        eprintln!("Running the example at {place}");
        let program = format!("{name}-{number}");
        fs::write(project.join(format!("src/bin/{program}.rs")), source)?;
        step(outside(work, "build").current_dir(&project).args(["--quiet", "--bin", &program]))
            .and_then(|()| stage.run(&work.join("target/debug").join(&program)))
            .with_context(|| format!("in the example at {place}"))?;
    }
    Ok(())
}
