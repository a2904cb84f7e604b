//! Chat Completions, as OpenAI defined it and as many other servers bend it.

mod calls;
mod inline;
mod request;
mod stream;

pub(super) use request::body;
pub(super) use stream::Stream;
