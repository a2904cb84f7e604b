//! The real binary against each dialect, on good days and bad.

/// Makes a test for each dialect out of a function that takes one.
macro_rules! in_each_dialect {
    ($test:ident) => {
        mod $test {
            use crate::support::Dialect;

            #[test]
            fn chat() {
                super::$test(Dialect::Chat);
            }

            #[test]
            fn responses() {
                super::$test(Dialect::Responses);
            }

            #[test]
            fn anthropic() {
                super::$test(Dialect::Anthropic);
            }
        }
    };
}

mod built_in;
mod connecting;
mod dialects;
mod faults;
mod models;
mod recovery;
mod setup;
mod strictness;

use crate::support::*;

/// The parent launches `count` subagents at once, and then answers with all their summaries.
fn fan_out(request: &Request, count: usize) -> Reply {
    match request.step() {
        0 => (0..count).fold(Reply::reasoning("Split it."), |reply, n| {
            reply.and_task("explore", &format!("Job {n}."))
        }),
        _ => {
            let found = (0..count).filter(|n| request.news().contains(&format!("Found {n}.")));
            Reply::text(format!("{} digests.", found.count()))
        }
    }
}

/// The number of a subagent of [`fan_out`].
fn job(request: &Request) -> Option<usize> {
    request.messages[0].text.split_once("Job ")?.1.split_once('.')?.0.parse().ok()
}

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}
