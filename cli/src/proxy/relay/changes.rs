//! Tells clients that the list of tools has changed with the policy.

use std::sync::Arc;

use argwall::server::Catalog;
use argwall::server::json::{member, with_members};
use argwall::server::jsonrpc::RequestId;
use tokio::sync::watch;
use tokio::task::block_in_place;

use super::conversation::Conversation;
use super::expectation::Expectation;
use super::shared::Relay;

pub(super) const LIST_CHANGED: &str = "notifications/tools/list_changed";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// `object` with `true` at the end of `path`, if all that leads there exists and it is not so already.
fn with_true(object: &[u8], path: &[&str]) -> Option<Vec<u8>> {
    let (name, rest) = path.split_first()?;
    let value = match (member(object, name), rest) {
        (Some(b"true"), []) => return None,
        (_, []) => b"true".to_vec(),
        (inner, _) => with_true(inner.filter(|inner| inner.starts_with(b"{"))?, rest)?,
    };
    Some(with_members(object, &[(name, Some(&value))]))
}

impl Relay {
    /// Runs for as long as the proxy does.
    pub async fn follow_policy(self: Arc<Self>) {
        let catalog = self.catalog();
        let (mut version, mut changed_lists) = (0, catalog.may_change_lists());
        while catalog.has_policy_file() {
            tokio::time::sleep(Catalog::POLL_GAP).await;
            let latest = block_in_place(|| catalog.policy_version());
            if latest != version {
                let changes_lists = catalog.may_change_lists();
                if changed_lists || changes_lists {
                    self.policy_changes.send_replace(());
                }
                (version, changed_lists) = (latest, changes_lists);
            }
        }
    }

    /// Changes whenever clients are to be sent their [`Conversation::change_notifications`].
    pub fn policy_changes(&self) -> watch::Receiver<()> {
        self.policy_changes.subscribe()
    }

    /// The server's answer to `initialize` or `server/discover`, if it must be made to promise those
    /// notifications. Clients do not listen for them otherwise.
    pub(super) fn promise_changes(&self, response: &[u8]) -> Option<Vec<u8>> {
        let path = ["result", "capabilities", "tools", "listChanged"];
        with_true(response, &path).filter(|_| self.catalog().may_change_lists())
    }

    /// The same for the notification that opens a subscription.
    pub(super) fn acknowledge(
        &self,
        conversation: &Conversation,
        message: &[u8],
        params: &[u8],
    ) -> Option<Vec<u8>> {
        let id = RequestId::read(member(member(params, "_meta")?, SUBSCRIPTION_ID)?)?;
        conversation.inspect(&id, |request| match &mut request.expectation {
            Some(Expectation::Subscription { is_acknowledged }) => {
                *is_acknowledged = true;
                Some(())
            }
            _ => None,
        })??;
        let path = ["params", "notifications", "toolsListChanged"];
        with_true(message, &path).filter(|_| self.catalog().may_change_lists())
    }
}

impl Conversation {
    /// One for each subscription or, in the revisions that have none, one for a client that has begun.
    pub fn change_notifications(&self) -> Vec<Vec<u8>> {
        let head = format!(r#"{{"jsonrpc":"2.0","method":"{LIST_CHANGED}""#);
        if !self.handshake(|handshake| handshake.is_per_request) {
            return vec![(head + "}").into_bytes()];
        }
        let head = format!(r#"{head},"params":{{"_meta":{{"{SUBSCRIPTION_ID}":"#);
        self.subscriptions().iter().map(|id| [head.as_bytes(), id, b"}}}"].concat()).collect()
    }
}
