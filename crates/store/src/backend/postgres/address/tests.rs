use tokio_postgres::config::SslMode;

use super::*;

/// Each server as `user:password@host:port/database`.
fn servers(address: &str, variables: &[(&str, &str)]) -> Vec<String> {
    let variable =
        |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned());
    let address = Address::parse_with(address, &variable).unwrap();
    let show = |Server { name, config, .. }: &Server| {
        let password = str::from_utf8(config.get_password().unwrap_or_default()).unwrap();
        format!(
            "{}:{password}@{name}/{}",
            config.get_user().unwrap_or_default(),
            config.get_dbname().unwrap_or_default()
        )
    };
    address.0.list.iter().map(show).collect()
}

#[test]
fn an_address_is_read_as_libpq_reads_it() {
    for (address, expected) in [
        ("postgres://u:p@h/d", "u:p@h:5432/d"),
        (" postgresql://u:p%40%27%5C@h:1/d%20b?\n", r"u:p@'\@h:1/d b"),
        ("postgres://u:a/b+c==@h/d", "u:a/b+c==@h:5432/d"),
        ("postgres://h:1/d?user=u@corp&password=sslmode=verify-full", "u@corp:sslmode=verify-full@h:1/d"),
        ("postgres://u@a,[::1]:2/d?target_session_attrs=primary", "u:@a:5432/d u:@::1:2/d"),
        ("postgres://u@ignored/d?host=a,b&port=7", "u:@a:7/d u:@b:7/d"),
        ("postgres://u@%2Frun%2Fpg/d", "u:@/run/pg:5432/d"),
        (
            "postgres:///d?hostaddr=127.0.0.1&gssencmode=disable&client_encoding=utf8&keepalives_count=3",
            ":@127.0.0.1:5432/d",
        ),
        (r"host = h user=u password='a \'b' dbname=d sslmode=allow", "u:a 'b@h:5432/d"),
    ] {
        assert_eq!(servers(address, &[]).join(" "), expected, "{address}");
    }
}

#[test]
fn a_service_the_variables_and_the_password_file_fill_in_what_is_missing() {
    let home = tempfile::tempdir().unwrap();
    fs::write(
        home.path().join(".pg_service.conf"),
        "[other]\nport=9\n[main]\r\nhost=a,b\r\nuser=x\r\n[last]\nport=8\n",
    )
    .unwrap();
    fs::write(home.path().join(".pgpass"), "#a:*:*:*:no\nb:5:d:u:for\\:b\n*:*:*:u:any\n").unwrap();
    let variables = [("HOME", home.path().to_str().unwrap()), ("PGPORT", "5"), ("PGHOST", "unused")];
    assert_eq!(servers("postgres://u@/d?service=main", &variables), ["u:any@a:5/d", "u:for:b@b:5/d"]);
}

#[test]
fn tls_is_preferred_unless_the_address_says_otherwise() {
    for (query, first) in [("", SslMode::Prefer), ("sslmode=disable", SslMode::Disable), ("ssl=true", SslMode::Require)]
    {
        let address = Address::parse_with(&format!("postgres://h/d?{query}"), &|_| None).unwrap();
        assert_eq!(address.0.tls.attempts()[0], first, "{query}");
    }
}

#[test]
fn a_refusal_names_the_cause_and_never_the_password() {
    for (address, cause) in [
        ("mysql://u:hunter2@h/d", "write it as"),
        ("mysql://u:hunter2@h/d?a=b", "write it as"),
        ("postgres://u:x@hunter2@h/d", "%40"),
        ("postgres://u:hunter2@h:x/d", "port"),
        ("postgres://u:hunter2@h/d?sslmode=on", "sslmode must be"),
        ("postgres://u:hunter2@h/d?require_auth=gss", "require_auth is not supported"),
        ("postgres://u:hunter2@h/d?connect_timeout=soon", "connect_timeout"),
        ("postgres://u:hunter2@h/d?target_session_attrs=standby", "must write"),
        ("postgres://u:hunter2@h/d?sslmode=verify-ca&sslrootcert=/missing.pem", "sslrootcert /missing.pem"),
    ] {
        let refusal = Address::parse_with(address, &|_| None).err().unwrap().to_string();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{address}: {refusal}");
    }
}
