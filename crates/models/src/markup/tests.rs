use serde_json::json;

use super::*;

/// The visible text and the calls, which must not depend on where the deltas were cut.
#[track_caller]
fn sorted(text: &str) -> (String, Vec<String>) {
    let parameters = json!({"properties": {"command": {"type": "string"}, "seconds": {"type": "number"}}}).into();
    let tools = [ToolDefinition { name: "exec".into(), description: String::new(), parameters }];
    let sort = |size: usize| {
        let mut filter = Filter::new(&tools);
        for piece in text.chars().collect::<Vec<_>>().chunks(size) {
            filter.push(&String::from_iter(piece));
        }
        filter.finish(false);
        (filter.visible, filter.calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect())
    };
    let whole = sort(text.len());
    for size in 1..20 {
        assert_eq!(sort(size), whole, "in pieces of {size}");
    }
    whole
}

#[test]
fn reasoning_is_hidden() {
    for text in [
        "<think>秘密</think>Done.",
        "<think>\na `b\n</think>\n\nDone.",
        "<thinking>one</thinking><thought>two</thought> Done.",
        "Do<think>hmm</think>ne.",
        "That is enough. </think>Done.",
        "the template opened this\n</think>\n\nDone.",
        "I could <tool_call>{\"name\": \"exec\"}</tool_call>, but will not.\n</think>Done.",
        "Done.<think>and then the limit struck",
        "<think><tool_call>{\"name\": \"exec\"}</tool_call></think>Done.",
    ] {
        assert_eq!(sorted(text), ("Done.".to_owned(), vec![]), "{text}");
    }
}

#[test]
fn reasoning_that_is_expected_ends_at_its_tag_wherever_that_stands() {
    for (text, truncated, shown) in [
        ("So I say \"Done.\" </think>Done.", false, "Done."),
        ("I need ``` here\n</think>\n\nDone.", false, "Done."),
        ("<think>hm</think>Done.", false, "Done."),
        ("Done.", false, "Done."),
        ("and on and on", true, ""),
    ] {
        let mut filter = Filter::new(&[]);
        filter.expect_reasoning();
        text.chars().for_each(|c| filter.push(&c.to_string()));
        filter.finish(truncated);
        assert_eq!(filter.visible, shown, "{text}");
        assert_eq!(filter.reasoning.matches("<think>").count(), usize::from(text != shown), "{text}");
    }
}

#[test]
fn code_and_mentions_are_text() {
    for text in [
        "  a < b, <b>bold</b> and <thin",
        "Write `<think>` and `</think>`.",
        "The <think> tag opens it.",
        "Have it put notes in <thinking> and </thinking>, and then answer.",
        "It writes <think>notes</think> first.",
        "Close it with </think> at the end.",
        "```xml\n<tool_call>{\"name\": \"exec\"}</tool_call>\n<think>x</think>\n```",
        "~~~\n<invoke name=\"exec\"></invoke>\n~~~",
        "````\n```\n<think>x</think>\n```\n````",
        "Qwen puts calls between <tool_call> and </tool_call>.",
        "It starts with <tool_call> and goes on.",
    ] {
        assert_eq!(sorted(text), (text.to_owned(), vec![]));
    }
}

#[test]
fn where_reasoning_comes_apart_only_a_leading_tag_counts() {
    let example = "Like this:\n<think>\nnotes\n</think>\nThat is all.\n</think>";
    let mut filter = Filter::new(&[]);
    filter.expect_reasoning();
    filter.reasoning_comes_apart();
    filter.push(&format!("<thinking>plan</thinking>{example}"));
    filter.finish(false);
    assert_eq!(filter.visible, example);
}

#[test]
fn code_ends() {
    assert_eq!(sorted("`a` ```\nb\n```\n<think>x</think>").0, "`a` ```\nb\n```\n");
    assert_eq!(sorted("it`s ~5\n<think>x</think>").0, "it`s ~5\n");
}

#[test]
fn each_notation_gives_the_same_call() {
    let invoke = r#"<invoke name="exec"><parameter name="command">12</parameter><parameter name="seconds">5</parameter></invoke>"#;
    let function =
        "<function=exec>\n<parameter=command>\n12\n</parameter>\n<parameter=seconds>\n5\n</parameter>\n</function>";
    let dsml = invoke.replace("</", "\0").replace('<', "<｜DSML｜").replace('\0', "</｜DSML｜");
    for call in [
        r#"<tool_call>{"name": "exec", "arguments": {"command": "12", "seconds": 5}}</tool_call>"#,
        r#"<tool_call>{"name": "exec", "arguments": {"command": "12", "seconds": 5}}"#,
        r#"<function=exec>{"command":"12","seconds":5}</function>"#,
        "<tool_call>exec\n<arg_key>command</arg_key><arg_value>12</arg_value><arg_key>seconds</arg_key><arg_value>5</arg_value></tool_call>",
        invoke,
        function,
        &format!("<minimax:tool_call>\n{invoke}\n</minimax:tool_call>"),
        &format!("<tool_call>\n{function}\n</tool_call>"),
        &format!("<｜DSML｜tool_calls>\n{dsml}\n</｜DSML｜tool_calls>"),
    ] {
        let expected = vec![r#"exec {"command":"12","seconds":5}"#.to_owned()];
        assert_eq!(sorted(&format!("On it.{call}")), ("On it.".to_owned(), expected), "{call}");
    }
}

#[test]
fn one_element_may_hold_several_calls() {
    let text = r#"<function_calls><invoke name="a"></invoke><invoke name='b'></invoke></function_calls>"#;
    assert_eq!(sorted(text).1, ["a {}", "b {}"]);
}

#[test]
fn a_call_that_breaks_off_is_neither_shown_nor_whole() {
    for text in [
        r#"<tool_call>{"name": "exec", "arguments": {"command": "rm -r bu"#,
        r#"<minimax:tool_call><invoke name="exec"><parameter name="command">rm -r bu"#,
        "<tool_call>exec<arg_key>command</arg_key><arg_value>ls</arg_value>",
    ] {
        assert_eq!(sorted(text), (String::new(), vec!["exec {".to_owned()]), "{text}");
    }
}

#[test]
fn without_tools_a_call_is_text() {
    let text = r#"<tool_call>{"name": "exec"}</tool_call>"#;
    let mut filter = Filter::new(&[]);
    filter.push(text);
    assert_eq!(filter.visible, text);
}
