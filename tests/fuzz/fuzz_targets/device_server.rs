//! Sends any bytes to a generated server.

#![no_main]

use std::sync::LazyLock;

use argwall_compiler::generate::Firmware;
use argwall_tests::device_server;

static FIRMWARE: LazyLock<Firmware> = LazyLock::new(device_server::firmware);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    device_server::answer(&FIRMWARE, bytes);
    device_server::answer(&FIRMWARE, &device_server::message(&mut &*bytes));
});
