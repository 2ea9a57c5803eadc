//! A connection's parameters, gathered as libpq does: the address, then its service, then `PG…` variables.

use std::{collections::BTreeMap, fs, path::PathBuf};

use super::{invalid, syntax};
use crate::Result;

/// Looks up an environment variable.
pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

const VARIABLES: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
];

/// The parameters that nothing has taken yet. It has no `Debug`, because one of them is a password.
pub(super) struct Parameters {
    values: BTreeMap<String, String>,
    home: Option<PathBuf>,
}

impl Parameters {
    pub(super) fn gather(address: &str, variable: Variables) -> Result<Self> {
        let given = syntax::parse(address.trim()).filter(|given| !given.is_empty());
        let given = given.ok_or_else(|| invalid("write it as postgres://user:password@host:5432/database"))?;
        let mut this = Self { values: given.into_iter().collect(), home: variable("HOME").map(PathBuf::from) };
        // JDBC's spelling and libpq's old one.
        for (key, on) in [("ssl", "true"), ("requiressl", "1")] {
            if this.take(key).is_some_and(|value| value == on) {
                this.or_default("sslmode", "require");
            }
        }
        if let Some(service) = this.take("service").or_else(|| variable("PGSERVICE")) {
            this.add_service(&service, variable)?;
        }
        for (key, name) in VARIABLES {
            if let Some(value) = variable(name) {
                this.or_default(key, &value);
            }
        }
        Ok(this)
    }

    fn add_service(&mut self, service: &str, variable: Variables) -> Result<()> {
        let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| self.in_home(".pg_service.conf"));
        let shared = variable("PGSYSCONFDIR").map(|folder| PathBuf::from(folder).join("pg_service.conf"));
        for text in own.into_iter().chain(shared).filter_map(|file| fs::read_to_string(file).ok()) {
            let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
            if lines.any(|line| line == format!("[{service}]")) {
                for (key, value) in
                    lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='))
                {
                    self.or_default(key, value);
                }
                return Ok(());
            }
        }
        Err(invalid(format!("there is no service {service:?} in PGSERVICEFILE or ~/.pg_service.conf")))
    }

    pub(super) fn or_default(&mut self, key: &str, value: &str) {
        self.values.entry(key.to_owned()).or_insert_with(|| value.to_owned());
    }

    /// Takes a parameter out. An empty one counts as absent.
    pub(super) fn take(&mut self, key: &str) -> Option<String> {
        self.values.remove(key).filter(|value| !value.is_empty())
    }

    /// Takes a parameter that lists one value for each server.
    pub(super) fn take_list(&mut self, key: &str) -> Vec<String> {
        self.take(key).map_or(Vec::new(), |list| list.split(',').map(str::to_owned).collect())
    }

    /// Takes a parameter that names a file. Without it, the file `default` in the home folder counts, if it exists.
    pub(super) fn take_file(&mut self, key: &str, default: &str) -> Option<PathBuf> {
        self.take(key).map(PathBuf::from).or_else(|| self.in_home(default))
    }

    fn in_home(&self, name: &str) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(name)).filter(|file| file.exists())
    }

    pub(super) fn into_rest(self) -> impl Iterator<Item = (String, String)> {
        self.values.into_iter().filter(|(_, value)| !value.is_empty())
    }
}

/// The password on the first line of a password file that matches a host, port, database and user.
pub(super) fn password_in(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(characters.next()),
                other => fields.last_mut()?.push(other),
            }
        }
        let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| matches)
    })
}
