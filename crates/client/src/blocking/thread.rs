//! The thread that runs a blocking client's session.

use tokio::sync::oneshot;

use crate::{Builder, Client, Error, ErrorKind, Result};

/// Starts a thread with a runtime of its own, and connects on it. The thread ends with the session.
pub(super) fn connect(builder: &Builder, connect_string: &str) -> Result<Client> {
    let (builder, connect_string) = (builder.clone(), connect_string.to_owned());
    let (report, connected) = oneshot::channel();
    let run = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Err(error) => drop(report.send(Err(no_thread(error)))),
        Ok(runtime) => runtime.block_on(async {
            let client = builder.connect(&connect_string).await;
            let states = client.as_ref().ok().map(Client::states);
            _ = report.send(client);
            let Some(mut states) = states else { return };
            while states.recv().await.is_some() {}
            // Recipes' tasks get to pass on why the session has ended.
            tokio::task::yield_now().await;
        }),
    };
    std::thread::Builder::new().name("znode".into()).spawn(run).map_err(no_thread)?;
    super::block_on(connected).map_err(no_thread)?
}

fn no_thread(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::ConnectFailed, format_args!("the session's thread could not run: {error}"))
}
