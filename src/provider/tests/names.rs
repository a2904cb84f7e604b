use super::providers;
use crate::provider::specs::Tokens;

const LAB: &str = "[providers.lab]\nbase_url = 'http://127.0.0.1:1/v1'\n";

#[test]
fn preferences_resolve_within_the_parents_provider() {
    let usual = providers(LAB);
    let (sonnet, sol) = ("anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol");
    for (wish, parent, name) in [
        ("inherit", sonnet, sonnet),
        ("fast", sonnet, "anthropic/claude-haiku-5-5"),
        (" Haiku ", sol, "openai/gpt-6-luna"),
        ("sonnet", "anthropic/claude-opus-5-5", sonnet),
        ("opus", sonnet, "anthropic/claude-opus-5-5"),
        ("sonnet", sol, "openai/gpt-6.2-astra"),
        ("claude-opus-4-1", sonnet, "anthropic/claude-opus-4-1"),
        ("claude-haiku-4-5", sol, "openai/gpt-6-luna"),
        ("gpt-6.2-sol", sonnet, sol),
        ("smart", "lab/small", "lab/small"),
        ("OpenRouter/a/b:free", sol, "openrouter/a/b:free"),
    ] {
        assert_eq!(usual.resolve(wish, parent).as_deref(), Ok(name), "{wish} beside {parent}");
    }
    let own = providers(&format!("models.fast = 'lab/tiny'\n{LAB}"));
    assert_eq!(own.resolve("haiku", sonnet).unwrap(), "lab/tiny");
    let gateway = providers("[providers.openai]\nbase_url = 'http://127.0.0.1:1/v1'");
    assert_eq!(gateway.resolve("fast", "openai/qwen").unwrap(), "openai/qwen");
    assert!(usual.resolve("antropic/x", sol).unwrap_err().contains("did you mean `anthropic`"));
    assert!(usual.resolve("quick", sol).unwrap_err().contains("fast, smart, inherit"));
}

#[test]
fn prices_follow_the_cache_the_length_and_the_settings() {
    let providers =
        providers(&format!("{LAB}[providers.lab.models.own]\ninput_price = 1\noutput_price = 3"));
    let cost = |name: &str, input, cached, written| {
        let tokens = Tokens { input, cached, written, output: 1000, cost_usd: None };
        let price = providers.model(name).unwrap().spec.price;
        price.map(|price| (price.of(&tokens) * 1e6).round() as u64)
    };
    assert_eq!(
        cost("anthropic/claude-sonnet-5-5", 7000, 4000, 2000),
        Some(2000 + 400 + 5000 + 10_000)
    );
    assert_eq!(cost("anthropic/claude-haiku-5-5", 200_000, 0, 0), Some(5 * (20_000 + 500)));
    assert_eq!(cost("openai/gpt-6.2-sol", 300_000, 0, 0), Some(1_200_000 + 15_000));
    assert_eq!(cost("anthropic/claude-haiku-4-5-20251001", 1000, 0, 0), Some(6000));
    assert_eq!(cost("lab/own", 1000, 500, 0), Some(4000));
    assert_eq!(cost("lab/us.anthropic.claude-opus-5-6", 1000, 0, 0), Some(24_000));
    assert_eq!(cost("lab/gpt-oss-120b", 1000, 0, 0), None);
    assert_eq!(cost("openai/gpt-6.2-sol-pro", 1000, 0, 0), None);
}

#[test]
fn every_usual_model_has_a_price_and_a_window() {
    for provider in crate::config::BUILT_IN {
        for id in provider.models.into_iter().flatten() {
            let spec = crate::provider::specs::Spec::listed(provider.name, id).unwrap_or_default();
            assert!(spec.price.is_some() && spec.window.is_some(), "{}/{id}", provider.name);
        }
    }
}

#[test]
fn a_window_ends_where_the_price_doubles_unless_context_says_otherwise() {
    let window =
        |settings| providers(settings).model("anthropic/claude-haiku-5-5").unwrap().window();
    assert_eq!(window(""), Some(100_000));
    assert_eq!(
        window("providers.anthropic.models.claude-haiku-5-5.context = 900_000"),
        Some(900_000)
    );
}
