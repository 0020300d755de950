//! A guarded rmcp server, driven by rmcp's own client in each lifecycle.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use argwall::rmcp::{Found, Protection, protect, tool_error};
use argwall::{Level, Policy, ToolError};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService};
use rmcp::{
    RoleClient, RoleServer, ServerHandler, ServiceError, ServiceExt, schemars, tool, tool_handler,
    tool_router,
};
use serde_json::{Value, json};

const POLICY: &str = r#"
store = "memory"
tools.wipe.scopes = ["admin"]
tools.count.idempotency = { key = "key" }
[tools.pay]
idempotency = { key = "key" }
lookups.account = { by = "account", visible = "account.tenant == caller.tenant" }
"#;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Payment {
    account: String,
    #[schemars(range(max = 100))]
    cents: u32,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Count {
    /// Its schema is wider than its type, so rmcp refuses some valid calls.
    #[schemars(with = "u64")]
    to: u8,
}

#[derive(Clone, Default)]
struct Bank(Arc<AtomicU32>);

#[tool_router]
impl Bank {
    #[tool]
    fn pay(
        &self,
        Parameters(payment): Parameters<Payment>,
        context: RequestContext<RoleServer>,
    ) -> Result<String, ErrorData> {
        self.0.fetch_add(1, SeqCst);
        let owner = &context.extensions.get::<Found>().unwrap().0["account"]["owner"];
        match payment.cents {
            1 => panic!("hunter2"),
            2 => Err(ErrorData::internal_error("hunter2", None)),
            3 => Err(tool_error(ToolError { nothing_happened: true, ..ToolError::new("Closed.") })),
            cents => Ok(format!("{cents} to {} of {owner}", payment.account)),
        }
    }

    #[tool]
    fn count(&self, Parameters(count): Parameters<Count>) -> String {
        count.to.to_string()
    }

    #[tool]
    fn wipe(&self) -> String {
        self.0.fetch_add(1, SeqCst).to_string()
    }
}

#[tool_handler(instructions = "Be careful.")]
impl ServerHandler for Bank {}

type Client = RunningService<RoleClient, ()>;

async fn connect(server: impl ServerHandler, is_modern: bool) -> Client {
    let (near, far) = tokio::io::duplex(1 << 16);
    tokio::spawn(async { server.serve(far).await.unwrap().waiting().await });
    ().serve_with_lifecycle(near, lifecycle(is_modern)).await.unwrap()
}

fn lifecycle(is_modern: bool) -> ClientLifecycleMode {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    if is_modern {
        ClientLifecycleMode::Discover { preferred_versions }
    } else {
        ClientLifecycleMode::Initialize
    }
}

fn request(name: &'static str, arguments: Value) -> CallToolRequestParams {
    CallToolRequestParams::new(name).with_arguments(serde_json::from_value(arguments).unwrap())
}

/// The result's text, after `error: ` if it is one.
async fn call(client: &Client, name: &'static str, arguments: Value) -> String {
    let result = client.call_tool(request(name, arguments)).await.unwrap();
    let texts: Vec<_> =
        result.content.iter().map(|block| &*block.as_text().unwrap().text).collect();
    format!("{}{}", if result.is_error == Some(true) { "error: " } else { "" }, texts.join(" "))
}

fn policy(text: &str) -> Policy {
    Policy::from_toml(text, None, None).unwrap()
}

#[tokio::test]
async fn guards_a_server_in_both_lifecycles() {
    for is_modern in [false, true] {
        let (bank, log) = (Bank::default(), Arc::new(Mutex::new(String::new())));
        let sink = log.clone();
        let protection = Protection::builder(policy(POLICY))
            .caller(|_| Some(json!({"id": 7, "tenant": "acme"})))
            .lookup("account", |id: Value| async move {
                match id.as_str().unwrap() {
                    "down" => Err("hunter2"),
                    tenant => Ok(Some(json!({"tenant": tenant, "owner": "Ada"}))),
                }
            })
            .gate(|gate| {
                gate.on_event(Level::Error, move |event| *sink.lock().unwrap() += &event.to_json())
            })
            .build()
            .unwrap();
        let client = connect(protection.protect(bank.clone()), is_modern).await;
        let pay = async |account: &str, cents: u32, key: &str| {
            call(&client, "pay", json!({"account": account, "cents": cents, "key": key})).await
        };

        assert!(pay("acme", 500, "a").await.contains("cents: must be an integer from 0 to 100"));
        assert!(pay("other", 5, "a").await.starts_with("error: Not found"));
        assert!(pay("down", 5, "a").await.ends_with("Try again later."));
        assert!(call(&client, "wipe", json!({})).await.contains("needs the scope admin"));
        assert_eq!(bank.0.load(SeqCst), 0);

        assert_eq!(pay("acme", 5, "a").await, r#"5 to acme of "Ada""#);
        assert!(pay("acme", 5, "a").await.starts_with(r#"5 to acme of "Ada" Replayed"#));
        for (cents, key) in [(1, "b"), (2, "c")] {
            let text = pay("acme", cents, key).await;
            assert!(
                text.starts_with("error: Internal error") && !text.contains("hunter2"),
                "{text}"
            );
            assert!(pay("acme", cents, key).await.contains("outcome is unknown"));
        }
        assert_eq!(log.lock().unwrap().matches("hunter2").count(), 3);
        assert_eq!(bank.0.load(SeqCst), 3);
        assert_eq!(pay("acme", 3, "d").await, "error: Closed.");
        assert_eq!(pay("acme", 4, "d").await, r#"4 to acme of "Ada""#);

        let rejected = call(&client, "count", json!({"to": 300, "key": "e"})).await;
        assert!(rejected.starts_with("error: failed to deserialize"), "{rejected}");
        // A handler could have said the same after its effect.
        assert!(call(&client, "count", json!({"to": 300, "key": "e"})).await.contains("Replayed"));
        assert_eq!(call(&client, "count", json!({"to": 3, "key": "f"})).await, "3");

        let Err(ServiceError::McpError(error)) = client.call_tool(request("pey", json!({}))).await
        else {
            panic!("an unknown tool is a protocol error");
        };
        assert_eq!(error.code, ErrorCode::INVALID_PARAMS);

        let tools = client.list_all_tools().await.unwrap();
        assert_eq!(tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>(), ["count", "pay"]);
        assert!(tools[1].input_schema["properties"].get("key").is_some());
        assert_eq!(client.peer_info().unwrap().instructions.as_deref(), Some("Be careful."));
    }
}

/// Lists one tool on each page, and has as many as it is told.
#[derive(Clone, Default)]
struct Growing(Arc<AtomicU32>);

impl ServerHandler for Growing {
    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let at: u32 = page.and_then(|page| page.cursor).map_or(0, |at| at.parse().unwrap());
        let tool =
            json!({"name": format!("t{at}"), "inputSchema": {"type": "object", "required": ["x"]}});
        let next = (at < self.0.load(SeqCst)).then(|| (at + 1).to_string());
        Ok(serde_json::from_value(json!({"tools": [tool], "nextCursor": next})).unwrap())
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResponse::Complete(CallToolResult::success(vec![ContentBlock::text("ran")])))
    }
}

#[tokio::test]
async fn learns_paged_and_late_tools() {
    let server = Growing::default();
    let client =
        connect(protect(server.clone(), policy("tools.t2.rate = '1/h'")).unwrap(), true).await;
    assert_eq!(call(&client, "t0", json!({"x": 1})).await, "ran");

    server.0.store(2, SeqCst);
    assert!(call(&client, "t2", json!({})).await.contains("x: required"));
    assert_eq!(call(&client, "t2", json!({"x": 1})).await, "ran");
    assert!(call(&client, "t2", json!({"x": 1})).await.contains("Rate limit"));
    assert_eq!(client.list_all_tools().await.unwrap().len(), 3);
}

/// Stands for rmcp's HTTP service, which puts each request's head in its context.
struct OverHttp<H>(H, &'static str);

impl<H: ServerHandler> ServerHandler for OverHttp<H> {
    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        self.0.initialize(request, context).await
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let head = http::Request::builder().header("Mcp-Session-Id", self.1).body(()).unwrap();
        context.extensions.insert(head.into_parts().0);
        self.0.call_tool(request, context).await
    }
}

#[tokio::test]
async fn only_a_session_that_began_with_a_handshake_has_its_own_rate() {
    let protection = Protection::builder(policy("tools.t0.session_rate = '1/h'")).build().unwrap();
    for (session, is_modern) in [("a", false), ("b", false), ("made up", true)] {
        let server = OverHttp(protection.protect(Growing::default()), session);
        let client = connect(server, is_modern).await;
        assert_eq!(call(&client, "t0", json!({"x": 1})).await, "ran");
        assert_eq!(call(&client, "t0", json!({"x": 1})).await == "ran", is_modern);
    }
}

/// A client whose user gives the same answer to every question, and counts them.
struct Person(ElicitationAction, Arc<AtomicU32>);

impl rmcp::ClientHandler for Person {
    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(json!({"elicitation": {}})).unwrap();
        ClientConfig::new(capabilities, Implementation::new("person", "1"))
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        assert!(json!(request)["message"].as_str().unwrap().ends_with("\"to\": 9"));
        self.1.fetch_add(1, SeqCst);
        Ok(ElicitResult::new(self.0.clone()))
    }
}

#[tokio::test]
async fn asks_the_clients_user_or_the_applications_function() {
    let policy = policy("tools.count = { rate = '2/h', approval.when = 'args.to > 5' }");
    for (is_modern, action) in [false, true].into_iter().flat_map(|is_modern| {
        [(is_modern, ElicitationAction::Accept), (is_modern, ElicitationAction::Decline)]
    }) {
        let (asked, (near, far)) = (Arc::new(AtomicU32::new(0)), tokio::io::duplex(1 << 16));
        let server = protect(Bank::default(), policy.clone()).unwrap();
        tokio::spawn(async { server.serve(far).await.unwrap().waiting().await });
        let person = Person(action.clone(), asked.clone());
        let client = person.serve_with_lifecycle(near, lifecycle(is_modern)).await.unwrap();
        let is_refused = async |to: u8| {
            client.call_tool(request("count", json!({"to": to}))).await.unwrap().is_error
                == Some(true)
        };
        let refusals = [is_refused(1).await, is_refused(9).await, is_refused(9).await];
        assert_eq!(refusals, [false, action != ElicitationAction::Accept, true]);
        assert_eq!(asked.load(SeqCst), 1);
    }

    let nobody = connect(protect(Bank::default(), policy.clone()).unwrap(), true).await;
    assert!(call(&nobody, "count", json!({"to": 9})).await.contains("approval"));
    let protection =
        Protection::builder(policy).approve(async |call: Value| call["arguments"]["to"] == 7);
    let client = connect(protection.build().unwrap().protect(Bank::default()), false).await;
    assert_eq!(call(&client, "count", json!({"to": 7})).await, "7");
    assert!(call(&client, "count", json!({"to": 8})).await.starts_with("error"));
}
