use crate::error::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword, a symbol, or a name with no quotes.
    Bare(String),
    QuotedName(String),
    Variable(String),
    Number(String),
    Text {
        text: String,
        is_unicode: bool,
    },
}

pub fn split(mut sql: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        sql = sql.trim_start();
        let Some(first) = sql.chars().next() else { return Ok(tokens) };
        let is_in_a_word = |it: char| it.is_alphanumeric() || "_@#$".contains(it);
        tokens.push(match first {
            '-' if sql.starts_with("--") => {
                take_while(&mut sql, |it| it != '\n');
                continue;
            }
            '/' if sql.starts_with("/*") => {
                sql = sql
                    .split_once("*/")
                    .ok_or_else(|| refusal!(113, "Missing end comment mark."))?
                    .1;
                continue;
            }
            'N' if sql.starts_with("N'") => {
                sql = &sql[1..];
                Token::Text { text: quoted(&mut sql, '\'')?, is_unicode: true }
            }
            '\'' => Token::Text { text: quoted(&mut sql, '\'')?, is_unicode: false },
            '"' => Token::QuotedName(quoted(&mut sql, '"')?),
            '[' => Token::QuotedName(quoted(&mut sql, ']')?),
            '@' => Token::Variable(take_while(&mut sql, is_in_a_word).to_lowercase()),
            '0'..='9' => {
                Token::Number(take_while(&mut sql, |it| it.is_alphanumeric() || it == '.'))
            }
            '<' | '>' | '!' => Token::Bare(take_while(&mut sql, |it| "<>!=".contains(it))),
            '(' | ')' | ',' | '.' | ';' | '=' | '+' | '-' | '*' | '/' | ':' => {
                sql = &sql[1..];
                Token::Bare(first.to_string())
            }
            _ if first != '$' && is_in_a_word(first) => {
                Token::Bare(take_while(&mut sql, is_in_a_word))
            }
            _ => refuse!(102, "Incorrect syntax near '{first}'."),
        });
    }
}

fn take_while(sql: &mut &str, belongs: impl Fn(char) -> bool) -> String {
    let taken;
    (taken, *sql) = sql.split_at(sql.find(|it| !belongs(it)).unwrap_or(sql.len()));
    taken.to_owned()
}

/// Reads from an opening mark to the closing one, which stands for itself when it is doubled.
fn quoted(sql: &mut &str, closing: char) -> Result<String> {
    let mut text = String::new();
    loop {
        *sql = &sql[1..];
        text += &take_while(sql, |it| it != closing);
        *sql = sql.get(1..).ok_or_else(|| refusal!(105, "Unclosed quotation mark."))?;
        if !sql.starts_with(closing) {
            return Ok(text);
        }
        text.push(closing);
    }
}
