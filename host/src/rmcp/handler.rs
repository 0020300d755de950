//! Passes on every method of a server but those that concern its tools.

#![expect(deprecated, reason = "a server that still answers these must go on doing so")]

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use ::rmcp::model::*;
use ::rmcp::service::{MaybeSendFuture, NotificationContext, SubscriptionContext};
use ::rmcp::{RoleServer, ServerHandler};

use super::{CallContext, Handled, Protected, internal};

type NoticeContext = NotificationContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

macro_rules! pass_on {
    (async: $($method:ident($($name:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($name: $kind),*) -> impl Future<Output = $output> + MaybeSendFuture + '_ {
            self.server.$method($($name),*)
        }
    )*};
    ($($method:ident($($name:ident: $kind:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($name: $kind),*) -> $output {
            self.server.$method($($name),*)
        }
    )*};
}

#[warn(clippy::missing_trait_methods, reason = "a method that rmcp adds must be passed on too")]
impl<H: ServerHandler> ServerHandler for Protected<H> {
    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: CallContext,
    ) -> Handled<InitializeResult> {
        self.handshake.0.store(true, Ordering::Relaxed);
        let mut result = self.server.initialize(request, context).await?;
        self.advertise_changes(&mut result.capabilities);
        Ok(result)
    }

    async fn discover(&self, context: CallContext) -> Handled<DiscoverResult> {
        let mut result = self.server.discover(context).await?;
        self.advertise_changes(&mut result.capabilities);
        Ok(result)
    }

    fn get_info(&self) -> ServerConfig {
        let mut info = self.server.get_info();
        self.advertise_changes(&mut info.capabilities);
        info
    }

    async fn on_initialized(&self, context: NoticeContext) {
        self.announce_changes_to(context.peer.clone());
        self.server.on_initialized(context).await;
    }

    fn accepted_subscription_filter(
        &self,
        filter: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut accepted = self.server.accepted_subscription_filter(filter);
        if self.catalog().may_change_lists() && filter.tools_list_changed == Some(true) {
            accepted.get_or_insert_default().tools_list_changed = Some(true);
        }
        accepted
    }

    async fn listen(&self, context: SubscriptionContext) -> Handled<()> {
        self.listen_for_changes(context).await
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: CallContext,
    ) -> Handled<GetTaskResult> {
        let caller = self.caller(&context);
        let state = self.server.get_task(request, context).await?;
        let json = serde_json::to_vec(&state).map_err(internal)?;
        let checked = self.catalog().tasks().check_state(&json, &caller);
        checked.map_or(Ok(state), |json| serde_json::from_str(&json).map_err(internal))
    }

    async fn list_tools(&self, page: Page, context: CallContext) -> Handled<ListToolsResult> {
        self.list(page, context).await
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: CallContext,
    ) -> Handled<CallToolResponse> {
        self.call(request, context).await
    }

    pass_on! {
        get_tool(name: &str) -> Option<Tool>;
        negotiate_initialize(request: &InitializeRequestParams) -> Handled<InitializeResult>;
        supported_protocol_versions() -> Cow<'static, [ProtocolVersion]>;
    }

    pass_on! { async:
        ping(context: CallContext) -> Handled<()>;
        complete(request: CompleteRequestParams, context: CallContext) -> Handled<CompleteResult>;
        set_level(request: SetLevelRequestParams, context: CallContext) -> Handled<()>;
        get_prompt(request: GetPromptRequestParams, context: CallContext) -> Handled<GetPromptResponse>;
        list_prompts(page: Page, context: CallContext) -> Handled<ListPromptsResult>;
        list_resources(page: Page, context: CallContext) -> Handled<ListResourcesResult>;
        list_resource_templates(page: Page, context: CallContext)
            -> Handled<ListResourceTemplatesResult>;
        read_resource(request: ReadResourceRequestParams, context: CallContext)
            -> Handled<ReadResourceResponse>;
        read_resource_directory(request: ReadResourceDirectoryRequestParams, context: CallContext)
            -> Handled<ReadResourceDirectoryResult>;
        subscribe(request: SubscribeRequestParams, context: CallContext) -> Handled<()>;
        unsubscribe(request: UnsubscribeRequestParams, context: CallContext) -> Handled<()>;
        update_task(request: UpdateTaskParams, context: CallContext) -> Handled<()>;
        cancel_task(request: CancelTaskParams, context: CallContext) -> Handled<()>;
        list_skills(page: Page, context: CallContext) -> Handled<ListSkillsResult>;
        get_skill(request: GetSkillRequestParams, context: CallContext) -> Handled<GetSkillResult>;
        on_custom_request(request: CustomRequest, context: CallContext) -> Handled<CustomResult>;
        on_cancelled(notification: CancelledNotificationParam, context: NoticeContext) -> ();
        on_progress(notification: ProgressNotificationParam, context: NoticeContext) -> ();
        on_roots_list_changed(context: NoticeContext) -> ();
        on_custom_notification(notification: CustomNotification, context: NoticeContext) -> ();
    }
}
