//! A tool's result, with assertions that print all of it when they fail.

use serde_json::Value;

/// The result of one `tools/call`. Index it for the tool's fields: `reply["content"]`.
#[derive(Debug, Clone)]
pub struct Reply {
    pub is_error: bool,
    /// The tool's fields: the first text block, parsed.
    pub fields: Value,
    /// The whole MCP result, with `content` and `structuredContent`.
    pub result: Value,
}

impl Reply {
    /// Reads a response frame, which must hold a tool's result and not a protocol error.
    #[track_caller]
    pub fn from_frame(mut frame: Value) -> Self {
        let blocks = frame["result"]["content"].as_array().into_iter().flatten();
        let text = blocks.filter_map(|block| block["text"].as_str()).next();
        let Some(Ok(fields)) = text.map(serde_json::from_str::<Value>) else {
            panic!("not a tool's result: {frame}");
        };
        let result = frame["result"].take();
        if let Some(structured) = result.get("structuredContent") {
            assert_eq!(structured, &fields, "the two result forms differ");
        }
        Self { is_error: result["isError"] == true, fields, result }
    }

    /// Asserts that this is no error.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(!self.is_error, "expected success, got {self}");
        self
    }

    /// Asserts that this is an error with this `error.code`.
    #[track_caller]
    pub fn fails(self, code: &str) -> Self {
        let failed = self.is_error && self["error"]["code"] == code;
        assert!(failed, "expected {code}, got {self}");
        self
    }

    /// Asserts a gated tool's `outcome`, and the `executed` and `isError` that go with it.
    #[track_caller]
    pub fn outcome(self, outcome: &str) -> Self {
        let (executed, is_error) = match outcome {
            "APPROVAL_REQUIRED" | "APPROVAL_PENDING" => (false, false),
            "SUCCEEDED" | "RUNNING" | "COMMAND_FAILED" | "TIMED_OUT" | "CANCELLED" => (true, false),
            "CHANGES_PENDING" => (true, false),
            "CHANGES_REFUSED" => (true, true),
            _ => (self["error"]["code"] == "CONNECTION_LOST", true),
        };
        assert_eq!(self["outcome"], outcome, "in {self}");
        assert_eq!(self["executed"], executed, "`executed` in {self}");
        assert_eq!(self.is_error, is_error, "`isError` of {self}");
        self
    }

    /// Asserts that [`Self::message`] contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.message().contains(text), "{text:?} is not in {self}");
        self
    }

    /// `error.message`, or else `message`.
    #[track_caller]
    pub fn message(&self) -> &str {
        match self["error"]["message"].as_str() {
            Some(message) => message,
            None => self.text("message"),
        }
    }

    /// A field that must be a string.
    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        match self[field].as_str() {
            Some(text) => text,
            None => panic!("no string `{field}` in {self}"),
        }
    }

    #[track_caller]
    pub fn request_id(&self) -> String {
        self.text("request_id").to_owned()
    }
}

impl std::ops::Index<&str> for Reply {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.fields[field]
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:.4000}", format!("{:#}", self.fields))
    }
}
