//! One poll of one repository: the list, then the runs that the list cannot show, then one commit.

use std::collections::{HashMap, HashSet};

use exhibit_ci::{Requests, Run};
use exhibit_config::ProviderKind;
use exhibit_store::args;
use jiff::Timestamp;

use super::{
    history::{History, horizon, is_watched},
    listing::{Cursor, Listing},
};
use crate::{
    Error, Observer,
    jobs::{Job, Next},
    tenant::{self, Tenant},
};

const MAX_REQUESTS: u32 = 1000;
/// With more unfinished runs than this, each poll asks after a random part of them.
const MAX_FOLLOWED: i64 = 200;
const REPOSITORY: &str = "tenant = $1 AND repository = $2";

/// A run's id and attempt.
type Attempt = (String, u32);
/// An attempt to ask after, with its ETag and the time at which its run was created.
type Wanted = (Attempt, Option<String>, Timestamp);

pub async fn poll(observer: &Observer, tenant: &Tenant, job: &Job) -> Result<(), Error> {
    let (settings, store) = (&observer.config().observer, &observer.store);
    let (name, repository) = (tenant.name.as_str(), job.name.as_str());
    if !tenant::polled(&tenant.config).any(|polled| polled == repository) {
        return job.finish(store.begin().await?, Next::Postponed(settings.poll_interval)).await;
    }
    let (client, requests) = (&tenant.repositories[repository].client, &Requests::new(MAX_REQUESTS));
    let before: Cursor = job.state()?;
    let (mut cursor, mut listing) =
        (before.clone(), Listing { client, settings, requests, now: job.now, runs: Vec::new(), problem: None });
    let mut error = listing.read(&mut cursor).await.err();
    let Listing { mut runs, problem, .. } = listing;
    let horizon = horizon(settings, job.created_at, job.now);
    let is_recent = |run: &Run| run.finished_at().is_none_or(|time| time.as_millisecond() >= horizon);
    runs.retain(|run| is_recent(run) && is_watched(&tenant.config.repositories[repository], run));

    let known = known(observer, name, repository, &runs).await?;
    let listed: HashSet<Attempt> = runs.iter().map(|run| (run.id.clone(), run.attempt)).collect();
    let is_news =
        |run: &Run| known.get(&(run.id.clone(), run.attempt)).is_none_or(|&finished| !finished && run.is_finished());
    // A webhook may have brought the latest attempt alone. Attempts from before the horizon are never on record.
    let may_be_hooked = |run: &Run| client.kind() == ProviderKind::Github && run.created_at.as_millisecond() >= horizon;
    // A list shows only a run's latest attempt, and one before it may have failed unseen.
    let earlier = runs.iter().filter(|&run| is_news(run) || may_be_hooked(run)).flat_map(|run| {
        (1..run.attempt).map(move |attempt| ((run.id.clone(), attempt), None::<String>, run.created_at))
    });
    let mut wanted: Vec<Wanted> = earlier.filter(|(attempt, ..)| !known.contains_key(attempt)).collect();
    let unseen: Vec<Attempt> = wanted.iter().map(|(attempt, ..)| attempt.clone()).collect();
    runs.retain(is_news);
    wanted.extend(
        unfinished(observer, name, repository, client.kind() == ProviderKind::Github)
            .await?
            .into_iter()
            .filter(|(attempt, ..)| !listed.contains(attempt)),
    );

    let (mut gone, mut etags) = (Vec::new(), Vec::new());
    for (attempt, etag, created_at) in wanted {
        if error.is_none() {
            match client.run_if_changed(&attempt.0, Some(attempt.1), etag.as_deref(), requests).await {
                Ok(None) => continue,
                Ok(Some(run)) => {
                    etags.push((attempt, run.etag));
                    // Asked for by attempt, GitHub dates a rerun from its own start, which would misplace it.
                    runs.push(Run { created_at, ..run.value });
                    continue;
                }
                Err(exhibit_ci::Error::NotFound | exhibit_ci::Error::Denied(_)) => {
                    gone.push(attempt);
                    continue;
                }
                Err(failed) => error = Some(failed),
            }
        }
        // The run waits for the next poll, which must then list it again.
        if unseen.contains(&attempt) {
            runs.retain(|run| run.id != attempt.0);
            cursor = before.clone();
        }
    }

    let mut transaction = store.begin().await?;
    if !runs.is_empty() {
        History::open(observer, &mut transaction, tenant, repository).await?.record(runs).await?;
    }
    let this_attempt = format!("{REPOSITORY} AND run_id = $3 AND attempt = $4 AND outcome = 'running'");
    for ((id, attempt), etag) in &etags {
        let sql = format!("UPDATE ci_runs SET etag = $5 WHERE {this_attempt}");
        transaction.execute(&sql, args![name, repository, id.as_str(), i64::from(*attempt), etag.as_deref()]).await?;
    }
    for (id, attempt) in &gone {
        let sql = format!("DELETE FROM ci_runs WHERE {this_attempt}");
        transaction.execute(&sql, args![name, repository, id.as_str(), i64::from(*attempt)]).await?;
    }
    if cursor != before {
        job.save(&mut transaction, &cursor).await?;
    }
    let wait = match &error {
        Some(exhibit_ci::Error::RateLimited { retry_after }) => settings.poll_interval.max(*retry_after),
        _ => settings.poll_interval,
    };
    let problem = error.map(|error| error.to_string()).or(problem);
    if let (Some(problem), 0) = (&problem, job.failures) {
        tracing::warn!(tenant = name, repository, problem, "a poll was not complete");
    }
    job.finish(
        transaction,
        problem.as_deref().map_or(Next::Succeeded(Some(wait)), |problem| Next::Failed(problem, wait)),
    )
    .await
}

/// Whether each attempt that is on record, of runs as old as these, has finished.
async fn known(
    observer: &Observer,
    tenant: &str,
    repository: &str,
    runs: &[Run],
) -> Result<HashMap<Attempt, bool>, Error> {
    let Some(oldest) = runs.iter().map(|run| run.created_at.as_millisecond()).min() else { return Ok(HashMap::new()) };
    let sql =
        format!("SELECT run_id, attempt, outcome <> 'running' FROM ci_runs WHERE {REPOSITORY} AND created_at >= $3");
    let rows = observer.store.all(&sql, args![tenant, repository, oldest]).await?;
    rows.iter().map(|row| Ok(((row.get(0)?, row.get::<i64>(1)? as u32), row.get(2)?))).collect()
}

/// Without an ETag each look costs quota, and a pipeline may wait for a person for weeks. So after its first hour, such a
/// run is looked at less often the older it is.
async fn unfinished(
    observer: &Observer,
    tenant: &str,
    repository: &str,
    has_etags: bool,
) -> Result<Vec<Wanted>, Error> {
    let sql = format!(
        "SELECT run_id, attempt, etag, created_at FROM ci_runs WHERE {REPOSITORY} AND outcome = 'running' \
         AND ($4 OR {{now}} - seen_at >= ({{now}} - created_at - 3600000) / 20) ORDER BY RANDOM() LIMIT $3"
    );
    let rows = observer.store.all(&sql, args![tenant, repository, MAX_FOLLOWED, has_etags]).await?;
    rows.iter()
        .map(|row| {
            let created_at = Timestamp::from_millisecond(row.get::<i64>(3)?).unwrap_or_default();
            Ok(((row.get(0)?, row.get::<i64>(1)? as u32), row.get(2)?, created_at))
        })
        .collect()
}
