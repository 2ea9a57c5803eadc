//! Where programs and their data lie: in the system, on the `PATH`, and in the user's toolchains.

use std::path::{Path, PathBuf};

use baton_config::Environment;

/// System programs and their libraries, which every command may read.
pub(super) const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];

/// What those programs need to know about the machine, for a command that may not read [`REST_OF_SYSTEM`].
#[rustfmt::skip]
pub(super) const SYSTEM_FACTS: &[&str] = &[
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/timezone", "/etc/locale.alias", "/etc/os-release",
    "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/gitconfig", "/etc/mime.types", "/etc/fonts",
    "/etc/terminfo", "/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/gai.conf", "/etc/services",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
    "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/sys/devices/system/cpu",
];

/// What everyday work needs. `resolv.conf` is named because it is often a link into `/run`.
#[rustfmt::skip]
pub(super) const REST_OF_SYSTEM: &[&str] = &[
    "/etc", "/etc/resolv.conf", "/opt", "/snap", "/sys", "/home/linuxbrew/.linuxbrew", "/var/cache/fontconfig",
    "/var/lib/dpkg", "/var/lib/rpm", "/var/lib/ca-certificates", "/var/lib/texmf",
];

/// The secrets in [`REST_OF_SYSTEM`] that root could read.
#[rustfmt::skip]
pub(super) const ROOTS_SECRETS: &[&str] = &[
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/pki/tls/private",
    "/etc/ssh/ssh_host_rsa_key", "/etc/ssh/ssh_host_ecdsa_key", "/etc/ssh/ssh_host_ed25519_key", "/etc/letsencrypt",
    "/etc/wireguard", "/etc/kubernetes", "/etc/krb5.keytab", "/etc/credstore", "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d", "/etc/NetworkManager/system-connections",
];

/// Toolchains in the home folder. Where one keeps credentials or caches beside its programs, only those are named.
#[rustfmt::skip]
const TOOLCHAINS: &[&str] = &[
    ".rustup", ".cargo/bin", ".cargo/env", ".pyenv", ".nvm", ".volta", ".fnm", ".nodenv", ".bun/bin", ".deno/bin",
    ".asdf", ".tool-versions", ".rbenv", ".rvm", ".gem/ruby", ".sdkman", ".ghcup", ".opam", ".nix-profile", "go/bin",
    "miniconda3", "miniforge3", "anaconda3", ".local/bin", ".local/lib", ".local/pipx", ".local/share/pipx",
    ".local/share/uv/python", ".local/share/uv/tools", ".local/share/mise", ".local/share/fnm",
    ".local/share/pypoetry/venv",
];

/// Variables that say where a toolchain or the trusted certificates are.
#[rustfmt::skip]
pub(crate) const TOOLCHAIN_VARIABLES: &[&str] = &[
    "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "RBENV_ROOT", "SDKMAN_DIR",
    "JAVA_HOME", "GOROOT", "DOTNET_ROOT", "ANDROID_HOME", "CONDA_PREFIX", "VIRTUAL_ENV",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
    "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
];

/// The names of credential files in a toolchain's own folder.
pub(super) const CREDENTIALS: &[&str] = &["credentials", "credentials.toml", ".condarc", ".npmrc", ".netrc", ".env"];

/// What the programs in a `bin` folder look for beside it.
const BESIDE_BIN: &[&str] = &["lib", "lib64", "libexec", "include", "pyvenv.cfg"];

/// Whether every command can run the programs in a folder.
pub(crate) fn is_system_folder(folder: &Path) -> bool {
    SYSTEM.iter().any(|system| folder.starts_with(system))
}

/// The user's programs, as they are named. Some may not exist.
pub(super) fn of_user(search_path: &[PathBuf], home: Option<&Path>, environment: &Environment) -> Vec<PathBuf> {
    let mut paths: Vec<_> = home.into_iter().flat_map(|home| TOOLCHAINS.iter().map(|name| home.join(name))).collect();
    paths.extend(TOOLCHAIN_VARIABLES.iter().filter_map(|name| environment.get(name)).map(PathBuf::from));
    for folder in search_path.iter().filter(|folder| !is_system_folder(folder)) {
        let toolchain = folder.ancestors().find(|above| TOOLCHAINS.iter().any(|name| above.ends_with(name)));
        paths.push(toolchain.unwrap_or(folder).to_owned());
        // What lies beside `~/bin` is the user's own.
        match folder.parent().filter(|prefix| toolchain.is_none() && Some(*prefix) != home) {
            Some(prefix) if folder.ends_with("bin") => paths.extend(BESIDE_BIN.iter().map(|name| prefix.join(name))),
            Some(prefix) if folder.ends_with("shims") => paths.push(prefix.to_owned()),
            _ => {}
        }
    }
    paths.sort();
    paths.dedup();
    paths
}
