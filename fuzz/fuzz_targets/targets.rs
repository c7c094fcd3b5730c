//! Any text as a database's target: no panic, and no password in what is printed.

#![no_main]

use millpond::db::Target;

fn check(target: &str) {
    let printed = match target.parse::<Target>() {
        Ok(target) => format!("{target} {:?}", target.warnings()),
        Err(error) => format!("{error:#}"),
    };
    assert!(!printed.contains('§'), "{printed}");
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = text.parse::<Target>();
    if !text.is_ascii() {
        return;
    }
    let (before, after) = text.split_at(text.len() / 2);
    if !before.contains(['"', '\'']) {
        check(&format!("Server=host;{before};Password=§;{after}"));
    }
    // With a keyword and an `=` in it, a password may be a well-formed run of settings.
    if !text.contains('=') {
        let password = format!("§{before}§{after}§");
        check(&format!("postgres://user:{password}@host/database"));
        check(&format!("postgres://host?password={password}"));
        check(&format!("host=host password={password}"));
        check(&format!("user:{password}@host/database"));
    }
});
