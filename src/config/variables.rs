//! Environment variables in a setting.

/// Fills in `${NAME}` and `${NAME:-default}`.
pub fn fill_variables(
    text: &str,
    value_of: impl Fn(&str) -> Option<String>,
) -> Result<String, String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                value_of(name).filter(|it| !it.is_empty()).unwrap_or_else(|| default.to_owned())
            }
            None => value_of(inside).ok_or_else(|| {
                format!("{inside} is not set; set it, or write ${{{inside}:-DEFAULT}}")
            })?,
        };
        filled.extend([before, &value]);
        rest = after;
    }
    Ok(filled + rest)
}

#[cfg(test)]
mod tests {
    use super::fill_variables;

    #[test]
    fn variables_expand_once_with_defaults() {
        let fill = |text| {
            fill_variables(text, |name| match name {
                "KEY" => Some("${EMPTY}".to_owned()),
                "EMPTY" => Some(String::new()),
                _ => None,
            })
        };
        assert_eq!(
            fill("a ${KEY} ${NO:-b} ${EMPTY:-c}${EMPTY} $KEY ${").unwrap(),
            "a ${EMPTY} b c $KEY ${"
        );
        assert_eq!(fill("${NO}").unwrap_err(), "NO is not set; set it, or write ${NO:-DEFAULT}");
    }
}
