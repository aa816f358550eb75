//! Colours for the line being typed.

use nu_ansi_term::{Color, Style};
use reedline::StyledText;

use crate::line::Word;
use crate::repl::script::BLOCK_WORDS;
use crate::{commands, line};

pub(super) struct Highlighter;

impl reedline::Highlighter for Highlighter {
    fn highlight(&self, text: &str, _cursor: usize) -> StyledText {
        let mut styled = StyledText::new();
        for line in text.split_inclusive('\n') {
            if line::is_comment(line) {
                styled.push((Color::DarkGray.normal(), line.to_owned()));
                continue;
            }
            let mut done = 0;
            for (n, word) in line::words(line).enumerate() {
                styled.push((Style::new(), line[done..word.span.start].to_owned()));
                let style =
                    if n == 0 { command_style(&word, word.span.end == line.len()) } else { style(&word) };
                done = word.span.end;
                styled.push((style, line[word.span].to_owned()));
            }
            styled.push((Style::new(), line[done..].to_owned()));
        }
        styled
    }
}

fn command_style(word: &Word, is_unfinished: bool) -> Style {
    let mut names = commands::all().map(|entry| entry.name).chain(BLOCK_WORDS);
    if names.clone().any(|name| name == word.text) {
        Color::Green.bold()
    } else if is_unfinished && names.any(|name| name.starts_with(&word.text)) {
        Style::new()
    } else {
        Color::Red.normal()
    }
}

fn style(word: &Word) -> Style {
    match word.text.chars().next() {
        _ if word.fault.is_some() => Color::Red.normal(),
        Some('/') => Color::Cyan.normal(),
        Some('-') => Color::Magenta.normal(),
        _ if word.span.len() != word.text.len() => Color::Yellow.normal(),
        _ => Style::new(),
    }
}
