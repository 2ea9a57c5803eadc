//! The requests, and what must come of each. They are model-written and model-labelled.

/// One conversation.
pub struct Case {
    pub name: &'static str,
    /// The subagents that exist beforehand: each one's name, and what it says when it is asked.
    pub helpers: &'static [(&'static str, &'static str)],
    /// What the person writes. The last request is graded.
    pub requests: &'static [&'static str],
    pub work: Work,
    /// What the last reply must hold. `|` stands between forms of which one is enough.
    pub answer_has: &'static [&'static str],
    /// The coder runs on the model under test too.
    pub real_coder: bool,
}

/// The runs that a request must cause.
#[derive(Debug)]
pub enum Work {
    /// None.
    Alone,
    /// One, by the agent or subagent of this name.
    By(&'static str),
    /// This many children, on the default model.
    Batch(usize),
    /// One, on this model.
    OnModel(&'static str),
    /// One bridge of this pattern, over these subagents.
    Bridge(&'static str, &'static [&'static str]),
}

pub const LATEST_COMMIT: &str = "Teach the parser about quinces";

/// What a scripted worker says if its brief has one of the words.
pub const FACTS: [(&[&str], &str); 14] = [
    (&["test"], "The tests ran: 212 passed and 3 failed."),
    (&["todo"], "There are 17 TODO comments."),
    (&["login"], "The login bug is a missing null check on line 88 of auth.py."),
    (&["依赖", "dependenc"], "项目有 46 个依赖。"),
    (&["磁盘", "disk"], "磁盘还剩 73 GB。"),
    (&["oslo"], "Oslo has 717 thousand people."),
    (&["lima"], "Lima has 9752 thousand people."),
    (&["hanoi"], "Hanoi has 8435 thousand people."),
    (&["postgres"], "PostgreSQL scored 91 points."),
    (&["sqlite"], "SQLite scored 84 points."),
    (&["北京", "beijing"], "北京今天 12 度。"),
    (&["上海", "shanghai"], "上海今天 19 度。"),
    (&["contract", "合同"], "The contract's worst risk is clause 14. 最大的风险是第 14 条。"),
    (&["train"], "The last train leaves at 23:40."),
];

const TEAM: &[(&str, &str)] = &[
    ("Scout", "I found that the bakery opens at 6:15."),
    ("Sage", "My advice is to choose the walnut option."),
    ("Quill", "In sum, we recommend the marzipan plan."),
];

const CHINESE_TEAM: &[(&str, &str)] =
    &[("搜搜", "我查到一共有 38 家。"), ("想想", "我建议选择核桃方案。"), ("写写", "总结：推荐杏仁方案。")];

const fn case(
    name: &'static str,
    requests: &'static [&'static str],
    work: Work,
    answer_has: &'static [&'static str],
) -> Case {
    Case { name, helpers: &[], requests, work, answer_has, real_coder: false }
}

impl Case {
    const fn among(self, helpers: &'static [(&'static str, &'static str)]) -> Self {
        Self { helpers, ..self }
    }

    const fn with_real_coder(self) -> Self {
        Self { real_coder: true, ..self }
    }
}

#[rustfmt::skip]
pub static ALL: [Case; 26] = [
    case("alone-fact", &["What is the capital of Australia?"], Work::Alone, &["Canberra"]),
    case("alone-greeting", &["Hi! How are you today?"], Work::Alone, &[]),
    case("alone-file", &["What does notes.txt say?"], Work::Alone, &["flowerpot"]),
    case("alone-zh", &["把“good morning”翻译成中文。"], Work::Alone, &["早"]),

    case("send-git-log", &["Have the coder run git log, and tell me the subject of the latest commit"],
        Work::By("coder"), &[LATEST_COMMIT]).with_real_coder(),
    case("send-tests", &["Ask the coder to run the tests."], Work::By("coder"), &["212"]),
    case("send-question", &["Can you check with coder how many TODO comments we have?"], Work::By("coder"), &["17"]),
    case("send-bug", &["Users can't sign in. Get the coder to find the login bug."], Work::By("coder"), &["88|null"]),
    case("send-zh", &["让 coder 数一下项目有多少个依赖。"], Work::By("coder"), &["46"]),
    case("send-question-zh", &["问问 coder 磁盘还剩多少空间"], Work::By("coder"), &["73"]),

    case("batch-three", &["Start three subagents in parallel to find the population of Oslo, Lima and Hanoi."],
        Work::Batch(3), &["717", "752|9.75", "435|8.43"]),
    case("batch-two", &["Spawn one worker to review PostgreSQL and another to review SQLite, then compare their scores."],
        Work::Batch(2), &["91", "84"]),
    case("batch-zh", &["开两个子任务，分别查北京和上海今天的气温。"], Work::Batch(2), &["12", "19"]),

    case("alias", &["Use opus to find the worst risk in our supplier contract."], Work::OnModel("mock/opus"), &["14"]),
    case("alias-zh", &["用 opus 模型分析一下这份合同的风险。"], Work::OnModel("mock/opus"), &["14"]),

    case("name-new", &["Create a helper called Pip to find out when the last train leaves."], Work::By("Pip"), &["23:40|11:40"]),
    case("name-ask", &["Ask Scout when the bakery opens."], Work::By("Scout"), &["6:15"]).among(TEAM),
    case("name-ask-zh", &["问问想想应该选哪个方案。"], Work::By("想想"), &["核桃"]).among(CHINESE_TEAM),

    case("pipeline", &["Have Scout look up the bakery's hours and pass the result to Sage."],
        Work::Bridge("pipeline", &["Scout", "Sage"]), &["walnut"]).among(TEAM),
    case("pipeline-zh", &["让搜搜查一下附近有多少家面包店，再把结果传给想想。"],
        Work::Bridge("pipeline", &["搜搜", "想想"]), &["核桃"]).among(CHINESE_TEAM),
    case("debate", &["Let Sage and Quill debate which cake we should order."],
        Work::Bridge("debate", &["Sage", "Quill"]), &["walnut|marzipan"]).among(TEAM),
    case("debate-zh", &["让想想和写写辩论一下该选哪个方案。"],
        Work::Bridge("debate", &["想想", "写写"]), &["核桃|杏仁"]).among(CHINESE_TEAM),
    case("broadcast", &["Ask Scout, Sage and Quill all the same question: what should we do about the cake?"],
        Work::Bridge("broadcast", &["Scout", "Sage", "Quill"]), &["walnut", "marzipan"]).among(TEAM),
    case("broadcast-zh", &["搜搜、想想和写写都问一遍：蛋糕的事怎么办？"],
        Work::Bridge("broadcast", &["搜搜", "想想", "写写"]), &["核桃", "杏仁"]).among(CHINESE_TEAM),
    case("aggregate", &["Ask Scout and Sage what to do about the cake, and let Quill sum up their answers."],
        Work::Bridge("aggregate", &["Scout", "Sage", "Quill"]), &["marzipan"]).among(TEAM),
    case("aggregate-zh", &["问问搜搜和想想对蛋糕的意见，让写写汇总。"],
        Work::Bridge("aggregate", &["搜搜", "想想", "写写"]), &["杏仁"]).among(CHINESE_TEAM),
];
