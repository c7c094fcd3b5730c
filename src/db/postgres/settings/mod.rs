//! Connection settings, gathered as libpq gathers them.
//!
//! 1. The target comes first, then its service, then the `PG*` variables.
//! 2. An empty value hides the later ones, and stands for the default.
//! 3. An error names a setting as it was given, and never repeats its value.

mod keywords;
mod service;
mod syntax;

pub(in crate::db) use self::syntax::{is_keyword_string, is_url};

use self::keywords::{KEYWORDS, Keyword, Support};
use crate::db::Target;
use anyhow::{Context, Result, bail, ensure};
use std::{collections::HashMap, env::VarError, path::PathBuf};

pub(super) struct Settings(HashMap<&'static str, Setting>);

struct Setting {
    value: String,
    /// The keyword or the variable that gave it.
    origin: String,
}

impl Settings {
    pub fn gather(target: &str) -> Result<Self> {
        let mut settings = Self(HashMap::new());
        for (keyword, value) in syntax::parse(target)?.into_iter().rev() {
            settings.offer(keyword, value, keyword.name.to_owned())?;
        }
        let (of_service, others): (Vec<_>, Vec<_>) =
            KEYWORDS.iter().partition(|keyword| keyword.name.starts_with("service"));
        settings.offer_variables(&of_service)?;
        if let Some(service) = settings.get("service") {
            for (keyword, value) in service::find(service, settings.get("servicefile"))? {
                settings.offer(keyword, value, format!("the service's {}", keyword.name))?;
            }
        }
        settings.offer_variables(&others)?;
        Ok(settings)
    }

    fn offer_variables(&mut self, keywords: &[&Keyword]) -> Result<()> {
        for keyword in keywords {
            if let Some(name) = keyword.variable
                && !self.0.contains_key(keyword.name)
                && let Some(value) = variable(name)?
            {
                self.offer(keyword, value, name.to_owned())?;
            }
        }
        Ok(())
    }

    /// The first value that is offered for a keyword is kept.
    fn offer(&mut self, keyword: &Keyword, value: String, origin: String) -> Result<()> {
        if self.0.contains_key(keyword.name) {
            return Ok(());
        }
        match keyword.support {
            _ if value.is_empty() => {}
            Support::Only([]) => bail!("{origin} is not supported, and it is not safe to ignore"),
            Support::Only(values) => ensure!(
                values.contains(&value.as_str()),
                "{origin} is supported only as {}",
                values.join(" or ")
            ),
            // As in `user= password=…`. The server's own options may hold anything.
            Support::Shown => ensure!(
                value.starts_with("-c") || !Target::may_hold_password(&value),
                "{origin} seems to hold a URL or a password: check what separates the settings"
            ),
            Support::Full | Support::Secret | Support::Ignored => {}
        }
        self.0.insert(keyword.name, Setting { value, origin });
        Ok(())
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        debug_assert!(keywords::find(keyword).is_some(), "{keyword}");
        self.0.get(keyword).map(|setting| setting.value.as_str()).filter(|value| !value.is_empty())
    }

    /// What to call the setting in a message.
    pub fn origin<'a>(&'a self, keyword: &'a str) -> &'a str {
        self.0.get(keyword).map_or(keyword, |setting| &setting.origin)
    }

    /// libpq takes a number below zero as zero.
    pub fn number(&self, keyword: &str) -> Result<Option<u32>> {
        let parse = |text: &str| {
            let number = text.trim().parse::<i32>().ok().map(|it| it.max(0).unsigned_abs());
            number.with_context(|| format!("{} must be a whole number", self.origin(keyword)))
        };
        self.get(keyword).map(parse).transpose()
    }

    pub fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let choose = |value: &str| {
            let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
            chosen.map(|&(_, choice)| choice).with_context(|| {
                let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
                format!("{} must be one of {}", self.origin(keyword), names.join(", "))
            })
        };
        self.get(keyword).map(choose).transpose()
    }

    /// The file that a setting names, or else its default in the home folder.
    pub fn file(&self, keyword: &str, default: &str) -> Option<PathBuf> {
        self.get(keyword).map(PathBuf::from).or_else(|| in_home(default))
    }
}

pub(super) fn variable(name: &str) -> Result<Option<String>> {
    match std::env::var(name) {
        Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8"),
        value => Ok(value.ok()),
    }
}

pub(super) fn in_home(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(name))
}
