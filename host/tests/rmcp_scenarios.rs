//! The adapter scenarios, on rmcp. The runner starts this same program as its server.

use std::convert::Infallible;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use argwall::rmcp::{AccessToken, Protection};
use argwall::{Level, Policy};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::StreamableHttpService;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::{RoleServer, ServerHandler, ServiceExt, schemars, tool, tool_router};
use serde_json::Value;

macro_rules! arguments {
    ($($name:ident { $($(#[$note:meta])* $field:ident: $kind:ty),* })*) => {$(
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[allow(dead_code)]
        struct $name { $($(#[$note])* $field: $kind),* }
    )*};
}

arguments! {
    Echo { text: String, #[schemars(range(min = 1, max = 3))] times: Option<usize> }
    Pay { cents: i64, wait_ms: Option<u64> }
    File { path: String }
    Order { order_id: String }
    Refund { order_id: String, cents: i64 }
    Late { n: i64 }
}

#[derive(Clone)]
struct Shop {
    runs: Arc<AtomicU32>,
    router: Arc<RwLock<ToolRouter<Self>>>,
    pages: Value,
}

#[tool_router]
impl Shop {
    #[tool]
    fn echo(&self, Parameters(echo): Parameters<Echo>) -> String {
        echo.text.repeat(echo.times.unwrap_or(1))
    }

    #[tool]
    async fn pay(&self, Parameters(pay): Parameters<Pay>) -> String {
        let count = self.runs.fetch_add(1, SeqCst) + 1;
        tokio::time::sleep(Duration::from_millis(pay.wait_ms.unwrap_or(0))).await;
        format!("receipt {count}")
    }

    #[tool]
    fn runs(&self) -> String {
        self.runs.load(SeqCst).to_string()
    }

    #[tool]
    fn read_file(&self, Parameters(file): Parameters<File>) -> String {
        file.path
    }

    #[tool]
    fn wipe(&self) -> String {
        "wiped".into()
    }

    #[tool]
    fn crash(&self) -> Result<String, ErrorData> {
        Err(ErrorData::internal_error("hunter2", None))
    }

    #[tool]
    fn decline(&self) -> Result<String, String> {
        Err("not today".into())
    }

    #[tool]
    fn get_order(&self, Parameters(order): Parameters<Order>) -> Result<String, String> {
        let record = r#"{"cents": 500, "tenant": "north"}"#;
        if order.order_id == "o1" { Ok(record.into()) } else { Err("no such order".into()) }
    }

    #[tool]
    fn refund(&self, _: Parameters<Refund>) -> String {
        "refunded".into()
    }

    #[tool]
    fn add_late(&self) -> String {
        self.router.write().unwrap().enable_route("late");
        "added".into()
    }

    #[tool]
    fn late(&self, _: Parameters<Late>) -> String {
        "late".into()
    }
}

impl ServerHandler for Shop {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.router.read().unwrap().get(name).filter(|_| self.pages.is_null()).cloned()
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = Value::from(page.and_then(|page| page.cursor));
        let mut result = match self.pages.as_array() {
            Some(pages) => {
                pages.iter().find(|page| page["cursor"] == cursor).unwrap()["result"].clone()
            }
            None => serde_json::json!({"tools": self.router.read().unwrap().list_all()}),
        };
        (result["ttlMs"], result["cacheScope"]) = (0.into(), "public".into());
        result["resultType"] = "complete".into();
        Ok(serde_json::from_value(result).unwrap())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !self.pages.is_null() {
            return Ok(CallToolResult::success(vec![ContentBlock::text(format!(
                "ran {}",
                request.name
            ))])
            .into());
        }
        let router = self.router.read().unwrap().clone();
        router.call(ToolCallContext::new(self, request, context)).await
    }
}

/// What a verifier would report. The signature is not checked.
fn token_of(headers: &http::HeaderMap) -> Option<AccessToken> {
    let text = headers.get("authorization")?.to_str().ok()?.strip_prefix("Bearer ")?;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    let scopes = claims["scope"].as_str().unwrap_or_default().split_whitespace();
    Some(AccessToken { text: text.into(), scopes: scopes.map(Into::into).collect() })
}

async fn serve(server: impl ServerHandler + Clone, port: Option<u64>) {
    let Some(port) = port else {
        server.serve(rmcp::transport::stdio()).await.unwrap().waiting().await.unwrap();
        return;
    };
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await.unwrap();
    let sessions = Arc::new(LocalSessionManager::default());
    let mcp = StreamableHttpService::new(move || Ok(server.clone()), sessions, Default::default());
    loop {
        let (mcp, (socket, _)) = (mcp.clone(), listener.accept().await.unwrap());
        let answer = service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
            if let Some(token) = token_of(request.headers()) {
                request.extensions_mut().insert(token);
            }
            let mcp = mcp.clone();
            async move { Ok::<_, Infallible>(mcp.handle(request).await) }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), answer));
    }
}

fn run_scenarios() -> ExitCode {
    let runner = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cases/adapters/run.mjs");
    let start = |options: &[&str]| {
        let mut node = Command::new("node");
        node.args([runner, "--can", "http,pages"]).args(options);
        node.arg("--").arg(std::env::current_exe().unwrap()).spawn().unwrap()
    };
    let runs = [
        start(&[]),
        start(&["--revision", "2026-07-28"]),
        start(&["--over", "http"]),
        start(&["--over", "http", "--revision", "2026-07-28"]),
    ];
    let runs = runs.map(|mut run| run.wait().unwrap().success());
    ExitCode::from(u8::from(runs.contains(&false)))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Some(file) = std::env::var_os("SCENARIO") else { return run_scenarios() };
    let scenario: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let mut router = Shop::tool_router();
    router.disable_route("late");
    let shop = Shop {
        runs: Arc::default(),
        router: Arc::new(router.into()),
        pages: scenario["pages"].clone(),
    };
    let port = scenario["port"].as_u64();
    let Some(policy) = scenario["policy"].as_str() else {
        serve(shop, port).await;
        return ExitCode::SUCCESS;
    };
    let mut protection = Protection::builder(Policy::from_file(policy).unwrap())
        .gate(|gate| gate.on_event(Level::Info, |event| eprintln!("{}", event.to_json())));
    if let Some(caller) = scenario.get("caller").cloned() {
        protection = protection.caller(move |_| Some(caller.clone()));
    }
    serve(protection.build().unwrap().protect(shop), port).await;
    ExitCode::SUCCESS
}
