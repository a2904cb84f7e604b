//! A tool's schema in a form that every provider accepts. The server still checks what it is sent.

use serde_json::{Map, Value, json};

/// Of references and choices within one another, which may go in a circle.
const DEEPEST: usize = 8;

/// Providers want one plain object at the root.
pub fn parameters(schema: Map<String, Value>) -> Value {
    let mut schema = Value::from(schema);
    let (mut properties, mut required) = Default::default();
    gather(&schema, &schema, 0, &mut properties, Some(&mut required), &mut 1000);
    if let Some(root) = schema.as_object_mut() {
        root.retain(|key, value| {
            !["$schema", "$ref", "allOf", "anyOf", "oneOf"].contains(&&**key) && !value.is_null()
        });
        root.extend([
            ("type".to_owned(), json!("object")),
            ("properties".to_owned(), properties.into()),
        ]);
        root.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    }
    simplify(&mut schema);
    schema
}

/// `required` is absent within a choice, since what only one choice needs is not needed.
fn gather(
    root: &Value,
    part: &Value,
    depth: usize,
    properties: &mut Map<String, Value>,
    mut required: Option<&mut Vec<Value>>,
    left: &mut usize,
) {
    if depth > DEEPEST || *left == 0 {
        return;
    }
    *left -= 1;
    for (name, property) in part["properties"].as_object().into_iter().flatten() {
        properties.entry(name).or_insert_with(|| property.clone());
    }
    if let Some(required) = &mut required {
        let names = part["required"].as_array().into_iter().flatten();
        names.for_each(|name| required.extend((!required.contains(name)).then(|| name.clone())));
    }
    let list = |key: &str| part[key].as_array().into_iter().flatten();
    let referred = part["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
    for part in referred.into_iter().chain(list("allOf")) {
        gather(root, part, depth + 1, properties, required.as_deref_mut(), left);
    }
    list("anyOf")
        .chain(list("oneOf"))
        .for_each(|part| gather(root, part, depth + 1, properties, None, left));
}

/// Gemini refuses `const`, `propertyNames` and lists of types.
fn simplify(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.shift_remove("propertyNames");
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(Value::Array(types)) = schema.get("type").cloned() {
        schema.shift_remove("type");
        match &types.iter().filter(|it| *it != "null").collect::<Vec<_>>()[..] {
            [only] => _ = schema.insert("type".into(), (*only).clone()),
            _ => {
                _ = schema
                    .entry("anyOf")
                    .or_insert(types.iter().map(|it| json!({"type": it})).collect())
            }
        }
    }
    for (keyword, value) in schema {
        match (&**keyword, value) {
            ("properties" | "$defs" | "definitions", Value::Object(all)) => {
                all.values_mut().for_each(simplify)
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(all)) => all.iter_mut().for_each(simplify),
            ("items" | "additionalProperties", one) => simplify(one),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_behind_a_reference_stay_and_a_circle_ends() {
        let base = json!({"properties": {"const": {"const": 1}}, "required": ["const"], "allOf": [{"$ref": "#/$defs/base"}]});
        let choice =
            json!({"properties": {"name": {"type": ["string", "null"]}}, "required": ["name"]});
        let schema = json!({"$ref": "#/$defs/base", "anyOf": [{"$ref": "#/$defs/choice"}], "$defs": {"base": base, "choice": choice}});
        let flat = parameters(schema.as_object().unwrap().clone());
        assert_eq!(flat["properties"], json!({"const": {"enum": [1]}, "name": {"type": "string"}}));
        assert_eq!((&flat["required"], flat.get("$ref")), (&json!(["const"]), None));
    }
}
