//! An AdminServer's reply as tables. It goes by the shape of the JSON, so newer commands get them too.

use serde_json::{Map, Value};
use znode_admin_client::{Command as Known, SessionId};

use crate::ui::table::{Table, UNKNOWN};
use crate::ui::{Text, style, table};

/// The fields of a connection that are shown, with their titles.
const CONNECTION: &[(&str, &str)] = &[
    ("remote_socket_address", "CLIENT"),
    ("session_id", "SESSION"),
    ("established", "SINCE"),
    ("session_timeout", ">TIMEOUT"),
    ("packets_received", ">RECEIVED"),
    ("packets_sent", ">SENT"),
    ("outstanding_requests", ">QUEUED"),
    ("avg_latency", ">AVG MS"),
    ("max_latency", ">MAX MS"),
    ("last_operation", "LAST"),
];

pub(super) fn reply(text: &mut Text<'_>, command: &str, reply: &Value) {
    let fields = reply.as_object().into_iter().flatten();
    let mut fields = fields.filter(|(name, _)| !matches!(name.as_str(), "command" | "error")).peekable();
    match reply.get("initial_configuration") {
        Some(Value::String(file)) => return file.lines().for_each(|line| text.line(line)),
        Some(_) => return text.line("The server does not keep its file, as members of an ensemble do not."),
        None if fields.peek().is_none() && Known::find(command).is_some_and(|known| known.changes_state) => {
            return;
        }
        None if fields.peek().is_none() => return text.line("ok"),
        None => {}
    }
    let (mut plain, mut sections) = (Vec::new(), Vec::new());
    for (name, value) in fields {
        if name == "secure_connections" && value.as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        match section(name, value) {
            Some(table) => sections.push((name, table)),
            None => flatten(name, name, value, &mut plain),
        }
    }
    let needs_titles = !plain.is_empty() || sections.len() > 1;
    let mut is_first = plain.is_empty();
    let mut table = Table::new(&["", ""]);
    plain.sort();
    plain.into_iter().for_each(|row| table.row(row));
    table.write(text);
    for (name, table) in sections {
        if needs_titles {
            let gap = if std::mem::take(&mut is_first) { "" } else { "\n" };
            text.push(gap).styled(style::NAME, table::printable(name)).line(':');
        }
        table.write(text);
    }
}

/// The table of a field that is a list or a map of things.
fn section(name: &str, value: &Value) -> Option<Table> {
    let session = |key: &str| key.parse().map_or_else(|_| key.to_owned(), |id| SessionId(id).to_string());
    let groups = |titles: [&str; 2], key: &dyn Fn(&str) -> String, item: &str| {
        let mut table = Table::new(&titles);
        for (group, items) in value.as_object()? {
            items.as_array()?.iter().for_each(|value| table.row([key(group), cell(item, value)]));
        }
        Some(table)
    };
    match (name, value) {
        ("session_id_to_ephemeral_paths" | "session_id_to_watched_paths", _) => {
            groups(["SESSION", "PATH"], &session, "")
        }
        ("path_to_session_ids", _) => groups(["PATH", "SESSION"], &str::to_owned, "session_id"),
        ("expiry_time_to_session_ids", _) => {
            groups([">SERVER CLOCK MS", "SESSION"], &str::to_owned, "session_id")
        }
        ("connections" | "secure_connections", Value::Array(list)) => {
            let has =
                |name: &str| list.is_empty() || list.iter().any(|connection| !connection[name].is_null());
            let (names, titles): (Vec<_>, Vec<_>) =
                CONNECTION.iter().copied().filter(|(name, _)| has(name)).unzip();
            Some(records(&names, &titles, list))
        }
        ("current_config", Value::Object(members)) => {
            let names = ["learner_type", "client_address", "server_addresses", "election_addresses"];
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(id, _)| id.parse::<i64>().ok());
            let mut table = Table::new(&[">ID", "TYPE", "CLIENT", "QUORUM", "ELECTION"]);
            for (id, member) in members {
                table.row([id.clone()].into_iter().chain(names.map(|name| cell(name, &member[name]))));
            }
            Some(table)
        }
        (_, Value::Array(list)) => {
            let names: Vec<_> = list.first()?.as_object().map(Map::keys)?.map(String::as_str).collect();
            Some(records(&names, &names.iter().map(|name| name.to_uppercase()).collect::<Vec<_>>(), list))
        }
        _ => None,
    }
}

fn records(names: &[&str], titles: &[impl AsRef<str>], list: &[Value]) -> Table {
    let mut table = Table::new(titles);
    list.iter().for_each(|record| table.row(names.iter().map(|name| cell(name, &record[name]))));
    table
}

/// Adds a row for each value under `value`, named by its dotted path.
fn flatten(path: &str, name: &str, value: &Value, rows: &mut Vec<[String; 2]>) {
    match value {
        Value::Null => {}
        // It repeats `client_response`.
        _ if name == "client_response_stats" => {}
        // These objects repeat their addresses in many forms.
        Value::Object(fields) if fields.contains_key("all_addresses") => {
            flatten(path, name, &value["all_addresses"], rows)
        }
        Value::Object(fields) => {
            let prefix = if path == "server_stats" { String::new() } else { format!("{path}.") };
            fields.iter().for_each(|(name, value)| flatten(&format!("{prefix}{name}"), name, value, rows));
        }
        _ => rows.push([path.to_owned(), cell(name, value)]),
    }
}

fn cell(name: &str, value: &Value) -> String {
    match (name, value, value.as_i64()) {
        ("zxid" | "last_zxid" | "last_processed_zxid" | "established" | "timestamp", _, Some(-1)) => {
            UNKNOWN.into()
        }
        ("session_id" | "zxid" | "last_zxid" | "last_processed_zxid", _, Some(id)) => format!("{id:#x}"),
        ("zxid", Value::String(hex), _) if !hex.starts_with("0x") => format!("0x{hex}"),
        ("established", _, Some(millis)) => table::time(millis),
        ("timestamp", _, Some(seconds @ 1..)) => table::time(seconds.saturating_mul(1000)),
        (_, Value::Null, _) => UNKNOWN.into(),
        (_, Value::String(text), _) => text.clone(),
        (_, Value::Array(items), _) if items.is_empty() => "none".into(),
        (_, Value::Array(items), _) => {
            items.iter().map(|item| cell(name, item)).collect::<Vec<_>>().join(", ")
        }
        _ => value.to_string(),
    }
}
