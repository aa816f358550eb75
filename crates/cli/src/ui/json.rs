//! The JSON forms that all commands share.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use znode_client::{Acl, Stat, ToData};

/// A zxid or a session id, as a hex string: many JSON readers round numbers above 2^53.
pub(crate) fn id(id: i64) -> Value {
    Value::String(format!("{id:#x}"))
}

/// A string if the data is UTF-8, `null` if it is null, and otherwise `{"base64": …}`.
pub(crate) fn data(data: impl ToData) -> Value {
    match data.to_data().map(|bytes| str::from_utf8(bytes).map_err(|_| bytes)) {
        None => Value::Null,
        Some(Ok(text)) => json!(text),
        Some(Err(bytes)) => json!({ "base64": BASE64_STANDARD.encode(bytes) }),
    }
}

/// Times are milliseconds since the Unix epoch.
pub(crate) fn stat(stat: &Stat) -> Value {
    json!({
        "czxid": id(stat.czxid),
        "ctime": stat.ctime,
        "mzxid": id(stat.mzxid),
        "mtime": stat.mtime,
        "pzxid": id(stat.pzxid),
        "cversion": stat.cversion,
        "version": stat.version,
        "aversion": stat.aversion,
        "ephemeral_owner": id(stat.ephemeral_owner),
        "data_length": stat.data_length,
        "num_children": stat.num_children,
    })
}

/// A list of `{"scheme": …, "id": …, "perms": …}`.
pub(crate) fn acl(acl: &[Acl]) -> Value {
    acl.iter()
        .map(|acl| json!({ "scheme": acl.scheme, "id": acl.id, "perms": acl.perms.to_string() }))
        .collect()
}
