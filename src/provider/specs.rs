//! What is known of a model: from the catalogue, from its server, and from the user's settings.

use crate::config::ModelSettings;
use crate::protocol::EFFORTS;

const CATALOGUE: &str = include_str!("../../assets/models/catalogue.tsv");
/// Models that only their makers run, and that cost the same through any gateway.
const CLOSED: [(&str, &str); 4] =
    [("claude", "anthropic"), ("gpt-", "openai"), ("gemini", "gemini"), ("grok", "xai")];
const CACHE_WRITE_FACTOR: f64 = 1.25;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Spec {
    pub window: Option<u64>,
    /// The limit that the user has set on a reply, and the model's own.
    pub max_output: Option<u64>,
    pub output_limit: Option<u64>,
    pub price: Option<Price>,
    /// The levels that it takes, with commas between.
    pub efforts: Option<&'static str>,
    /// Its server drops the start of a request that is too long, and says nothing.
    pub truncates: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Price {
    pub usual: Rates,
    /// For a request of more input tokens than this.
    pub tier: Option<(u64, Rates)>,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rates {
    pub input: f64,
    pub cached: f64,
    pub written: f64,
    pub output: f64,
}

/// What a reply used, as its provider counts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Tokens {
    /// Includes `cached` and `written`.
    pub input: u64,
    pub cached: u64,
    /// Written to the provider's cache.
    pub written: u64,
    pub output: u64,
    /// The provider's own bill.
    pub cost_usd: Option<f64>,
}

/// Each of a provider's ids, with the rest of its row.
fn rows(provider: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    CATALOGUE
        .lines()
        .filter_map(move |line| line.strip_prefix(provider)?.strip_prefix('\t')?.split_once('\t'))
}

pub(super) fn ids_of(provider: &str) -> impl Iterator<Item = &'static str> {
    rows(provider).map(|(id, _)| id)
}

/// Without what a gateway or a cloud puts around a maker's id.
fn bare(id: &str) -> String {
    let id = id.rsplit('/').next().unwrap_or(id);
    let id = id.split_once("anthropic.").map_or(id, |(_, rest)| rest);
    id.split("-v1:").next().unwrap_or(id).replace(['.', '@'], "-")
}

impl Spec {
    /// The catalogue's entry, also for a dated or a gateway's form of the id.
    pub fn listed(provider: &str, id: &str) -> Option<Self> {
        let of_maker = || {
            let id = bare(id);
            let is_date = |rest: &str| {
                rest.is_empty()
                    || rest.starts_with("-20")
                        && rest.bytes().all(|it| it == b'-' || it.is_ascii_digit())
            };
            let (_, maker) = CLOSED.iter().find(|(family, _)| id.starts_with(family))?;
            rows(maker).find(|(listed, _)| id.strip_prefix(&bare(listed)).is_some_and(is_date))
        };
        let mut fields =
            rows(provider).find(|(listed, _)| *listed == id).or_else(of_maker)?.1.split('\t');
        let mut next = || fields.next().unwrap_or_default();
        let (window, output_limit, efforts) =
            (next().parse().ok(), next().parse().ok(), Some(next()));
        let (usual, tier) = (Rates::read(next()), next().parse().ok().zip(Rates::read(next())));
        let price = usual.map(|usual| Price { usual, tier });
        Some(Self { window, output_limit, price, efforts, ..Self::default() })
    }

    /// Unless `context` says otherwise, its window ends where its price doubles.
    pub fn with(self, own: Option<&ModelSettings>) -> Self {
        let own = own.cloned().unwrap_or_default();
        let price = || {
            let listed = self.price.map(|it| it.usual);
            let output = own.output_price.or(listed.map(|it| it.output))?;
            let Some(input) = own.input_price else {
                let (listed, tier) = (listed?, self.price?.tier);
                let cached = own.cached_price.unwrap_or(listed.cached);
                return Some(Price { usual: Rates { cached, output, ..listed }, tier });
            };
            let (cached, written) = (own.cached_price.unwrap_or(input), input * CACHE_WRITE_FACTOR);
            Some(Price { usual: Rates { input, cached, written, output }, tier: None })
        };
        let price = price();
        let doubles =
            price.and_then(|it| it.tier.filter(|(_, tier)| tier.input >= 2.0 * it.usual.input));
        let window = self.window.into_iter().chain(doubles.map(|(above, _)| above)).min();
        Self { window: own.context.or(window), max_output: own.max_output, price, ..self }
    }

    /// The nearest level that it takes; of two, the higher.
    pub fn effort<'a>(&self, wish: &'a str) -> Option<&'a str> {
        let rank = |level: &str| EFFORTS.iter().position(|it| *it == level);
        let (Some(levels), Some(wished)) = (self.efforts, rank(wish)) else { return Some(wish) };
        let ranks = levels.rsplit(',').filter_map(rank);
        ranks.min_by_key(|rank| rank.abs_diff(wished)).map(|rank| EFFORTS[rank])
    }
}

impl Rates {
    /// A cache that has no price of its own costs what input does.
    pub fn new([input, cached, written, output]: [f64; 4]) -> Self {
        let or_input = |rate: f64| if rate > 0.0 { rate } else { input };
        Self { input, cached: or_input(cached), written: or_input(written), output }
    }

    fn read(field: &str) -> Option<Self> {
        let rates: Vec<f64> = field.split(',').filter_map(|rate| rate.parse().ok()).collect();
        rates.try_into().ok().map(Self::new)
    }
}

impl Price {
    pub fn of(&self, tokens: &Tokens) -> f64 {
        let tier = self.tier.filter(|(above, _)| tokens.input > *above);
        let rates = tier.map_or(self.usual, |(_, rates)| rates);
        let fresh = tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.written);
        let input = fresh as f64 * rates.input
            + tokens.written as f64 * rates.written
            + tokens.cached as f64 * rates.cached;
        (input + tokens.output as f64 * rates.output) / 1e6
    }
}

/// The major and minor version of a model of this family, such as `(4, 5)`.
pub(super) fn version(family: &str, id: &str) -> Option<(u32, u32)> {
    let parts = id.split_once(family)?.1.split(['-', '.', '@']);
    let mut numbers = parts.filter(|part| part.len() <= 2).filter_map(|part| part.parse().ok());
    Some((numbers.next()?, numbers.next().unwrap_or(0)))
}
