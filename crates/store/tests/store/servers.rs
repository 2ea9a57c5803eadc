//! PostgreSQL as it is really run: behind a pooler, with TLS, with a replica, and beside other applications.

use std::time::Duration;

use baton_store::{Database, Error, Store};
use baton_store::{Hint, ReplicaId};
use baton_testkit::postgres::{self, Pooler, Postgres, Replicated, psql};
use tokio::{sync::mpsc, task::JoinSet, time::timeout};

use crate::*;

#[tokio::test]
async fn hints_pass_between_registries_and_nothing_stays_set_on_a_poolers_connections() {
    let Some(server) = Postgres::start() else { return };
    let Some(pooler) = Pooler::start(&server) else { return };
    for url in [server.url(), pooler.url()] {
        let database = Database::Postgres(url);
        let stores = join_all([open(&database), open(&database)]).await;
        let (heard, mut hearing) = mpsc::unbounded_channel();
        let (mut exchanges, mut senders) = (JoinSet::new(), Vec::new());
        for (index, store) in stores.iter().enumerate() {
            let (bus, heard, (sender, mut outgoing)) = (store.bus().unwrap().clone(), heard.clone(), mpsc::channel(8));
            senders.push(sender);
            exchanges.spawn(async move {
                let hear = move |hint: &str| heard.send((index, hint.to_owned())).unwrap();
                // Two registries may both try to make the table, and one of them then starts again.
                while bus.exchange(ReplicaId(index as u64), &mut outgoing, hear.clone()).await.is_err() {}
            });
        }
        // A hint is lost while the other side is not listening yet.
        let first = timeout(Duration::from_secs(60), async {
            loop {
                for (to, text) in [(7, "another's"), (1, "搜 '$1")] {
                    senders[0].send(Hint { to: Some(ReplicaId(to)), text: text.to_owned() }).await.unwrap();
                }
                if let Ok(first) = timeout(Duration::from_millis(100), hearing.recv()).await {
                    break first;
                }
            }
        });
        assert_eq!(first.await.unwrap(), Some((1, "搜 '$1".to_owned())));
        join_all((0..8).map(|n| accept(&stores[n % 2], "main", "Go."))).await;
        exchanges.shutdown().await;
    }
    let left = "SELECT current_setting('synchronous_commit'), current_setting('enable_seqscan'),
                (SELECT COUNT(*) FROM pg_prepared_statements), (SELECT COUNT(*) FROM pg_listening_channels())";
    for _ in 0..6 {
        assert_eq!(psql(&pooler.url(), left), "on|on|0|0");
    }
}

#[tokio::test]
async fn a_commit_waits_for_the_disk_although_the_servers_default_does_not() {
    let Some(url) = postgres::database() else { return };
    let store = open(&Database::Postgres(format!("{url}?options=-c%20synchronous_commit%3Doff"))).await;
    psql(&url, "ALTER TABLE entries ADD COLUMN setting TEXT DEFAULT current_setting('synchronous_commit')");
    accept(&store, "main", "Keep this.").await;
    assert_eq!(psql(&url, "SELECT setting FROM entries"), "on");
}

#[tokio::test]
async fn another_applications_tables_are_left_alone() {
    for rows in ["", "INSERT INTO migrations VALUES (1)", "INSERT INTO migrations VALUES (1), (2), (20260101)"] {
        let Some(url) = postgres::database() else { return };
        psql(&url, &format!("CREATE TABLE migrations (version BIGINT PRIMARY KEY); {rows}"));
        let before = psql(&url, "TABLE migrations");
        for _ in 0..2 {
            accept(&open(&Database::Postgres(url.clone())).await, "main", "Go.").await;
        }
        assert_eq!((psql(&url, "TABLE migrations"), psql(&url, "SELECT COUNT(*) FROM runs")), (before, "2".into()));
    }

    let Some(url) = postgres::database() else { return };
    psql(&url, "CREATE TABLE sessions (id TEXT)");
    let store = Store::open(&Database::Postgres(url.clone())).unwrap();
    let refusal = store.migrate().await.unwrap_err().to_string();
    assert!(refusal.contains("\"sessions\"") && refusal.contains("CREATE SCHEMA AUTHORIZATION"), "{refusal}");
    psql(&url, "CREATE SCHEMA AUTHORIZATION baton");
    accept(&open(&Database::Postgres(url.clone())).await, "main", "Go.").await;
    assert_eq!(psql(&url, "SELECT COUNT(*) FROM public.sessions"), "0");
}

#[tokio::test]
async fn a_url_with_two_servers_follows_the_primary() {
    let Some(mut servers) = Replicated::start() else { return };
    let store = open(&Database::Postgres(servers.url())).await;
    for (count, session) in ["first", "second"].into_iter().enumerate() {
        accept(&store, session, "Keep this.").await;
        servers.fail_over();
        assert_eq!(store.read(|tables| tables.live_runs()).await.unwrap(), count as i64 + 1);
    }
}

/// `modern` names 127.0.0.1 and has an issuer. `old` and `own` follow PostgreSQL's manual, and name localhost.
const CERTIFICATES: &str = r#"
    key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    for name in ca stranger; do openssl req -x509 $key -subj /CN=$name -keyout $name.key -out $name.crt; done
    openssl req -x509 $key -subj /CN=localhost -keyout own.key -out own.crt
    openssl req -x509 $key -subj /CN=localhost -CA ca.crt -CAkey ca.key -keyout modern.key -out modern.crt \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    for pair in old=localhost client=baton; do
        openssl req -new $key -subj /CN=${pair#*=} -keyout ${pair%=*}.key |
            openssl x509 -req -CA ca.crt -CAkey ca.key -out ${pair%=*}.crt
    done
    chmod 600 *.key; echo 'ssl = on' >>postgresql.conf"#;

#[tokio::test]
async fn each_sslmode_accepts_and_refuses_what_it_should() {
    let Some(server) = Postgres::start() else { return };
    server.shell(CERTIFICATES);
    let check = async |certificate: &str, access: &str, cases: &[(&str, &str, Result<(), &str>)]| {
        server.shell(&format!(
            "cp {certificate}.crt server.crt; cp {certificate}.key server.key; echo '{access}' >pg_hba.conf
             echo \"ssl_ca_file = 'ca.crt'\" >>postgresql.conf"
        ));
        server.crash();
        server.restart();
        for (host, query, expected) in cases {
            let query = query.replace('~', &server.folder().to_string_lossy());
            let url = format!("{}?hostaddr=127.0.0.1&{query}", server.url().replace("127.0.0.1", host));
            let outcome = Store::open(&Database::Postgres(url))
                .unwrap()
                .migrate()
                .await
                .map_err(|error: Error| error.to_string());
            let is_expected = match (&outcome, expected) {
                (Err(error), Err(cause)) => error.contains(cause),
                _ => outcome.is_ok() && expected.is_ok(),
            };
            assert!(is_expected, "{certificate} at {host} with {query}: {outcome:?}");
        }
    };
    let (encrypted, address) = ("hostssl all all 127.0.0.1/32 trust", "127.0.0.1");
    let modern = [
        (address, "", Ok(())),
        (address, "sslmode=allow", Ok(())),
        (address, "sslmode=disable", Err("pg_hba.conf")),
        (address, "sslmode=require", Err("sslrootcert=FILE")),
        (address, "sslrootcert=system", Err("certificate")),
        (address, "sslmode=require&sslrootcert=~/stranger.crt", Err("certificate")),
        (address, "sslmode=verify-full&sslrootcert=~/ca.crt&ssl_max_protocol_version=TLSv1.2", Ok(())),
        ("localhost", "sslmode=verify-ca&sslrootcert=~/ca.crt", Ok(())),
        ("localhost", "sslmode=verify-ca&sslrootcert=~/stranger.crt", Err("certificate")),
        ("localhost", "sslmode=verify-full&sslrootcert=~/ca.crt", Err("not valid for name")),
    ];
    check("modern", encrypted, &modern).await;
    for (certificate, root) in [("old", "ca"), ("own", "own")] {
        let verified = format!("sslmode=verify-full&sslrootcert=~/{root}.crt");
        let cases = [
            (address, "", Ok(())),
            ("localhost", &*verified, Ok(())),
            (address, &*verified, Err("certificate")),
            ("localhost", "sslmode=verify-ca&sslrootcert=~/stranger.crt", Err("certificate")),
        ];
        check(certificate, encrypted, &cases).await;
    }
    let identified =
        [(address, "sslcert=~/client.crt&sslkey=~/client.key", Ok(())), (address, "", Err("client certificate"))];
    check("modern", "hostssl all all 127.0.0.1/32 cert", &identified).await;
    check("modern", "hostnossl all all 127.0.0.1/32 trust", &[(address, "", Ok(()))]).await;
}
