use crate::{Remedy, read::ReadOptions};
use anyhow::{Result, ensure};
use std::time::Duration;

const DEFAULT_ATTEMPTS: u32 = 8;
const DEFAULT_MAX_OUTAGE: Duration = Duration::from_secs(12 * 60 * 60);
const DEFAULT_MAX_SIZE: usize = 32 << 20;
const MOST_MAX_SIZE: usize = 256 << 20;
const MOST_PARALLELISM: usize = 10_000;

/// Where a sync writes, and how hard it presses the service.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[non_exhaustive]
pub struct SyncOptions {
    /// The table, which is created at the first rows
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "NAME", default_value = "", hide_default_value = true)
    )]
    pub table: String,

    /// The column for each row's account [default: account_id]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub id_column: Option<String>,

    /// Remove the accounts that are no longer listed
    #[cfg_attr(feature = "cli", arg(long))]
    pub prune: bool,

    /// Try only the accounts that failed when they were last tried
    #[cfg_attr(feature = "cli", arg(long))]
    pub only_failed: bool,

    /// Share the run with other copies of this command, through NATS JetStream
    #[cfg(feature = "queue")]
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "URL", env = "MILLPOND_QUEUE", hide_env_values = true)
    )]
    pub queue: Option<String>,

    /// How many calls run at once [default: found automatically]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Pace"))]
    pub parallelism: Option<usize>,

    /// The most calls in a second, such as 100 or 0.5
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Pace"))]
    pub rate: Option<f64>,

    /// Make no calls in these hours of each day, such as 19:00-04:00
    #[cfg_attr(feature = "cli", arg(long, value_name = "HOURS", help_heading = "Pace"))]
    pub pause: Option<String>,

    /// The time zone of --pause, such as Europe/Oslo [default: the system's]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = "Pace"))]
    pub time_zone: Option<String>,

    /// How often an account is tried while the service works for others [default: 8]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", help_heading = "Limits"))]
    pub attempts: Option<u32>,

    /// How long an outage is waited out [default: 12h]
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", value_parser = duration, help_heading = "Limits"))]
    pub max_outage: Option<Duration>,

    /// The most that an account's replies may hold [default: 32MB]
    #[cfg_attr(feature = "cli", arg(long, value_name = "SIZE", value_parser = crate::value::parse_size, help_heading = "Limits"))]
    pub max_size: Option<usize>,

    /// How the file of accounts is read, and strings in columns of numbers or dates.
    #[cfg_attr(feature = "cli", command(flatten))]
    pub reading: ReadOptions,
}

/// Seconds, or a time with its unit.
#[cfg(feature = "cli")]
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a time such as 30, 500ms or 2h")
}

impl SyncOptions {
    /// Whether other processes work on the same run.
    pub(super) fn is_shared(&self) -> bool {
        cfg_select! {
            feature = "queue" => self.queue.is_some(),
            _ => false,
        }
    }

    /// The defaults, for this table.
    pub fn new(table: impl Into<String>) -> Self {
        Self { table: table.into(), ..Self::default() }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(!self.table.is_empty(), Remedy::Table.helps("the table has no name"));
        ensure!(
            self.parallelism.is_none_or(|calls| (1..=MOST_PARALLELISM).contains(&calls)),
            Remedy::Limits.helps(format!("the parallelism must be from 1 to {MOST_PARALLELISM}"))
        );
        ensure!(
            self.rate.is_none_or(|rate| rate >= 1e-5),
            Remedy::Limits.helps("the rate must be more than 0")
        );
        ensure!(self.attempts != Some(0), Remedy::Limits.helps("there must be at least 1 attempt"));
        ensure!(
            self.max_size() <= MOST_MAX_SIZE,
            Remedy::Limits.helps(format!("an account can have at most {}MB", MOST_MAX_SIZE >> 20))
        );
        ensure!(
            self.pause.is_some() || self.time_zone.is_none(),
            Remedy::Pause.helps("a time zone is only for the hours of a pause")
        );
        Ok(())
    }

    pub(super) fn id_column(&self) -> &str {
        self.id_column.as_deref().unwrap_or("account_id")
    }

    pub(super) fn attempts(&self) -> u32 {
        self.attempts.unwrap_or(DEFAULT_ATTEMPTS)
    }

    pub(super) fn max_outage(&self) -> Duration {
        self.max_outage.unwrap_or(DEFAULT_MAX_OUTAGE)
    }

    pub(super) fn max_size(&self) -> usize {
        self.max_size.unwrap_or(DEFAULT_MAX_SIZE)
    }
}
