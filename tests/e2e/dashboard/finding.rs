//! Finding a run among many, and a failure within a map.

use baton_proto::v1::MapRequest;
use baton_testkit::{model::Gate, world::World};

use super::{dashboard, inspect_all_ways};
use crate::script::*;

#[tokio::test]
async fn a_search_and_its_filters_are_in_the_address() {
    let world = World::new().await;
    world.model.on("main", |prompt| if prompt.fresh_text().contains("grey") { refuse() } else { say("Done.") });
    world.up().await;
    for (number, text) in
        ["Count the white herons.", "Count the grey herons."].into_iter().chain(["Other."; 60]).enumerate()
    {
        world.client.send(&format!("agent:main:s{number}"), text).await;
    }
    let Some(mut page) = dashboard(&world).await else { return };
    page.enter("input[type=search]", "HERONS").await;
    page.counts(".row", 2).await;
    assert_eq!(page.evaluate("location.hash").await, "#/runs?q=HERONS");

    page.go(&format!("{}/#/runs?q=herons&status=error&hours=1", world.url())).await;
    page.counts(".row", 1).await;
    page.click(".row", "grey").await;
    page.sees(".panel", "Resume").await;
    assert_has(page.evaluate("location.hash").await, &["status=error"]);
    inspect_all_ways(&mut page, "search").await;

    page.go(&format!("{}/#/runs?q=herons&to=2001-01-01", world.url())).await;
    page.sees("h2", "No run matches").await;
    page.click("a", "Clear").await;
    page.counts(".row", 50).await;
}

#[tokio::test]
async fn a_map_is_one_row_and_opens_to_its_failures() {
    let (world, gate) = (World::new().await, Gate::default());
    let held = gate.clone();
    world.model.on("a", move |prompt| match prompt.text() {
        text if text.contains("7 of") => refuse(),
        text if text.contains("ticket 59") => say("billing").billed(0.01).held_by(&held),
        _ => say("billing").billed(0.01),
    });
    world.up().await;
    let Some(mut page) = dashboard(&world).await else { return };
    let items = (0..60).map(|number| format!("ticket {number} of the day")).collect();
    let map = MapRequest {
        task: "Sort {item}.".into(),
        items,
        model: "mock/a".into(),
        timeout_seconds: Some(0),
        ..Default::default()
    };
    world.client.grpc().map(map).await.unwrap();

    page.sees(".row", "53 of 60 done · 6 failed · 1 at work · about").await;
    page.counts(".list .row", 1).await;
    page.click(".row", "Sort").await;
    page.counts(".items .row", 6).await;
    inspect_all_ways(&mut page, "map").await;
    gate.open();
    page.sees(".list .row", "$0.5400").await;
    page.click(".items .row", "ticket 17").await;
    page.sees(".transcript", "Sort ticket 17").await;
}
