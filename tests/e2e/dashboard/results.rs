//! What a run's page shows of its work, and what it lets a person do about it.

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_proto::v1::SpawnRequest;
use baton_testkit::{model::Reply, world::World};
use serde_json::json;

use super::{dashboard, inspect_all_ways};
use crate::script::*;

const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAIAAABLbSncAAAAEUlEQVR42mP4z8CAFTEMLQkAKP8/wc53yE8AAAAASUVORK5CYII=";

const REPORT: &str = "## Changes

| file | change |
|---|---|
| `app.py` | **+1** |

3. See [the issue](https://example.com/1), [this](javascript:alert(1)) and ![a chart](https://example.com/c.png).
4. <script>document.title = 1</script>

```diff
@@ -1 +1 @@
-slow()
+fast()
```
MEDIA: chart.png";

#[tokio::test]
async fn markdown_and_images_are_drawn_and_fetch_nothing() {
    let world = World::new().await;
    world.write("main/chart.png", BASE64_STANDARD.decode(PNG).unwrap());
    world.model.script("main", [say(REPORT)]);
    world.up().await;
    world.client.ask("Report.").await;
    let Some(mut page) = dashboard(&world).await else { return };
    page.click(".row", "Report.").await;
    page.sees(".markdown td code", "app.py").await;
    page.sees(".markdown ol[start='3']", "<script>").await;
    page.sees(".diff [data-line=added]", "+fast()").await;
    page.until("document.querySelector('.files img')?.naturalWidth == 8").await;
    let links = page.evaluate("[...document.querySelectorAll('.markdown a')].map((a) => a.href)").await;
    assert_eq!(links, json!(["https://example.com/1", "https://example.com/c.png"]));
    page.counts(".markdown img, .markdown script", 0).await;
    inspect_all_ways(&mut page, "markdown").await;
}

#[tokio::test]
async fn a_childs_question_output_checks_and_receipt_show_as_they_happen() {
    let world = World::new().await;
    let ask = Reply::call("ask_parent", json!({"question": "CSV or JSON?"}));
    let build = exec(r"printf '10%%\r99%%\r'; echo built-$((6*7)); until [ -e go ]; do sleep 0.05; done");
    world.model.script("a", [ask, build, say("Done."), exec("touch fixed"), say("Fixed.")]);
    world.model.on("main", |prompt| match prompt.replies() {
        0 => spawn(&["a"], json!({"verify": ["test -e fixed"], "label": "exporter"})),
        _ => say("I will wait."),
    });
    world.up().await;
    let Some(mut page) = dashboard(&world).await else { return };

    begin(&world, "Export.").await;
    page.click(".row", "Export.").await;
    page.sees(".question", "CSV or JSON?").await;
    inspect_all_ways(&mut page, "question").await;
    page.click(".row", "exporter").await;
    page.sees(".transcript", "ask_parent").await;
    page.enter(".question textarea", "CSV").await;

    page.sees(".output.live", "built-42").await;
    page.sees_no(".output.live", "99%").await;
    assert_has(last_prompt(&world, "a").fresh_text(), &["CSV"]);
    world.write("main/go", "");
    page.sees(".message", "Verify, round 1").await;
    page.click("summary", "checks passed").await;
    page.sees(".receipt", "touch fixed").await;
    inspect_all_ways(&mut page, "receipt").await;
}

#[tokio::test]
async fn a_run_is_resumed_and_then_redone_beside_its_first_attempt() {
    let world = World::new().await;
    world.model.script("a", [refuse(), say("Seven, I think.").billed(0.01)]);
    world.model.script("b", [say("Forty-two.").billed(0.25)]);
    world.up().await;
    let child = SpawnRequest { task: "Count.".into(), model: "mock/a".into(), ..Default::default() };
    let run_id = world.client.grpc().spawn(child).await.unwrap().into_inner().run_id;
    ended(&world, &run_id).await;
    let Some(mut page) = dashboard(&world).await else { return };
    page.go(&format!("{}/#/runs/{run_id}", world.url())).await;
    page.click("button", "Resume").await;
    page.sees(".transcript", "Seven, I think.").await;
    page.click("button", "Redo").await;
    page.enter(".redo input", "mock/b").await;

    page.sees(".attempts [aria-current=true]", "$0.2500").await;
    page.sees(".attempts", "$0.0100").await;
    page.counts(".attempts .card", 3).await;
    inspect_all_ways(&mut page, "attempts").await;
}
