//! Scripts as Microsoft's tools write them.

use super::until_closing;

/// The batches between its `GO` lines. They have no `USE`, which would take the rows that follow to
/// another database than the target.
pub(super) fn batches(script: &str) -> Vec<String> {
    let (mut batches, mut batch, mut rest, mut depth) = (Vec::new(), String::new(), script, 0);
    while !rest.is_empty() {
        let before = &script[..script.len() - rest.len()];
        let word = take_token(&mut rest);
        depth += i32::from(word == "(") - i32::from(word == ")");
        if word.eq_ignore_ascii_case("GO") && is_alone_on_its_line(before, rest) {
            batches.push(std::mem::take(&mut batch));
        } else if word.eq_ignore_ascii_case("USE") && depth == 0 {
            // In parentheses it would begin a query hint.
            rest = rest.trim_start();
            take_token(&mut rest);
        } else {
            batch.push_str(word);
        }
    }
    batches.push(batch);
    batches.retain(|batch| !batch.trim().is_empty());
    batches
}

fn is_alone_on_its_line(before: &str, after: &str) -> bool {
    let start = before.rsplit('\n').next().unwrap_or_default();
    let end = after.lines().next().unwrap_or_default().trim();
    start.trim().is_empty() && (end.is_empty() || end.starts_with("--"))
}

/// A comment, something in quotes, a word, or else one character. What is left open runs to the end.
fn take_token<'a>(text: &mut &'a str) -> &'a str {
    let is_in_a_word = |it: char| it.is_alphanumeric() || "_@#$".contains(it);
    let after_quotes = |mark| until_closing(&text[1..], mark).map_or("", |(_, rest)| rest);
    let rest = match text.chars().next() {
        _ if text.starts_with("--") => text.trim_start_matches(|it| it != '\n'),
        _ if text.starts_with("/*") => after_comment(&text[2..]),
        Some(mark @ ('\'' | '"')) => after_quotes(mark),
        Some('[') => after_quotes(']'),
        Some(first) if !is_in_a_word(first) => &text[first.len_utf8()..],
        _ => text.trim_start_matches(is_in_a_word),
    };
    let token = &text[..text.len() - rest.len()];
    *text = rest;
    token
}

/// Comments nest.
fn after_comment(mut text: &str) -> &str {
    let mut depth = 1;
    while depth > 0 && !text.is_empty() {
        let step = i32::from(text.starts_with("/*")) - i32::from(text.starts_with("*/"));
        text = &text[if step == 0 { text.ceil_char_boundary(1) } else { 2 }..];
        depth += step;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::batches;

    #[test]
    fn only_statements_and_separators_are_taken_out() {
        for whole in
            ["/* é /* */\nGO\n*/ a", "a OPTION (USE HINT ('b'))", "a,\ngo int", "'open\nGO"]
        {
            assert_eq!(batches(whole), [whole]);
        }
        assert_eq!(batches("USE \"a b\" c\r\n go\r\nd USE"), [" c\r\n ", "\r\nd "]);
    }
}
