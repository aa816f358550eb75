//! Trees on the real server.

use znode_bench::{Op, Step, node_data};
use znode_harness::{Payload, RawSession, Server, opcode};

use crate::lab::Lab;

/// The size of a node's data, unless a row says otherwise.
pub const SMALL: usize = 100;

/// Well under the server's limit for one request.
const MULTI_BYTES: usize = 256 << 10;

pub fn child_name(index: usize) -> String {
    format!("node-{index:07}")
}

/// A fixed hash, so that the odd nodes of a mix come at no regular interval.
pub fn scatter(index: usize) -> usize {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize
}

/// Paths with the sizes of their data, parents first. The first is the root.
pub struct Tree(Vec<(String, usize)>);

impl Tree {
    fn with(lab: &Lab, below: impl Iterator<Item = (String, usize)>) -> Tree {
        let root = format!("/bench{:03}", lab.unique());
        Tree(
            [(String::new(), SMALL)]
                .into_iter()
                .chain(below)
                // A node's data begins with its path.
                .map(|(path, size)| (format!("{root}{path}"), size.max(root.len() + path.len() + 1)))
                .collect(),
        )
    }

    /// Children of the root, with sizes by index.
    pub fn flat_sized(lab: &Lab, nodes: usize, size: impl Fn(usize) -> usize) -> Tree {
        Tree::with(lab, (0..lab.scaled(nodes)).map(|index| (format!("/{}", child_name(index)), size(index))))
    }

    pub fn flat(lab: &Lab, nodes: usize) -> Tree {
        Tree::flat_sized(lab, nodes, |_| SMALL)
    }

    /// Two levels: a folder and its leaves make a thousand nodes.
    pub fn bushy(lab: &Lab, nodes: usize) -> Tree {
        let path = |index: usize| match (child_name(index / 1000), index % 1000) {
            (folder, 0) => format!("/{folder}"),
            (folder, _) => format!("/{folder}/{}", child_name(index)),
        };
        Tree::with(lab, (0..lab.scaled(nodes)).map(|index| (path(index), SMALL)))
    }

    /// Level by level, each parent with 1 to 10 children.
    pub fn ragged(lab: &Lab, nodes: usize) -> Tree {
        let (mut paths, mut parent) = (vec![String::new()], 0);
        while paths.len() <= lab.scaled(nodes) {
            for child in 0..=scatter(parent) % 10 {
                paths.push(format!("{}/n{child}", paths[parent]));
            }
            parent += 1;
        }
        Tree::with(lab, paths.into_iter().skip(1).take(lab.scaled(nodes)).map(|path| (path, SMALL)))
    }

    /// Chains of this depth, side by side.
    pub fn deep(lab: &Lab, nodes: usize, depth: usize) -> Tree {
        let path = |index: usize| format!("/{}{}", child_name(index / depth), "/d".repeat(index % depth));
        Tree::with(lab, (0..lab.scaled(nodes)).map(|index| (path(index), SMALL)))
    }

    pub fn root(&self) -> &str {
        &self.0[0].0
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(_, size)| size).sum()
    }

    /// Every path, the root's included.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|(path, _)| path.as_str())
    }

    /// A call on each node below the root, chosen by the node's index.
    pub fn steps(&self, op: impl Fn(usize) -> Op) -> Vec<Step> {
        self.0[1..]
            .iter()
            .enumerate()
            .map(|(index, (path, size))| Step::new(op(index), path.clone(), *size))
            .collect()
    }

    /// Creates it on the server, unless its root is there.
    pub fn plant(&self, lab: &Lab) -> &Tree {
        self.plant_on(lab.server())
    }

    pub fn plant_on(&self, server: &Server) -> &Tree {
        let mut session = RawSession::connect(server.addr());
        if session.get(self.root()).is_some() {
            return self;
        }
        let mut nodes = self.0.iter().peekable();
        while nodes.peek().is_some() {
            let mut body = Payload::default();
            while let Some((path, size)) = nodes.next_if(|_| body.as_ref().len() < MULTI_BYTES) {
                body = body.int(opcode::CREATE).bool(false).int(-1).create(path, &node_data(path, *size), 0);
            }
            let reply = session.call(opcode::MULTI, body.int(-1).bool(true).int(-1));
            assert!(
                reply.error == 0 && reply.body.starts_with(&opcode::CREATE.to_be_bytes()),
                "cannot create the tree"
            );
        }
        self
    }
}
