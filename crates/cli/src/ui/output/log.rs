//! The log of `-v`, on its way to stderr.

use std::io::{self, Write};

use super::{Output, Stream};
use crate::lock;

/// How much may wait for a reader. The session logs too, so the log cannot be held up as a command is.
const MAX_BACKLOG: usize = 16 << 20;

impl Output {
    /// Where logs go, in order with the notices.
    pub fn log(&self) -> impl Write + use<> {
        Log(self.clone())
    }
}

struct Log(Output);

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let Log(out) = self;
        let mut state = lock(&out.0.state);
        let is_full = state.queue.unwritten_to(Stream::Stderr) >= MAX_BACKLOG;
        let was_full = std::mem::replace(&mut state.skips_log, is_full);
        drop(state);
        if !is_full {
            out.send_to_stderr(line);
        } else if !was_full {
            out.warn("Lines of the log are missing here, as nothing was reading stderr.");
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unread_log_stops_growing_says_so_once_and_goes_on_when_it_is_read() {
        let out = Output::new();
        let read = || {
            let queue = &mut lock(&out.0.state).queue;
            let (to, bytes) = queue.take().remove(0);
            queue.done(to, &bytes);
            String::from_utf8(bytes).unwrap()
        };
        let line = vec![b'x'; MAX_BACKLOG / 4];
        (0..10).for_each(|_| out.log().write_all(&line).unwrap());
        assert_eq!(
            read()[MAX_BACKLOG..].lines().map(|line| line.contains("missing")).collect::<Vec<_>>(),
            [true]
        );
        out.log().write_all(b"next\n").unwrap();
        assert_eq!(read(), "next\n");
    }
}
