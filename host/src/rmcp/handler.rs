//! Passes on every method of a server but `tools/list` and `tools/call`.

#![expect(deprecated, reason = "a server that still answers these must go on doing so")]

use std::borrow::Cow;
use std::sync::atomic::Ordering;

use ::rmcp::model::*;
use ::rmcp::service::{MaybeSendFuture, NotificationContext, SubscriptionContext};
use ::rmcp::{RoleServer, ServerHandler};

use super::{Context, Protected};

type Answer<T> = Result<T, ErrorData>;
type Notice = NotificationContext<RoleServer>;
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
        context: Context,
    ) -> Answer<InitializeResult> {
        self.handshake.0.store(true, Ordering::Relaxed);
        self.server.initialize(request, context).await
    }

    async fn list_tools(&self, page: Page, context: Context) -> Answer<ListToolsResult> {
        self.list(page, context).await
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Answer<CallToolResponse> {
        self.call(request, context).await
    }

    pass_on! {
        get_info() -> ServerConfig;
        get_tool(name: &str) -> Option<Tool>;
        negotiate_initialize(request: &InitializeRequestParams) -> Answer<InitializeResult>;
        supported_protocol_versions() -> Cow<'static, [ProtocolVersion]>;
        accepted_subscription_filter(filter: &SubscriptionFilter) -> Option<SubscriptionFilter>;
    }

    pass_on! { async:
        ping(context: Context) -> Answer<()>;
        discover(context: Context) -> Answer<DiscoverResult>;
        complete(request: CompleteRequestParams, context: Context) -> Answer<CompleteResult>;
        set_level(request: SetLevelRequestParams, context: Context) -> Answer<()>;
        get_prompt(request: GetPromptRequestParams, context: Context) -> Answer<GetPromptResponse>;
        list_prompts(page: Page, context: Context) -> Answer<ListPromptsResult>;
        list_resources(page: Page, context: Context) -> Answer<ListResourcesResult>;
        list_resource_templates(page: Page, context: Context)
            -> Answer<ListResourceTemplatesResult>;
        read_resource(request: ReadResourceRequestParams, context: Context)
            -> Answer<ReadResourceResponse>;
        read_resource_directory(request: ReadResourceDirectoryRequestParams, context: Context)
            -> Answer<ReadResourceDirectoryResult>;
        listen(context: SubscriptionContext) -> Answer<()>;
        subscribe(request: SubscribeRequestParams, context: Context) -> Answer<()>;
        unsubscribe(request: UnsubscribeRequestParams, context: Context) -> Answer<()>;
        get_task(request: GetTaskParams, context: Context) -> Answer<GetTaskResult>;
        update_task(request: UpdateTaskParams, context: Context) -> Answer<()>;
        cancel_task(request: CancelTaskParams, context: Context) -> Answer<()>;
        list_skills(page: Page, context: Context) -> Answer<ListSkillsResult>;
        get_skill(request: GetSkillRequestParams, context: Context) -> Answer<GetSkillResult>;
        on_custom_request(request: CustomRequest, context: Context) -> Answer<CustomResult>;
        on_cancelled(notification: CancelledNotificationParam, context: Notice) -> ();
        on_progress(notification: ProgressNotificationParam, context: Notice) -> ();
        on_initialized(context: Notice) -> ();
        on_roots_list_changed(context: Notice) -> ();
        on_custom_notification(notification: CustomNotification, context: Notice) -> ();
    }
}
