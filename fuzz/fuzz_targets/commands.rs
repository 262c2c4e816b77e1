#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    mcp_toolhub::fuzzing::words(data);
    mcp_toolhub::fuzzing::lines(data);
});
