//! Tells clients that the list of tools has changed, when the policy's file has.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use ::rmcp::model::ServerCapabilities;
use ::rmcp::service::SubscriptionContext;
use ::rmcp::{Peer, RoleServer, ServerHandler};

use super::{Handled, Protected};
use crate::server::Catalog;

/// Calls `announce` after each change, for as long as `is_open` holds.
async fn watch<F: Future>(catalog: &Catalog, is_open: impl Fn() -> bool, announce: impl Fn() -> F) {
    let mut told = catalog.policy_version();
    while is_open() {
        tokio::time::sleep(Catalog::POLL_GAP).await;
        let version = catalog.policy_version();
        if std::mem::replace(&mut told, version) != version && catalog.may_change_lists() {
            announce().await;
        }
    }
}

impl<H: ServerHandler> Protected<H> {
    pub(super) fn catalog(&self) -> &Catalog {
        self.protection.0.tools.catalog()
    }

    pub(super) fn advertise_changes(&self, capabilities: &mut ServerCapabilities) {
        if let Some(tools) =
            capabilities.tools.as_mut().filter(|_| self.catalog().may_change_lists())
        {
            tools.list_changed = Some(true);
        }
    }

    /// For a client that has made a handshake.
    pub(super) fn announce_changes_to(&self, peer: Peer<RoleServer>) {
        let catalog = self.catalog().clone();
        if catalog.has_policy_file() {
            tokio::spawn(async move {
                watch(&catalog, || !peer.is_transport_closed(), || peer.notify_tool_list_changed())
                    .await;
            });
        }
    }

    /// The server's own `listen`, with the policy's changes added.
    pub(super) async fn listen_for_changes(&self, context: SubscriptionContext) -> Handled<()> {
        let (catalog, sink) = (self.catalog(), context.sink().clone());
        if !catalog.has_policy_file() {
            return self.server.listen(context).await;
        }
        let mut changes = pin!(watch(catalog, || true, || sink.notify_tool_list_changed()));
        let mut own = pin!(self.server.listen(context));
        poll_fn(|task| {
            let _: Poll<()> = changes.as_mut().poll(task);
            own.as_mut().poll(task)
        })
        .await
    }
}
