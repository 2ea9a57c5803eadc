//! The dashboard in a real Chromium. With `SCREENSHOTS` set to a folder, the tests save pictures of it there.

mod access;
mod controls;
mod finding;
mod live;
mod pages;
mod results;
mod scale;

use std::{env, fs, path::Path};

use baton_testkit::{
    browser::Browser,
    world::{TOKEN, World},
};

/// A signed-in page that follows the world's gateway. `None`: skip the test.
async fn dashboard(world: &World) -> Option<Browser> {
    let mut page = Browser::open(&format!("{}/#token={TOKEN}", world.url())).await?;
    page.sees(".connection", "Live").await;
    Some(page)
}

/// Checks that nothing has thrown, broken the content security policy, or made the page wider than its window.
async fn inspect(page: &mut Browser, picture: &str) {
    assert_eq!(page.problems().await, [""; 0]);
    assert_eq!(page.evaluate("document.documentElement.scrollWidth <= innerWidth").await, true);
    if let Some(folder) = env::var_os("SCREENSHOTS") {
        fs::write(Path::new(&folder).join(format!("{picture}.png")), page.screenshot().await).unwrap();
    }
}

/// Inspects the page light, dark and at the width of a phone.
async fn inspect_all_ways(page: &mut Browser, picture: &str) {
    inspect(page, picture).await;
    page.evaluate("document.documentElement.style.colorScheme = 'dark'").await;
    inspect(page, &format!("{picture}-dark")).await;
    page.evaluate("document.documentElement.style.colorScheme = ''").await;
    page.resize(360, 740).await;
    inspect(page, &format!("{picture}-phone")).await;
    page.resize(1280, 800).await;
}
