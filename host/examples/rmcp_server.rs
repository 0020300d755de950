//! An rmcp server on stdio, with every tool guarded.
//!
//! `cargo run -p argwall --features rmcp --example rmcp_server`

use std::sync::atomic::{AtomicU32, Ordering};

use argwall::{Level, Policy};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};

const POLICY: &str = r#"
store = "memory"

[tools.create_invoice]
rate = "10/min"
idempotency = { key = "idempotencyKey" }
fields.recipient.email.domains = ["example.com"]
"#;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NewInvoice {
    recipient: String,
    #[schemars(range(min = 1, max = 10_000_000))]
    cents: u32,
}

#[derive(Default)]
struct Billing {
    invoices: AtomicU32,
}

#[tool_router]
impl Billing {
    #[tool(description = "Bills a customer.")]
    fn create_invoice(&self, Parameters(invoice): Parameters<NewInvoice>) -> String {
        let number = self.invoices.fetch_add(1, Ordering::Relaxed) + 1;
        format!("Invoice {number}: {} cents, sent to {}.", invoice.cents, invoice.recipient)
    }
}

#[tool_handler]
impl ServerHandler for Billing {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let protection = argwall::rmcp::Protection::builder(Policy::from_toml(POLICY, None, None)?)
        .gate(|gate| gate.on_event(Level::Info, |event| eprintln!("{event}")))
        .build()?;
    protection.protect(Billing::default()).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
