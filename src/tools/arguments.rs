//! A tool's arguments are one struct: its schema derives from it, and calls are read into it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::{Map, Value, json};

use crate::protocol::first_line;

/// Arguments for which an empty string is a value, and not a model's way to leave them out.
const MAY_BE_EMPTY: &[&str] = &["content", "old_string", "new_string"];
/// Arguments that are parsed or compiled, and so have a limit: for a list, on all of it.
const SHORT: &str = "pattern glob url query revision write_scope name skill topic task_id \
    session_id subagent_type model until";
const MAX_SHORT_BYTES: usize = 64 * 1024;
const MAX_SHORT_ITEMS: usize = 1000;

/// The schema without the keywords that cost tokens and tell a model nothing.
pub fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    slim(&mut schema);
    if let Some(root) = schema.as_object_mut() {
        root.shift_remove("description");
        root.entry("properties").or_insert(json!({}));
    }
    schema
}

fn slim(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    for noise in ["$schema", "title", "format", "minimum", "default", "additionalProperties"] {
        schema.shift_remove(noise);
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), &mut *value) {
            ("type", Value::Array(types)) => *value = types.swap_remove(0),
            ("enum", Value::Array(words)) => words.retain(|word| !word.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(slim),
            ("anyOf", Value::Array(options)) => options.iter_mut().for_each(slim),
            ("items", items) => slim(items),
            _ => {}
        }
    }
}

/// Every name that `T` reads. Its schema lacks the aliases, but serde lists them as it starts.
pub fn names<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Listener<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for Listener<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("it has no values"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            names: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = names;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut names = &[][..];
    _ = T::deserialize(Listener(&mut names));
    names
}

/// The JSON object that a model wrote. Nothing at all is an empty one.
pub fn object(written: &str) -> Result<Map<String, Value>, String> {
    if written.trim().is_empty() {
        return Ok(Map::new());
    }
    match serde_json::from_str(written) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(Value::Null) => Ok(Map::new()),
        // Some servers encode the object twice.
        Ok(Value::String(inner)) if inner.starts_with('{') => object(&inner),
        Ok(_) => Err("The arguments must be one JSON object. Call it again with one.".into()),
        Err(error) if error.is_eof() => Err(
            "The arguments were cut off, so the call was not run. Send it again, shorter if it was long."
                .into(),
        ),
        Err(error) => Err(format!(
            "The arguments are not valid JSON ({error}), so the call was not run. Send it again."
        )),
    }
}

/// Reads arguments as models write them: null and `""` are absent, `"3"` is 3, `"x"` is `["x"]`.
pub fn parse<T: DeserializeOwned>(
    mut fields: Map<String, Value>,
    schema: &Value,
) -> Result<T, String> {
    fields.retain(|name, value| match value {
        Value::Null => false,
        Value::String(text) => !text.trim().is_empty() || is_literal(name, text),
        _ => true,
    });
    for (name, value) in &mut fields {
        let expected = &schema["properties"][name];
        coerce(value, expected);
        check(name, value, expected)?;
    }
    serde_json::from_value(Value::Object(fields)).map_err(|error| {
        let valid = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let valid: Vec<_> = valid.map(String::as_str).collect();
        let error = error.to_string();
        let cause = error.split(", expected one of `description`").next().unwrap_or_default();
        format!("Invalid arguments: {cause}. It takes: {}.", valid.join(", "))
    })
}

fn is_literal(name: &str, text: &str) -> bool {
    MAY_BE_EMPTY.contains(&name) || (name == "pattern" && !text.is_empty())
}

fn coerce(value: &mut Value, expected: &Value) {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    let coerced = match (expected["type"].as_str(), &*value) {
        (Some("boolean" | "integer"), Value::String(text)) => parsed(&text.to_lowercase()),
        (Some("integer"), Value::Number(number)) if number.is_f64() => {
            number.as_f64().map(|number| json!(number as i64))
        }
        (Some("array"), Value::String(text)) => {
            parsed(text).filter(Value::is_array).or_else(|| Some(json!([text])))
        }
        (Some("string"), Value::Number(number)) => Some(json!(number.to_string())),
        _ => None,
    };
    if let Some(coerced) = coerced {
        *value = coerced;
    }
}

/// Serde's own errors do not name the field.
fn check(name: &str, value: &Value, expected: &Value) -> Result<(), String> {
    let is_short = SHORT.split_whitespace().any(|short| short == name);
    if is_short && value.to_string().len() > MAX_SHORT_BYTES {
        let limit = MAX_SHORT_BYTES / 1024;
        return Err(format!("Invalid arguments: `{name}` is longer than {limit} KiB. Shorten it."));
    }
    if is_short && value.as_array().is_some_and(|items| items.len() > MAX_SHORT_ITEMS) {
        return Err(format!(
            "Invalid arguments: `{name}` has over {MAX_SHORT_ITEMS} items. Use globs."
        ));
    }
    let wanted = match expected["type"].as_str() {
        Some("string") if !value.is_string() => "a string",
        Some("integer") if !value.is_u64() => "a whole number, 0 or more",
        Some("boolean") if !value.is_boolean() => "true or false",
        Some("array") if !value.is_array() => "a list",
        _ => return Ok(()),
    };
    let given = first_line(&value.to_string(), 60);
    Err(format!("Invalid arguments: `{name}` must be {wanted}, not {given}."))
}
