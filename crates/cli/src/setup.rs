//! The commands that need no service: `init`, `backup`, `schema`, `token` and `dashboard`.

use std::{
    fs::{DirBuilder, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use baton_config::{Environment, Loader, TokenError};

use crate::{client, error::Error, view::output::print};

/// Creates the folders above `file`, for their owner alone.
pub fn create_folder_of(file: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(file.parent().unwrap_or(file))
}

/// Writes a first config, and never replaces one.
pub fn init(loader: &Loader, environment: &Environment) -> Result<(), Error> {
    let path = loader.path();
    let write = || {
        create_folder_of(&path)?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        file.write_all(baton_config::starter(environment).as_bytes())
    };
    match write() {
        Ok(()) => print(format_args!(
            "Wrote {}.\nIts agents work in folders of their own, and no longer in the current one, until you give them a \
             `workspace`.\nEdit it, then run `baton check` and `baton chat`.",
            path.display()
        )),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.is_file() => Err(Error::ConfigExists(path)),
        Err(cause) => Err(Error::StateFile { path, cause }),
    }
}

/// Prints the config's JSON Schema.
pub fn schema() -> Result<(), Error> {
    print(baton_config::schema().trim_end())
}

/// Prints the gateway's token, which is generated now if there is none yet.
pub fn token(loader: &Loader) -> Result<(), Error> {
    print(loader.load_for_client()?.gateway.token()?.expose().map_err(TokenError::from)?)
}

/// Prints the dashboard's address with the token. Browsers send no fragment, so it reaches no server's log.
pub fn dashboard(loader: &Loader, url: Option<&str>) -> Result<(), Error> {
    let config = loader.load_for_client()?;
    let token = client::token(&config, url)?;
    let encoded: String =
        url::form_urlencoded::byte_serialize(token.expose().map_err(TokenError::from)?.as_bytes()).collect();
    print(format_args!("{}/#token={}", client::address(&config, url), encoded.replace('+', "%20")))
}

/// Copies the database to a new file.
pub fn back_up(loader: &Loader, file: &Path) -> Result<(), Error> {
    let config = loader.load_for_client()?;
    let url = config.environment.get("BATON_DATABASE_URL").map(str::to_owned);
    let baton_store::Database::Sqlite(database) = baton_store::Database::named(url, &config.state_dir) else {
        return Err(Error::Usage("the database is PostgreSQL; back it up with pg_dump".into()));
    };
    baton_store::back_up(&database, file).map_err(|error| Error::Usage(error.to_string()))?;
    print(format_args!("Copied {} to {}.", database.display(), file.display()))
}
