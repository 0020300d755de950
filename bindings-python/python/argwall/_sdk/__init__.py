"""The adapters behind `protect`. Only these modules import an SDK, or what SDKs depend on."""
