//! Numbers from open sets: a peer may send one that this crate has no name for.

use std::fmt;

use znode_jute::{BufMut, Decode, DecodeError, Encode, Reader};

macro_rules! codes {
    ($(#[$meta:meta])* $ty:ident { $($(#[$doc:meta])* $constant:ident = $code:literal, $name:literal;)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Eq, Hash, PartialEq)]
        pub struct $ty(pub i32);

        impl $ty {
            $($(#[$doc])* pub const $constant: Self = Self($code);)*

            /// Every code that has a name.
            pub const ALL: &[Self] = &[$(Self::$constant),*];

            /// The name that ZooKeeper gives this code, if it is a known one.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($code => Some($name),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{}({})", stringify!($ty), self.0),
                }
            }
        }

        impl fmt::Debug for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Encode for $ty {
            #[inline]
            fn encoded_len(&self) -> usize {
                self.0.encoded_len()
            }

            #[inline]
            fn encode(&self, out: &mut impl BufMut) {
                self.0.encode(out);
            }
        }

        impl Decode<'_> for $ty {
            #[inline]
            fn decode(input: &mut Reader<'_>) -> Result<Self, DecodeError> {
                input.read().map(Self)
            }
        }
    };
}

codes! {
    /// An operation. A server closes the connection on one that it does not know.
    OpCode {
        /// Creates a node and returns its path.
        CREATE = 1, "create";
        /// Deletes a childless node.
        DELETE = 2, "delete";
        /// Reads a node's stat.
        EXISTS = 3, "exists";
        /// Reads a node's data and stat.
        GET_DATA = 4, "getData";
        /// Replaces a node's data.
        SET_DATA = 5, "setData";
        /// Reads a node's ACL and stat.
        GET_ACL = 6, "getACL";
        /// Replaces a node's ACL.
        SET_ACL = 7, "setACL";
        /// Lists a node's children.
        GET_CHILDREN = 8, "getChildren";
        /// Waits until the server has caught up with the leader.
        SYNC = 9, "sync";
        /// Keeps the session alive.
        PING = 11, "ping";
        /// Lists a node's children and reads its stat.
        GET_CHILDREN2 = 12, "getChildren2";
        /// Checks a node's version. Valid only inside a multi.
        CHECK = 13, "check";
        /// Applies several writes as one transaction.
        MULTI = 14, "multi";
        /// Creates a node and returns its path and stat (3.5).
        CREATE2 = 15, "create2";
        /// Changes the ensemble's members (3.5).
        RECONFIG = 16, "reconfig";
        /// Asks whether the connection has a watch (3.5).
        CHECK_WATCHES = 17, "checkWatches";
        /// Removes the connection's watch (3.5).
        REMOVE_WATCHES = 18, "removeWatches";
        /// Creates a container node (3.5).
        CREATE_CONTAINER = 19, "createContainer";
        /// The server's own removal of a container or an expired node, in its log (3.5).
        DELETE_CONTAINER = 20, "deleteContainer";
        /// Creates a node with a time to live (3.5.3).
        CREATE_TTL = 21, "createTTL";
        /// Does several reads in one request (3.6).
        MULTI_READ = 22, "multiRead";
        /// Adds an identity to the connection.
        AUTH = 100, "auth";
        /// Restores one-shot watches.
        SET_WATCHES = 101, "setWatches";
        /// Carries one SASL token.
        SASL = 102, "sasl";
        /// Lists the session's ephemeral nodes (3.6).
        GET_EPHEMERALS = 103, "getEphemerals";
        /// Counts a node's descendants (3.6).
        GET_ALL_CHILDREN_NUMBER = 104, "getAllChildrenNumber";
        /// Restores watches of every kind (3.6).
        SET_WATCHES2 = 105, "setWatches2";
        /// Adds a persistent or recursive watch (3.6).
        ADD_WATCH = 106, "addWatch";
        /// Lists the connection's identities (3.7).
        WHO_AM_I = 107, "whoAmI";
        /// The start of a session, in a server's log.
        CREATE_SESSION = -10, "createSession";
        /// Ends the session.
        CLOSE_SESSION = -11, "closeSession";
        /// Marks a failed operation in a multi's reply, and the end of the list.
        ERROR = -1, "error";
    }
}

impl OpCode {
    /// Whether the operation can change the tree or the ensemble.
    pub const fn is_write(self) -> bool {
        matches!(
            self,
            Self::CREATE
                | Self::CREATE2
                | Self::CREATE_CONTAINER
                | Self::CREATE_TTL
                | Self::DELETE
                | Self::SET_DATA
                | Self::SET_ACL
                | Self::MULTI
                | Self::RECONFIG
        )
    }

    /// The first ZooKeeper release that has the operation, as major and minor; (3, 4) at the least.
    pub const fn since(self) -> (u8, u8) {
        match self.0 {
            15..=21 => (3, 5),
            22 | 103..=106 => (3, 6),
            107 => (3, 7),
            _ => (3, 4),
        }
    }
}

codes! {
    /// The result of an operation.
    ErrorCode {
        /// Success; in a failed multi, an operation that was rolled back.
        OK = 0, "Ok";
        /// A fault inside the server.
        SYSTEM_ERROR = -1, "SystemError";
        /// In a failed multi, an operation that was not tried.
        RUNTIME_INCONSISTENCY = -2, "RuntimeInconsistency";
        /// The server's data contradicts itself.
        DATA_INCONSISTENCY = -3, "DataInconsistency";
        /// The connection broke.
        CONNECTION_LOSS = -4, "ConnectionLoss";
        /// The server could not read the request, or failed unexpectedly on it.
        MARSHALLING_ERROR = -5, "MarshallingError";
        /// The server lacks the operation, or has it turned off.
        UNIMPLEMENTED = -6, "Unimplemented";
        /// The operation timed out.
        OPERATION_TIMEOUT = -7, "OperationTimeout";
        /// An argument is invalid.
        BAD_ARGUMENTS = -8, "BadArguments";
        /// The server does not know the session.
        UNKNOWN_SESSION = -12, "UnknownSession";
        /// The proposed members have no quorum.
        NEW_CONFIG_NO_QUORUM = -13, "NewConfigNoQuorum";
        /// Another reconfiguration is under way.
        RECONFIG_IN_PROGRESS = -14, "ReconfigInProgress";
        /// Marks the start of the range of API errors.
        API_ERROR = -100, "APIError";
        /// The node, or the parent of a new one, does not exist.
        NO_NODE = -101, "NoNode";
        /// The node's ACL does not allow it.
        NO_AUTH = -102, "NoAuth";
        /// The node has another version.
        BAD_VERSION = -103, "BadVersion";
        /// Ephemeral nodes cannot have children.
        NO_CHILDREN_FOR_EPHEMERALS = -108, "NoChildrenForEphemerals";
        /// The node exists already.
        NODE_EXISTS = -110, "NodeExists";
        /// The node has children.
        NOT_EMPTY = -111, "NotEmpty";
        /// The session has expired.
        SESSION_EXPIRED = -112, "SessionExpired";
        /// Used only inside other clients.
        INVALID_CALLBACK = -113, "InvalidCallback";
        /// The ACL is empty or malformed.
        INVALID_ACL = -114, "InvalidACL";
        /// The credentials were refused.
        AUTH_FAILED = -115, "AuthFailed";
        /// The session is now served by another server.
        SESSION_MOVED = -118, "SessionMoved";
        /// A write reached a read-only server.
        NOT_READ_ONLY = -119, "NotReadOnly";
        /// A local session cannot own ephemeral nodes.
        EPHEMERAL_ON_LOCAL_SESSION = -120, "EphemeralOnLocalSession";
        /// The connection has no such watch.
        NO_WATCHER = -121, "NoWatcher";
        /// Used only inside other clients.
        REQUEST_TIMEOUT = -122, "RequestTimeout";
        /// Reconfiguration is turned off.
        RECONFIG_DISABLED = -123, "ReconfigDisabled";
        /// The server serves only authenticated sessions.
        SESSION_CLOSED_REQUIRE_AUTH = -124, "SessionClosedRequireAuth";
        /// A hard quota would be exceeded.
        QUOTA_EXCEEDED = -125, "QuotaExceeded";
        /// The server was too busy, and did not apply the request.
        THROTTLED = -127, "Throttled";
    }
}

/// Reserved request ids. Ordinary requests count from 1.
pub mod xid {
    /// A watch event.
    pub const EVENT: i32 = -1;
    /// A ping and its reply.
    pub const PING: i32 = -2;
    /// An auth packet and its reply.
    pub const AUTH: i32 = -4;
    /// A request that restores watches, and its reply.
    pub const SET_WATCHES: i32 = -8;
}
