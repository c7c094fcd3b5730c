//! Running a user's script, such as `pg_dump` writes, inside a transaction of ours.

/// In a block, a script cannot commit what a dry run means to take back. Its settings end with it, since
/// a pool would hand them to its next client.
pub(super) fn contain(script: &str) -> String {
    let script = literal(without_frame(script));
    block(&format!(
        "DECLARE saved json := (SELECT json_object_agg(name, current_setting(name)) FROM pg_settings WHERE source = 'session');
         BEGIN
             EXECUTE {script};
             RESET ALL;
             PERFORM set_config(key, value, false) FROM json_each_text(saved) WHERE current_setting(key) <> value;
         END"
    ))
}

pub(super) fn block(code: &str) -> String {
    format!("DO {}", literal(code))
}

fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// Leaves out what stands round the whole: comments, psql's `\restrict`, and a transaction of its own.
fn without_frame(script: &str) -> &str {
    let is_no_sql = |line: &&str| {
        line.trim().is_empty()
            || ["--", "\\restrict ", "\\unrestrict "].iter().any(|it| line.starts_with(it))
    };
    let lines = || script.split_inclusive('\n');
    let start = lines().take_while(is_no_sql).map(str::len).sum();
    let end = script.len() - lines().rev().take_while(is_no_sql).map(str::len).sum::<usize>();
    let whole = script.get(start..end).unwrap_or_default().trim();
    let is_among = |statement: &str, words: &[&str]| {
        words.iter().any(|it| it.eq_ignore_ascii_case(statement.trim()))
    };
    let inside = || {
        let (first, rest) = whole.split_once(';')?;
        let (inside, last) = rest.trim_suffix(';').rsplit_once(';')?;
        (is_among(first, &["BEGIN", "BEGIN TRANSACTION", "START TRANSACTION"])
            && is_among(last, &["COMMIT", "END"]))
        .then_some(inside)
    };
    inside().unwrap_or(whole)
}
