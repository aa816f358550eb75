//! The notices that the shell gives when its connection changes.

use znode_client::{State, StateStream};

use crate::ui::Output;

/// Tells of each change of the connection. Printing also has the prompt drawn again.
pub(crate) async fn announce(mut states: StateStream, out: Output) {
    let Some(mut last) = states.recv().await else { return };
    while let Some(status) = states.recv().await {
        match status.state {
            State::Connected if status.session_id != last.session_id || last.state.is_ended() => {
                out.notice(format_args!("Connected, in the new session {:#x}.", status.session_id));
            }
            State::Connected => out.notice("Connected again, in the same session."),
            State::ReadOnly => {
                out.warn("Connected to a read-only server: reads may be stale, and writes fail.")
            }
            State::Disconnected if last.state.is_connected() => {
                out.warn("The connection is lost. Reconnecting...")
            }
            State::Expired { .. } => {
                out.warn("The session has expired, with its ephemeral nodes and one-time watches.");
            }
            State::AuthFailed => {
                out.warn("The server refused the credentials. connect starts a new session.")
            }
            _ => {}
        }
        if status.state != State::Disconnected || last.state.is_connected() {
            last = status;
        }
    }
}
