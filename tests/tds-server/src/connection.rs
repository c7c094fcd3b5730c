//! One connection, from its first byte to its last.

use crate::{
    ACCESS_TOKEN, BulkRows, Credentials, Login, PASSWORD, Point, USER,
    engine::{Database, Session, SessionId},
    error::{BAD_STREAM, Error, Result, UNSUPPORTED},
    server::Shared,
    types::Collation,
    wire::{
        bulk_rows::Counter,
        login,
        packets::{self, Packets},
        request::Request,
        response::Response,
    },
};
use std::{
    mem,
    net::TcpStream,
    sync::{Arc, atomic::Ordering::SeqCst},
};

pub fn serve(socket: TcpStream, id: SessionId, shared: &Arc<Shared>) -> Result<()> {
    let mut packets = Packets::new(socket)?;
    let login = login::negotiate(&mut packets, &shared.certificates)?;
    let Some(database) = log_in(&mut packets, &login, shared)? else { return Ok(()) };
    let mut session = Session::new(id, shared.clone(), database, restricted_user(&login));
    loop {
        match answer(&mut packets, &mut session, shared) {
            Err(Error::Killed) => {
                return packets.send(&mem::take(&mut session.response).cut_short());
            }
            outcome => packets.send(&session.conclude(outcome)?)?,
        }
    }
}

fn restricted_user(login: &Login) -> Option<String> {
    match &login.credentials {
        Credentials::Password { user, .. } if user != USER => Some(user.clone()),
        _ => None,
    }
}

fn log_in(packets: &mut Packets, login: &Login, shared: &Shared) -> Result<Option<Arc<Database>>> {
    shared.logins.lock().unwrap().push(login.clone());
    let is_known = match &login.credentials {
        Credentials::Password { user, password } if user == USER => password == PASSWORD,
        Credentials::Password { user, password } => {
            shared.passwords.lock().unwrap().get(user) == Some(password)
        }
        Credentials::AccessToken(token) => token == ACCESS_TOKEN,
    };
    let name = if login.database.is_empty() { "master" } else { &login.database };
    let database = shared.databases.lock().unwrap().get(&name.to_lowercase()).cloned();
    let database = database.filter(|it| restricted_user(login).is_none_or(|user| it.admits(&user)));
    let redirect = shared.redirect.lock().unwrap().clone();
    let mut response = Response::default();
    let mut admitted = None;
    match (shared.faults.pass(Point::Login), redirect, database) {
        (Err(Error::Refused(number, message)), ..) => response.error(number, &message),
        (Err(Error::Stalled), ..) => return packets.read_packet(&mut Vec::new()).map(|_| None),
        (Err(error), ..) => return Err(error),
        _ if !is_known => response.error(18456, "Login failed for user."),
        (_, Some((server, port)), _) => {
            response.logged_in(login, name, Collation::SERVER);
            response.redirect(&server, port);
        }
        (.., None) => {
            // Azure does not tell a token's holder that it is the database that is missing.
            if let Credentials::Password { .. } = login.credentials {
                let message = format!("Cannot open database \"{name}\" requested by the login.");
                response.error(4060, &message);
            }
            response.error(18456, "Login failed for user.");
        }
        (.., Some(database)) => {
            response.logged_in(login, name, database.collation);
            admitted = Some(database);
        }
    }
    packets.send(&response.finish())?;
    packets.size = login.packet_size;
    Ok(admitted)
}

fn answer(packets: &mut Packets, session: &mut Session, shared: &Shared) -> Result<()> {
    let mut message = Vec::new();
    let first = packets.read_packet(&mut message)?;
    let expected_load = session.expected_load.take();
    if first.kind == packets::BULK_LOAD {
        let fault = shared.faults.pass(Point::BulkLoad);
        if matches!(fault, Err(Error::Cut)) {
            return fault;
        }
        let mut counter = Counter::default();
        let bytes = match shared.bulk_rows {
            BulkRows::Store => packets.read_rest(first, &mut message).map(|()| message.len())?,
            BulkRows::Discard => {
                packets.stream_rest(first, &mut message, |unread| counter.consume(unread))?
            }
        };
        shared.bulk_bytes.fetch_add(bytes, SeqCst);
        fault?;
        let Some(load) = expected_load else {
            refuse!(BAD_STREAM, "Rows came with no INSERT BULK.")
        };
        return match shared.bulk_rows {
            BulkRows::Store => session.bulk_load(&load, &message),
            BulkRows::Discard => Ok(session.response.done(Some(counter.rows))),
        };
    }
    packets.read_rest(first, &mut message)?;
    let request = match first.kind {
        packets::ATTENTION => return Ok(session.response.attention()),
        _ if expected_load.is_some() => refuse!(4022, "Bulk load data was expected but not sent."),
        packets::SQL_BATCH => Request::batch(&message)?,
        packets::RPC => Request::procedure_call(&message)?,
        kind => refuse!(UNSUPPORTED, "Packets of type {kind} are not supported."),
    };
    shared.requests.lock().unwrap().push(request.sql.clone());
    shared.faults.pass_sql(&request.sql)?;
    session.request(request)
}
