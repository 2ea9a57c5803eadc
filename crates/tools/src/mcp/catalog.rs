//! A server's tools as it last listed them, and how long that list holds.

use std::sync::Arc;
use std::time::Duration;

use baton_domain::Schema;
use parking_lot::Mutex;
use rmcp::model::{
    ClientConfig, ClientRequest, Implementation, ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::NotificationContext;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::schema;

/// How long a list holds if its server does not say. Many servers have no way to announce a change.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const MOST_PAGES: usize = 100;
const RESUBSCRIBE_AFTER: Duration = Duration::from_secs(15);

pub(super) struct Tool {
    /// The server's own name for it.
    pub name: String,
    pub description: String,
    pub parameters: Schema,
}

#[derive(Clone, Default)]
pub(super) struct Catalog(Arc<Mutex<Listing>>);

#[derive(Default)]
struct Listing {
    /// Sorted by name.
    tools: Arc<[Tool]>,
    expires: Option<Instant>,
    /// Counts the server's notices. A list that was asked for before the latest is out of date when it arrives.
    changes: u64,
}

impl Catalog {
    pub fn tools(&self) -> Arc<[Tool]> {
        self.0.lock().tools.clone()
    }

    pub fn has_expired(&self) -> bool {
        self.0.lock().expires.is_none_or(|expires| expires <= Instant::now())
    }

    /// Keeps the list for `span` more, because no better one can be had.
    pub fn keep_for(&self, span: Duration) {
        self.0.lock().expires = Some(Instant::now() + span);
    }

    fn expire(&self) {
        let mut listing = self.0.lock();
        listing.expires = None;
        listing.changes += 1;
    }

    /// Reads the list as plain JSON, so that one malformed tool does not cost the server all its others.
    pub async fn refresh(&self, peer: &Peer<RoleClient>) -> Result<(), ServiceError> {
        let changes = self.0.lock().changes;
        let (mut tools, mut cursor, mut lifetime) = (Vec::new(), None, LONGEST_LIFETIME);
        for _ in 0..MOST_PAGES {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let page = peer.send_request(ClientRequest::ListToolsRequest(request)).await?;
            let page = serde_json::to_value(page).unwrap_or_default();
            tools.extend(page["tools"].as_array().ok_or(ServiceError::UnexpectedResponse)?.iter().filter_map(tool));
            lifetime = lifetime.min(page["ttlMs"].as_u64().map_or(DEFAULT_LIFETIME, Duration::from_millis));
            cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
            if cursor.is_none() {
                tools.sort_by(|a, b| a.name.cmp(&b.name));
                tools.dedup_by(|a, b| a.name == b.name);
                let mut listing = self.0.lock();
                listing.tools = tools.into();
                listing.expires = (listing.changes == changes).then(|| Instant::now() + lifetime);
                return Ok(());
            }
        }
        Err(ServiceError::ListPaginationExceeded { max_pages: MOST_PAGES })
    }

    /// Asks for notices of changes. From revision 2026-07-28 on, a server sends none unasked.
    pub async fn subscribe(self, peer: Peer<RoleClient>) {
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = Some(true);
        while !peer.is_transport_closed() {
            if let Ok(mut notices) = peer.listen(filter.clone()).await {
                // A change may have come before the subscription began.
                self.expire();
                while let Ok(Some(_)) = notices.next().await {
                    self.expire();
                }
            }
            sleep(RESUBSCRIBE_AFTER).await;
        }
    }
}

impl ClientHandler for Catalog {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.client_info = Implementation::new("baton", env!("CARGO_PKG_VERSION"));
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.expire();
    }
}

fn tool(listed: &Value) -> Option<Tool> {
    Some(Tool {
        name: listed["name"].as_str()?.to_owned(),
        description: listed["description"].as_str().unwrap_or_default().to_owned(),
        parameters: schema::acceptable(&listed["inputSchema"]).into(),
    })
}
