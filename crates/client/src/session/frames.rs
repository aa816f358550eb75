//! Cuts the incoming bytes into frames that share the read buffer.

use bytes::{Buf, Bytes, BytesMut};
use znode_proto::frame::{self, BadLength, PREFIX_LEN};
use znode_proto::xid;

/// The buffer for small frames.
const CHUNK: usize = 64 * 1024;
/// The least that is worth a read. A large frame's buffer has this much to spare, which is then all
/// that moves to the next buffer.
const MIN_READ: usize = 4096;
/// How many bytes of used buffers are kept. Reusing them saves the page faults of fresh memory.
const POOL_BYTES: usize = 4 << 20;
/// A reply's header, which is all that is kept of a frame over the limit.
const HEADER_LEN: usize = 16;

pub(super) enum Frame {
    Whole(Bytes),
    /// The header and the length of a frame over the limit. The rest is discarded as it arrives.
    TooLarge(Bytes, usize),
}

#[derive(Default)]
pub(super) struct FrameReader {
    buffer: BytesMut,
    /// The size of the allocation behind `buffer`.
    size: usize,
    /// Earlier buffers and their sizes. Each is free again once the replies in it have been dropped.
    pool: Vec<(BytesMut, usize)>,
    /// The length, prefix included, of the frame that is partly there.
    wanted: usize,
    discard: usize,
}

impl FrameReader {
    /// The buffer to append to. It has room for at least one byte.
    pub fn space(&mut self) -> &mut BytesMut {
        let held = self.buffer.len();
        let needed = if self.wanted > held { self.wanted } else { held + MIN_READ };
        let is_spent = self.size > POOL_BYTES && self.wanted <= held;
        if self.buffer.capacity() < needed || is_spent {
            self.change_buffer(CHUNK.max(needed + MIN_READ));
        }
        &mut self.buffer
    }

    fn change_buffer(&mut self, size: usize) {
        let free = self.pool.iter_mut().rposition(|(buffer, _)| buffer.try_reclaim(size));
        let (mut next, size) =
            free.map_or_else(|| (BytesMut::with_capacity(size), size), |at| self.pool.remove(at));
        next.extend_from_slice(&self.buffer);
        let mut used = std::mem::replace(&mut self.buffer, next);
        used.clear();
        self.pool.push((used, std::mem::replace(&mut self.size, size)));
        self.pool.retain(|(_, size)| (1..=POOL_BYTES).contains(size));
        while self.pool.iter().map(|(_, size)| size).sum::<usize>() > POOL_BYTES {
            self.pool.remove(0);
        }
    }

    /// Frees the buffers that are kept for reuse.
    pub fn shrink(&mut self) {
        self.pool = Vec::new();
    }

    /// The bytes that no frame has taken yet.
    pub fn pending(&self) -> &[u8] {
        &self.buffer
    }

    /// Whether a part of a frame has come that is no event.
    pub fn is_within_reply(&self) -> bool {
        let first_field = self.buffer.get(PREFIX_LEN..).and_then(<[u8]>::first_chunk);
        self.discard > 0 || first_field.is_some_and(|field| i32::from_be_bytes(*field) != xid::EVENT)
    }

    /// The next frame's payload, once it is all there.
    #[inline]
    pub fn next(&mut self, limit: usize) -> Result<Option<Frame>, BadLength> {
        if self.discard > 0 {
            let skipped = self.discard.min(self.buffer.len());
            self.buffer.advance(skipped);
            self.discard -= skipped;
        }
        let Some(len) = frame::peek_len(&self.buffer)? else { return Ok(None) };
        let kept = if len > limit { len.min(HEADER_LEN) } else { len };
        self.wanted = PREFIX_LEN + kept;
        if self.buffer.len() < self.wanted {
            return Ok(None);
        }
        self.wanted = 0;
        self.buffer.advance(PREFIX_LEN);
        let payload = self.buffer.split_to(kept).freeze();
        self.discard = len - kept;
        Ok(Some(if len > limit { Frame::TooLarge(payload, len) } else { Frame::Whole(payload) }))
    }
}
