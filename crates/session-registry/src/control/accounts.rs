//! API keys, their secrets for callbacks, and what each has used.

use baton_domain::{Principal, Timestamp, Usage};
use baton_proto::{WireError, parse, parse_optional, registry::v1 as internal, required, v1 as pb, wire};
use baton_transitions::{ApiKey, Reason};
use tonic::{Code, Status};

use super::{Control, caller::Need};
use crate::{signals::Signal, status::status, upkeep::callbacks};

const DEFAULT_DAYS: u32 = 30;

impl Control {
    pub(super) async fn identify(
        &self,
        shown: internal::AuthenticateRequest,
    ) -> Result<internal::AuthenticateResponse, Status> {
        let wrong =
            || status(Reason::KeyInvalid.refusal("this is not a key of this Baton; check that it was copied whole"));
        let name = shown.name.parse().map_err(|_| wrong())?;
        // These are digests, so the time that a comparison takes says nothing about a secret.
        let key = match self.0.look(move |engine| engine.key(&name)).await {
            Ok(key) if key.digest == shown.digest => key,
            Err(failure) if failure.code() != Code::NotFound => return Err(failure),
            _ => return Err(wrong()),
        };
        Ok(internal::AuthenticateResponse { key: Some(view(self.valid_key(key.name).await?, None)) })
    }

    pub(super) async fn add_key(
        &self,
        request: internal::StoreKeyRequest,
    ) -> Result<internal::StoreKeyResponse, Status> {
        let asked = required("key", request.key)?;
        if asked.usd_per_day.is_some_and(|usd| !(usd.is_finite() && usd > 0.0)) {
            return Err(
                WireError::Invalid("usd_per_day", "give a number above 0, or none for no limit".to_owned()).into()
            );
        }
        let key = ApiKey {
            name: parse("name", &asked.name)?,
            digest: request.digest,
            agent: parse_optional("agent_id", &asked.agent_id)?,
            usd_per_day: asked.usd_per_day,
            read_only: asked.read_only,
            workspace: asked.workspace,
            created: Timestamp::default(),
            revoked: None,
            spent: (0, 0.0),
        };
        let stored = self.0.transact(move |engine| engine.create_key(key.clone())).await?;
        Ok(internal::StoreKeyResponse { key: Some(view(stored, None)) })
    }

    pub(super) async fn keys(&self) -> Result<pb::ListKeysResponse, Status> {
        let listing = self.0.look(|engine| {
            let today = engine.now().day();
            let (keys, spending) = (engine.records::<ApiKey>()?, engine.spending(today, None)?);
            let spent = |name: &str| {
                spending.iter().filter(|it| it.principal.name() == name).fold(0.0, |sum, it| sum + it.usage.usd)
            };
            Ok(keys.into_iter().map(|(name, key)| view(key, Some(spent(&name)))).collect())
        });
        Ok(pb::ListKeysResponse { keys: listing.await? })
    }

    pub(super) async fn revoke(&self, request: pb::RevokeKeyRequest) -> Result<pb::RevokeKeyResponse, Status> {
        let name = parse("name", &request.name)?;
        let signal = Signal::KeyRevoked(Clone::clone(&name));
        self.0.transact(move |engine| engine.revoke_key(&name)).await?;
        self.0.signal(signal);
        Ok(pb::RevokeKeyResponse {})
    }

    pub(super) async fn secret(
        &self,
        request: pb::GetSigningSecretRequest,
    ) -> Result<pb::GetSigningSecretResponse, Status> {
        let principal = self.account(&request.name)?.unwrap_or_default();
        let secret = self.0.transact(move |engine| {
            if let Principal::Key(name) = &principal {
                engine.key(name)?;
            }
            callbacks::secret_of(engine, &principal)
        });
        Ok(pb::GetSigningSecretResponse { secret: secret.await? })
    }

    pub(super) async fn usage(&self, request: pb::GetUsageRequest) -> Result<pb::GetUsageResponse, Status> {
        let (principal, days) =
            (self.account(&request.key)?, if request.days == 0 { DEFAULT_DAYS } else { request.days });
        let reading = self.0.look(move |engine| {
            let first = engine.now().day() - i64::from(days) + 1;
            engine.spending(first, principal.as_ref())
        });
        let mut total = Usage::default();
        let rows = reading.await?.into_iter().map(|row| {
            total += row.usage;
            let midnight = jiff::Timestamp::from_second(row.day * 86_400).unwrap_or_default().to_string();
            let day = midnight.split('T').next().unwrap_or_default().to_owned();
            let key = row.principal.name().to_owned();
            pb::UsageRow { day, key, agent_id: row.agent, model: row.model, usage: Some(row.usage.into()) }
        });
        Ok(pb::GetUsageResponse { rows: rows.collect(), total: Some(total.into()) })
    }

    /// The account that a name stands for, or else the caller's own. Only the operator can name another's.
    pub(super) fn account(&self, name: &str) -> Result<Option<Principal>, Status> {
        let named = parse_optional("key", name)?.map(Principal::Key);
        if named.is_some() && named != self.scope() {
            self.require(Need::Operator).map_err(status)?;
        }
        Ok(named.or(self.scope()))
    }
}

fn view(key: ApiKey, usd_today: Option<f64>) -> pb::Key {
    pb::Key {
        name: key.name.to_string(),
        agent_id: wire::text(key.agent),
        usd_per_day: key.usd_per_day,
        read_only: key.read_only,
        workspace: key.workspace,
        create_time: Some(wire::time(key.created)),
        revoke_time: key.revoked.map(wire::time),
        usd_today: usd_today.unwrap_or_default(),
    }
}
