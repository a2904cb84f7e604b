//! What each built-in provider is sent. `tests/sdk_types.py` holds the bodies against the makers' SDKs.

use crate::support::*;

#[test]
fn each_built_in_provider_gets_its_path_key_and_cache_routing() {
    use Dialect::*;
    let vertex = "/v1/projects/p/locations/eu/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict";
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("requests");
    std::fs::create_dir_all(&folder).unwrap();
    for (model, dialect, variable, header, routing) in [
        ("anthropic/claude-sonnet-5-5", Anthropic, "ANTHROPIC_API_KEY", "x-api-key", ""),
        (
            "bedrock/anthropic.claude-sonnet-5-5",
            Anthropic,
            "AWS_BEARER_TOKEN_BEDROCK",
            "authorization",
            "",
        ),
        ("vertex/claude-sonnet-5-5", Chat, "CLOUDSDK_AUTH_ACCESS_TOKEN", "authorization", ""),
        ("azure/claude-sonnet-5-5", Anthropic, "ANTHROPIC_FOUNDRY_API_KEY", "x-api-key", ""),
        ("openai/gpt-6.2-sol", Responses, "OPENAI_API_KEY", "authorization", ""),
        (
            "openrouter/anthropic/claude-sonnet-5.5",
            Chat,
            "OPENROUTER_API_KEY",
            "authorization",
            "x-session-id",
        ),
        ("deepseek/deepseek-v4-pro", Chat, "DEEPSEEK_API_KEY", "authorization", ""),
        ("groq/openai/gpt-oss-120b", Chat, "GROQ_API_KEY", "authorization", ""),
        ("mistral/mistral-medium-latest", Chat, "MISTRAL_API_KEY", "authorization", "x-affinity"),
        ("xai/grok-4.3", Chat, "XAI_API_KEY", "authorization", "x-grok-conv-id"),
        ("gemini/gemini-pro-latest", Chat, "GEMINI_API_KEY", "authorization", ""),
        ("ollama/m", Chat, "", "", ""),
        ("llamacpp/m", Chat, "", "", ""),
        ("vllm/m", Chat, "", "", ""),
        ("lmstudio/m", Chat, "", "", ""),
    ] {
        let name = model.split('/').next().unwrap();
        let thinks = dialect != Chat || name == "vertex";
        let first = if thinks { Reply::reasoning("Hm.") } else { Reply::new() };
        let first = first.and_text("Looking.").and_call("read", json!({"path": "a.png"}));
        let mock = Mock::replying([first, Reply::text("Done.")]).lenient();
        mock.page("/api/ps", json!({"models": [{"name": "m", "context_length": 32_768}]}));
        let mut site = Site::bare();
        site.write("a.png", super::png(8, 8));
        site.config(&format!(
            "effort = 'minimal'\n[providers.{name}]\nbase_url = '{}'",
            mock.base_url(dialect)
        ));
        let variables = [
            (variable, "zebra-key"),
            ("ANTHROPIC_VERTEX_PROJECT_ID", "p"),
            ("CLOUD_ML_REGION", "eu"),
        ];
        site.env.extend(
            variables
                .into_iter()
                .filter(|it| !it.0.is_empty())
                .map(|(name, value)| (name.into(), value.into())),
        );
        let run = site.run(&["-m", model, "Go"]);
        assert_eq!(run.answer(), "Done.");
        let request = &mock.requests()[1];
        std::fs::write(folder.join(format!("{name}.json")), &request.raw).unwrap();
        assert_eq!(
            request.headers.values().filter(|it| it.contains("zebra-key")).count(),
            usize::from(!header.is_empty())
        );
        assert!(header.is_empty() || request.headers[header].ends_with("zebra-key"), "{name}");
        assert!(routing.is_empty() || request.headers[routing].len() > 8, "{name}");
        assert_eq!(run.all("usage")[0]["cost_usd"].is_number(), !variable.is_empty(), "{name}");
        let body = &request.body;
        match name {
            "vertex" => assert!(
                request.headers[":path"] == vertex
                    && body["model"].is_null()
                    && body["anthropic_version"].is_string()
            ),
            "openai" => {
                assert_eq!(
                    body["input"][0]["content"][0]["prompt_cache_breakpoint"]["mode"],
                    "explicit"
                );
                assert!(
                    body["reasoning"]["effort"] == "low"
                        && request.has_tool("apply_patch")
                        && !request.has_tool("edit")
                );
            }
            "mistral" => {
                assert!(body["prompt_cache_key"].is_string() && body["reasoning_effort"] == "none")
            }
            "groq" | "openrouter" => assert!(body["max_tokens"].as_u64() > Some(8000)),
            _ => {}
        }
    }
}

#[test]
fn a_cloud_names_the_variable_that_it_lacks() {
    let mut site = Site::bare();
    site.env.insert("AWS_BEARER_TOKEN_BEDROCK".into(), "made-up".into());
    assert_has(format!("{:?}", site.run(&["Go"])), "bedrock needs AWS_REGION");
}
