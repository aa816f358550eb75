//! JAAS files: `Name { module flag key="value" …; };`.
//!
//! Errors give a line and never quote the text, which holds passwords.

use std::fmt;
use std::iter::Peekable;
use std::str::Chars;

use crate::error::Result;

/// A named list of login modules.
#[derive(Debug, Eq, PartialEq)]
pub struct Section {
    /// Its name, such as `Client`.
    pub name: String,
    /// Its modules, in order.
    pub modules: Vec<Module>,
}

/// One login module. `Debug` leaves out its options.
#[derive(Eq, PartialEq)]
pub struct Module {
    /// The Java class.
    pub class: String,
    /// Its options, in order and with no `${property}` expanded.
    pub options: Vec<(String, String)>,
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("class", &self.class).finish_non_exhaustive()
    }
}

/// Where and how the text breaks the format.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct ParseError {
    line: usize,
    fault: &'static str,
}

/// Reads every section.
///
/// ```
/// let sections = znode_cli::jaas::parse(r#"Client { a.Module required username="bob"; };"#)?;
/// assert_eq!(sections[0].modules[0].options, [("username".into(), "bob".into())]);
/// # Ok::<(), znode_cli::jaas::ParseError>(())
/// ```
pub fn parse(text: &str) -> Result<Vec<Section>, ParseError> {
    let mut lexer = Lexer { chars: text.chars().peekable(), line: 1 };
    let mut sections = Vec::new();
    loop {
        let name = match lexer.next()? {
            Token::End => return Ok(sections),
            Token::Mark(';') => continue,
            Token::Text(name) => name,
            Token::Mark(_) => return lexer.fail("expected the name of a section"),
        };
        if lexer.next()? != Token::Mark('{') {
            return lexer.fail("expected { after the name of a section");
        }
        sections.push(Section { name, modules: modules(&mut lexer)? });
    }
}

/// The rest of a section, with its closing brace.
fn modules(lexer: &mut Lexer<'_>) -> Result<Vec<Module>, ParseError> {
    const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];
    let mut modules = Vec::new();
    let mut token = lexer.next()?;
    loop {
        let class = match token {
            Token::Mark('}') => return Ok(modules),
            Token::Mark(';') => {
                token = lexer.next()?;
                continue;
            }
            Token::Text(class) => class,
            _ => return lexer.fail("expected a login module or }"),
        };
        if !matches!(lexer.next()?, Token::Text(flag) if FLAGS.contains(&&*flag.to_lowercase())) {
            return lexer.fail("expected `required` after a login module; only its last option ends in ;");
        }
        let mut options = Vec::new();
        token = lexer.next()?;
        while let Token::Text(key) = token {
            let (Token::Mark('='), Token::Text(value)) = (lexer.next()?, lexer.next()?) else {
                return lexer.fail("expected name=\"value\"");
            };
            options.push((key, value));
            token = lexer.next()?;
        }
        modules.push(Module { class, options });
    }
}

#[derive(PartialEq)]
enum Token {
    /// A word, or what stood between quotes.
    Text(String),
    Mark(char),
    End,
}

struct Lexer<'a> {
    chars: Peekable<Chars<'a>>,
    line: usize,
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn is_line_end(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

impl Lexer<'_> {
    fn fail<T>(&self, fault: &'static str) -> Result<T, ParseError> {
        Err(ParseError { line: self.line, fault })
    }

    fn take(&mut self) -> Option<char> {
        let c = self.chars.next()?;
        self.line += usize::from(c == '\n' || (c == '\r' && self.chars.peek() != Some(&'\n')));
        Some(c)
    }

    fn starts_comment(&self) -> bool {
        let mut ahead = self.chars.clone();
        ahead.next() == Some('/') && matches!(ahead.next(), Some('/' | '*'))
    }

    fn next(&mut self) -> Result<Token, ParseError> {
        let text = loop {
            let is_comment = self.starts_comment();
            match self.take() {
                None => return Ok(Token::End),
                Some(c) if is_space(c) => {}
                Some('/') if self.chars.next_if_eq(&'*').is_some() => self.block_comment()?,
                Some(c) if is_comment || c == '#' => {
                    while self.chars.next_if(|c| !is_line_end(*c)).is_some() {}
                }
                Some(mark @ ('{' | '}' | ';' | '=')) => return Ok(Token::Mark(mark)),
                Some(quote @ ('"' | '\'')) => break self.quoted(quote)?,
                Some('“' | '”' | '„' | '‘' | '’') => {
                    return self.fail("a curly quote: use a straight one");
                }
                Some(first) => break self.word(first),
            }
        };
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return self.fail("the text is not UTF-8");
        }
        Ok(Token::Text(text))
    }

    fn word(&mut self, first: char) -> String {
        let mut word = String::from(first);
        while !self.starts_comment()
            && let Some(c) = self.chars.next_if(|c| !is_space(*c) && !"{};=\"'".contains(*c))
        {
            word.push(c);
        }
        word
    }

    fn block_comment(&mut self) -> Result<(), ParseError> {
        let unclosed = self.fail("a comment is not closed");
        while let Some(c) = self.take() {
            if c == '*' && self.chars.next_if_eq(&'/').is_some() {
                return Ok(());
            }
        }
        unclosed
    }

    /// The escapes are those of Java's `StreamTokenizer`.
    fn quoted(&mut self, quote: char) -> Result<String, ParseError> {
        let mut text = String::new();
        while let Some(c) = self.chars.next_if(|c| !is_line_end(*c)) {
            if c == quote {
                return Ok(text);
            }
            text.push(match (c, if c == '\\' { self.take() } else { None }) {
                (_, Some('a')) => '\x07',
                (_, Some('b')) => '\x08',
                (_, Some('f')) => '\x0c',
                (_, Some('n')) => '\n',
                (_, Some('r')) => '\r',
                (_, Some('t')) => '\t',
                (_, Some('v')) => '\x0b',
                (_, Some(first @ '0'..='7')) => {
                    let digits = std::iter::from_fn(|| self.chars.next_if(|c| c.is_digit(8)));
                    let rest = digits.take(if first <= '3' { 2 } else { 1 });
                    rest.fold(first as u8 - b'0', |code, digit| code * 8 + (digit as u8 - b'0')).into()
                }
                (_, Some(c)) | (c, None) => c,
            });
        }
        self.fail("a quote is not closed on its line")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn files_as_people_save_them_give_the_same_sections() {
        let clean = parse(r#"Client { a.B required user="b ob" on="true"; };"#).unwrap();
        assert_eq!(
            clean[0].modules[0].options,
            [("user".into(), "b ob".into()), ("on".into(), "true".into())]
        );
        for text in [
            "\u{feff}Client{\r\n\ta.B REQUIRED\r\n\r\n user = 'b ob'\u{a0}on=true// \"\r\n;\r\n}\r\n",
            "/* a { */ # f\u{fffd}r\r\"Client\" { a.B optional/**/user=\"b\\40o\\142\" on=true };;",
        ] {
            assert_eq!(parse(text).unwrap(), clean, "{text}");
        }
    }

    #[test]
    fn faults_give_their_line_and_not_the_text() {
        for (text, fault) in [
            ("A {\r\nm required\r\np=\"secret;\r\n};", "line 3: a quote is not closed"),
            ("A {\nm required u=\"x\";\np=\"secret\"; };", "line 3: expected `required`"),
            ("A { m required p \"secret\"; };", "line 1: expected name="),
            ("A { m required p=“secret”; };", "line 1: a curly quote"),
            ("A { m required p=\"secr\u{fffd}t\"; };", "line 1: the text is not UTF-8"),
            ("A { m required p=secret;\n", "line 2: expected a login module or }"),
            ("\n/* secret\n\n", "line 2: a comment is not closed"),
            ("p=secret", "line 1: expected {"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.starts_with(fault) && !error.contains("secr"), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_password_can_be_written(password in "[ -~é\t]{0,20}") {
            let quoted = password.replace('\\', r"\\").replace('"', "\\\"");
            let sections = parse(&format!("A {{ m required p=\"{quoted}\"; }};")).unwrap();
            prop_assert_eq!(&sections[0].modules[0].options[0].1, &password);
        }
    }
}
