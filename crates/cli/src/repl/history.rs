//! The lines of this run, for `history` and `redo`.

use std::collections::VecDeque;

/// The most lines, and the most bytes of them, that are kept. Older ones keep their numbers.
const MAX_LINES: usize = 1000;
const MAX_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct PastLine {
    pub text: String,
    /// Whether `***` stands in place of its end.
    pub held_secret: bool,
    /// Whether it was run as part of a command that writes.
    pub writes: bool,
}

#[derive(Default)]
pub(crate) struct History {
    /// The number of the oldest line that is kept.
    first: usize,
    lines: VecDeque<PastLine>,
    bytes: usize,
    /// The number of the first line of the running command. Only a `multi` has several.
    command_start: usize,
}

impl History {
    /// The number that the next line gets.
    pub fn next_number(&self) -> usize {
        self.first + self.lines.len()
    }

    /// Adds a line, or if it has a secret, what comes before that.
    pub fn push(&mut self, line: &str, secret_start: Option<usize>, continues_command: bool) {
        if !continues_command {
            self.command_start = self.next_number();
        }
        let text = secret_start.map_or_else(|| line.to_owned(), |start| format!("{}***", &line[..start]));
        self.bytes += text.len();
        self.lines.push_back(PastLine { text, held_secret: secret_start.is_some(), writes: false });
        while self.lines.len() > MAX_LINES || (self.bytes > MAX_BYTES && self.lines.len() > 1) {
            self.bytes -= self.lines.pop_front().map_or(0, |oldest| oldest.text.len());
            self.first += 1;
        }
    }

    /// `line` must hold no secret.
    pub fn replace_last(&mut self, line: &str) {
        self.bytes -= self.lines.pop_back().map_or(0, |last| last.text.len());
        self.push(line, None, false);
    }

    /// Marks the lines of the running command as ones that write.
    pub fn mark_writes(&mut self) {
        let start = self.command_start.saturating_sub(self.first);
        self.lines.iter_mut().skip(start).for_each(|line| line.writes = true);
    }

    pub fn get(&self, number: usize) -> Option<PastLine> {
        self.lines.get(number.checked_sub(self.first)?).cloned()
    }

    /// The last `count` lines, or the last that wrote, with their numbers.
    pub fn last(&self, count: usize, only_writes: bool) -> Vec<(usize, String)> {
        let numbered = self.lines.iter().enumerate().rev().filter(|(_, line)| line.writes || !only_writes);
        let mut lines =
            Vec::from_iter(numbered.take(count).map(|(at, line)| (self.first + at, line.text.clone())));
        lines.reverse();
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_lines_go_and_the_others_keep_their_numbers() {
        let mut history = History::default();
        (0..MAX_LINES + 5).for_each(|n| history.push(&format!("get /{n}"), None, false));
        assert_eq!((history.get(4), history.get(5).unwrap().text), (None, "get /5".into()));
        history.replace_last("pwd");
        assert_eq!(history.last(2, false), [(1003, "get /1003".into()), (1004, "pwd".into())]);
    }
}
